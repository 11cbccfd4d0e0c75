package registrations_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/cmd/polyfn/registrations"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/scheme"
	"github.com/polyfn/polyfn/core/model/resolve"
)

func TestList_DeclaresEachFeatureOnceWithReasonForGaps(t *testing.T) {
	for _, info := range registrations.ListInfos() {
		declaredFeatures := slices.Concat(info.Supported, slices.Collect(maps.Keys(info.Inactive)), slices.Collect(maps.Keys(info.Unsupported)))
		assert.ElementsMatch(t, driver.ListFeatures(), declaredFeatures, info.Name)
		assert.NotContains(t, slices.Collect(maps.Values(info.Inactive)), "", info.Name)
		assert.NotContains(t, slices.Collect(maps.Values(info.Unsupported)), "", info.Name)
	}
}

func TestList_OnlyFirstDriverIsDefault(t *testing.T) {
	settings, _ := resolve.Settings(&v1alpha1.Serverless{})
	for index, info := range registrations.ListInfos() {
		assert.Equal(t, index == 0, info.IsDefault, info.Name)
		assert.Equal(t, info.Name == settings.Driver, info.IsDefault, info.Name)
	}
}

func TestAddToScheme_RegistersDeclaredKinds(t *testing.T) {
	driverScheme := scheme.New(registrations.AddToScheme)
	for _, info := range registrations.ListInfos() {
		for _, object := range slices.Concat(info.Kinds, info.DerivedKinds) {
			_, _, err := driverScheme.ObjectKinds(object)
			assert.NoError(t, err, info.Name)
		}
	}
}
