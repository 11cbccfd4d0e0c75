package podspec_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/podspec"
	"github.com/polyfn/polyfn/core/protocol/shimenv"
)

func TestTemplate_HasCABundleOnlyForHTTPSEndpoints(t *testing.T) {
	p, r := newFixture()
	withoutBundle := podspec.BuildTemplate(p, r)
	p.Settings.CABundle = "certificates"
	assert.Equal(t, withoutBundle, podspec.BuildTemplate(p, r))

	r.Env = map[string]driver.EnvValue{shimenv.EnvPublisherProxy: {Value: "https://events.example.com"}}
	assert.Equal(t, []string{"certificates"}, getEnvValues(podspec.BuildTemplate(p, r), shimenv.EnvCACertificates))

	r.Env, p.Settings.Runtime.TracesEndpoint = nil, "https://otlp.example.com"
	assert.Equal(t, "certificates", podspec.BuildEnv(p, r)[shimenv.EnvCACertificates])

	for _, unusableBundle := range []string{"", strings.Repeat("x", shimenv.MaxCACertificatesBytes+1)} {
		p.Settings.CABundle = unusableBundle
		assert.Empty(t, getEnvValues(podspec.BuildTemplate(p, r), shimenv.EnvCACertificates))
	}
}
