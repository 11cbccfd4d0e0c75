package build

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/build/deps"
	"github.com/polyfn/polyfn/core/build/internal/buildinput"
	"github.com/polyfn/polyfn/core/driver"
)

func TestBuildKeys_MatchReleasedValues(t *testing.T) {
	inline := &v1alpha2.InlineSource{Source: "a", Dependencies: "b", Files: map[string]string{"c": "d"}}
	template := driver.Template{Runtime: v1alpha2.NodeJS26, Source: v1alpha2.Source{Inline: inline}}
	assert.Equal(t, "86f5d682834e5864aaec9cbcae53db03e59ee835", buildinput.ComputeSourceID(template, driver.Origin{SourceDigest: "sha256:e"}))
	assert.Equal(t, "env-b7cf3ec739dc6574ee3ca37423d5023975aa8b4a", computeEnvKey("HTTPS_PROXY"))
	assert.Equal(t, "a36ead55fd07057bea0a04a1e3c1eb37c6b5fd00", buildinput.ComputeHash(buildinput.Environment{
		Env: map[string]string{"A": "1"}, CABundle: "ca", PackageConfig: map[string][]byte{".npmrc": []byte("x")}, SecretValues: []string{"h"},
	}))

	plan, err := deps.GetManager(v1alpha2.NodeJS26).NewPlan(fstest.MapFS{"handler.js": {}, "package.json": {Data: []byte(`{"dependencies":{"ms":"2.1.3"}}`)}})
	require.NoError(t, err)
	assert.Equal(t, "2d2dcc4bef77cc1f26dc258e4a1c359c39c5fafd50583459389c40177c8c2bb9", plan.Key("source"))
}
