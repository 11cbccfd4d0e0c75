package podspec_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/podspec"
	"github.com/polyfn/polyfn/core/protocol/shimenv"
)

func TestDaprSidecar_AvoidsKnativePortsAndOutlastsRequestTimeout(t *testing.T) {
	p, r := newFixture()
	assert.NotContains(t, podspec.BuildTemplate(p, r).Annotations, "dapr.io/enabled")

	r.Template.Dapr = &v1alpha2.Dapr{Enabled: true, AppID: "orders"}
	r.Template.Annotations = map[string]string{"dapr.io/config": "tracing"}
	pod := podspec.BuildTemplate(p, r)
	assert.Subset(t, pod.Annotations, map[string]string{
		"dapr.io/enabled": "true", "dapr.io/app-id": "orders", "dapr.io/app-port": "8080", "dapr.io/metrics-port": "9095", "dapr.io/config": "tracing",
	})
	assert.NotEmpty(t, getEnvValues(pod, shimenv.EnvDapr))

	blockDuration, err := time.ParseDuration(pod.Annotations["dapr.io/block-shutdown-duration"])
	require.NoError(t, err)
	assert.Greater(t, blockDuration, p.Settings.ResolveTimeout(r))
	assert.Less(t, int64(blockDuration.Seconds()), *pod.Spec.TerminationGracePeriodSeconds)
}

func TestDaprSidecar_UsesProgramPort(t *testing.T) {
	p, r := newFixture()
	r.Template = driver.Template{Dapr: &v1alpha2.Dapr{Enabled: true, AppID: "orders", AppPort: 3000}}
	assert.Equal(t, []string{"3000"}, getEnvValues(podspec.BuildTemplate(p, r), "PORT"))

	r.Template.Dapr.AppPort, r.Env = 0, map[string]driver.EnvValue{"PORT": {Value: "4000"}}
	assert.Equal(t, "4000", podspec.BuildTemplate(p, r).Annotations["dapr.io/app-port"])
}

func TestValidate_RejectsInvalidDaprSettingsByField(t *testing.T) {
	for _, test := range []struct {
		runtime v1alpha2.Runtime
		dapr    v1alpha2.Dapr
		field   string
	}{
		{"", v1alpha2.Dapr{AppID: "orders", AppPort: 3500}, "spec.dapr.appPort"},
		{v1alpha2.NodeJS26, v1alpha2.Dapr{AppID: "orders", AppPort: 3000}, "spec.dapr.appPort"},
		{v1alpha2.NodeJS26, v1alpha2.Dapr{AppID: strings.Repeat("a", 59)}, "spec.dapr.appID"},
		{v1alpha2.NodeJS26, v1alpha2.Dapr{AppID: "shop.orders"}, "spec.dapr.appID"},
	} {
		errs := podspec.Validate(driver.Template{Runtime: test.runtime, Dapr: &test.dapr})
		require.Len(t, errs, 1, test)
		assert.Equal(t, test.field, errs[0].Field)
	}
}
