package harness

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/polyfn/polyfn/cmd/polyfn/registrations"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/scheme"
)

// DriverInfo returns the driver.Info of target.Driver. It panics if the driver is not registered.
func (target *Target) DriverInfo() driver.Info {
	for _, info := range registrations.ListInfos() {
		if info.Name == target.Driver {
			return info
		}
	}
	panic(fmt.Sprintf("the target's driver %q is not registered", target.Driver))
}

// RequireDriverMatch skips the test unless the target's driver satisfies predicate. The skip message includes requirement.
func RequireDriverMatch(t testing.TB, requirement string, predicate func(driver.Info) bool) {
	t.Helper()
	if info := GetSharedTarget(t).DriverInfo(); !predicate(info) {
		t.Skipf("skipped on the %s driver: requires %s", info.Name, requirement)
	}
}

// RequireFeatures skips the test unless the target's driver supports all features.
func RequireFeatures(t testing.TB, features ...driver.Feature) {
	t.Helper()
	for _, feature := range features {
		RequireDriverMatch(t, fmt.Sprintf("the feature %q", feature), func(info driver.Info) bool { return info.Supports(feature) })
	}
}

// RequireKind skips the test unless the target's driver declares groupKind, such as "Deployment.apps". It marks
// cases that inspect a backend's own objects.
func RequireKind(t testing.TB, groupKind string) {
	t.Helper()
	driverScheme := scheme.New(registrations.AddToScheme)
	hasKind := func(info driver.Info) bool {
		return slices.ContainsFunc(info.Kinds, func(object client.Object) bool {
			gvk, err := apiutil.GVKForObject(object, driverScheme)
			require.NoError(t, err)
			return gvk.GroupKind().String() == groupKind
		})
	}
	require.True(t, slices.ContainsFunc(registrations.ListInfos(), hasKind), "no driver declares the kind %s", groupKind)
	RequireDriverMatch(t, "the kind "+groupKind, hasKind)
}

// RequireDefaultDriver skips the test unless the target runs the default driver. It marks cases for shared
// components, such as the gateway and the registry, which need to run only once.
func RequireDefaultDriver(t testing.TB) {
	t.Helper()
	RequireDriverMatch(t, "the default driver", func(info driver.Info) bool { return info.IsDefault })
}

// RequireDevDriver skips the test unless the target is polyfn dev.
func RequireDevDriver(t testing.TB) {
	t.Helper()
	RequireDriverMatch(t, "polyfn dev", func(info driver.Info) bool { return info.IsDevOnly })
}
