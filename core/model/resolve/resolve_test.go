package resolve_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/model/resolve"
)

func resolveServerlessSpec(t *testing.T, spec string) (driver.Settings, field.ErrorList) {
	var serverless v1alpha1.Serverless
	require.NoError(t, yaml.UnmarshalStrict([]byte(spec), &serverless.Spec))
	return resolve.Settings(&serverless)
}

func resolveFunctionSpec(t *testing.T, spec string) (driver.Spec, field.ErrorList) {
	fn := v1alpha2.Function{Spec: v1alpha2.FunctionSpec{Runtime: v1alpha2.NodeJS26}}
	require.NoError(t, yaml.UnmarshalStrict([]byte(spec), &fn.Spec))
	defaults, _ := resolveServerlessSpec(t, "{}")
	return resolve.Function(&fn, defaults)
}

func TestFunction_ResolvesReplicas(t *testing.T) {
	for spec, expected := range map[string][2]int32{
		"{}":                         {1, 1},
		"replicas: 0":                {0, 0},
		"replicas: 3":                {3, 3},
		"replicas: {min: 0}":         {0, 1},
		"replicas: {min: 4}":         {4, 4},
		"replicas: {max: 9}":         {1, 9},
		"replicas: {min: 0, max: 5}": {0, 5},
		"{replicas: 1, scaleConfig: {minReplicas: 2, maxReplicas: 6}}":        {2, 6},
		"{replicas: {min: 2}, scaleConfig: {minReplicas: 2, maxReplicas: 6}}": {2, 6},
		"{replicas: {min: 0, max: 5}, scaleOverride: 7}":                      {7, 7},
	} {
		actual, errs := resolveFunctionSpec(t, spec)
		assert.Empty(t, errs, spec)
		assert.Equal(t, driver.Scale{Min: expected[0], Max: expected[1], TargetConcurrency: 20, IdleTimeout: 5 * time.Minute}, actual.Scale, spec)
	}
}

func TestFunction_RaisesMinReplicasOfDaprSubscriber(t *testing.T) {
	const dapr = "dapr: {enabled: true, subscriptions: [{pubsubName: pubsub, topic: orders}]}"
	actual, _ := resolveFunctionSpec(t, "{replicas: {min: 0, max: 3}, "+dapr+"}")
	assert.EqualValues(t, 1, actual.Scale.Min)
	assert.Len(t, actual.Notes, 1)

	zeroReplicaSpec, _ := resolveFunctionSpec(t, "{replicas: 0, "+dapr+"}")
	assert.Zero(t, zeroReplicaSpec.Scale.Max)
}

func TestFunction_ResolvesAliasesToSameTemplate(t *testing.T) {
	for _, pair := range [][2]string{
		{"resourceProfile: L", "resourceConfiguration: {function: {profile: L}}"},
		{"resourceProfile: L", "{resourceProfile: L, resourceConfiguration: {function: {profile: L}}}"},
		{"resources: {limits: {cpu: 200m}}", "resourceConfiguration: {function: {resources: {limits: {cpu: 200m}}}}"},
		{"{}", "{resources: {}, dapr: {enabled: false}}"},
		{"source: {gitRepository: {url: 'https://h/r', baseDir: /}}", "source: {gitRepository: {url: 'https://h/r'}}"},
		{"source: {gitRepository: {url: 'git@h:r', baseDir: /a/b/}}", "source: {gitRepository: {url: 'git@h:r', baseDir: ./a//b}}"},
		{`source: {inline: {source: "\uFEFFx", dependencies: "\uFEFF{}\r\n"}}`, `source: {inline: {source: x, dependencies: "{}"}}`},
	} {
		first, firstErrs := resolveFunctionSpec(t, pair[0])
		second, secondErrs := resolveFunctionSpec(t, pair[1])
		assert.Empty(t, append(firstErrs, secondErrs...))
		assert.Equal(t, first.Template, second.Template, pair[1])
	}
}

func TestFunction_ErrorsNameTheirField(t *testing.T) {
	for spec, path := range map[string]string{
		"replicas: x":                "spec.replicas",
		"replicas: {mni: 1}":         "spec.replicas",
		"replicas: -1":               "spec.replicas",
		"replicas: {min: 3, max: 2}": "spec.replicas.min",
		"replicas: {idleSeconds: 0}": "spec.replicas.idleSeconds",
		"{replicas: {min: 1, max: 2}, scaleConfig: {minReplicas: 1, maxReplicas: 3}}":    "spec.scaleConfig",
		"{resourceProfile: S, resourceConfiguration: {function: {profile: M}}}":          "spec.resourceConfiguration.function",
		"resources: {requests: {cpu: 2}, limits: {cpu: 1}}":                              "spec.resources.requests.cpu",
		"resources: {limits: {memory: 256m}}":                                            "spec.resources.limits.memory",
		"env: [{name: 'a=b'}]":                                                           "spec.env[0].name",
		"env: [{name: POLYFN_HOST}]":                                                     "spec.env[0].name",
		"env: [{name: A, valueFrom: {}}]":                                                "spec.env[0].valueFrom",
		"env: [{name: A, valueFrom: {secretKeyRef: {name: other/db, key: k}}}]":          "spec.env[0].valueFrom.secretKeyRef.name",
		"envFrom: [{prefix: A}]":                                                         "spec.envFrom[0]",
		"labels: {a: 'b c'}":                                                             "spec.labels",
		"secretMounts: [{secretName: a, mountPath: /x}, {secretName: b, mountPath: x/}]": "spec.secretMounts[1].mountPath",
		"source: {inline: {source: x, dependencies: '[]'}}":                              "spec.source.inline.dependencies",
		"source: {inline: {source: x, files: {../up.js: x}}}":                            "spec.source.inline.files[../up.js]",
		"source: {inline: {source: x, files: {handler.js: x}}}":                          "spec.source.inline.files[handler.js]",
		"source: {inline: {source: x, files: {a: x, a/b: x}}}":                           "spec.source.inline.files[a/b]",
		"source: {gitRepository: {url: '--upload-pack=x:y'}}":                            "spec.source.gitRepository.url",
		"source: {gitRepository: {url: 'https://me:hunter2@h/r'}}":                       "spec.source.gitRepository.url",
		"source: {gitRepository: {url: 'https://h/r', reference: -x}}":                   "spec.source.gitRepository.reference",
		"source: {gitRepository: {url: 'https://h/r', baseDir: a/../..}}":                "spec.source.gitRepository.baseDir",
		"http: {cors: {allowOrigins: ['*'], allowCredentials: true}}":                    "spec.http.cors.allowCredentials",
	} {
		actual, errs := resolveFunctionSpec(t, spec)
		if assert.Len(t, errs, 1, spec) {
			assert.Equal(t, path, errs[0].Field, spec)
			assert.NotContains(t, errs[0].Error(), "hunter2")
		}
		assert.LessOrEqual(t, actual.Scale.Min, actual.Scale.Max, spec)
	}
}

func TestFunction_DefaultsToAPIKeyAuth(t *testing.T) {
	actual, _ := resolveFunctionSpec(t, "http: {path: /orders/}")
	assert.Equal(t, &v1alpha2.HTTP{Path: "/orders", Auth: &v1alpha2.Auth{Type: v1alpha2.AuthAPIKey}}, actual.Triggers.HTTP)
}

func TestSettings_ParsesPayloadSize(t *testing.T) {
	for text, expected := range map[string]int64{"2MB": 2_000_000, "2M": 2_000_000, "2Mi": 2 << 20, "2 MiB": 2 << 20, "1.5KB": 1500, "8KiB": 8 << 10, "100B": 100} {
		actual, errs := resolveServerlessSpec(t, "maxRequestPayloadSize: "+text)
		assert.Empty(t, errs, text)
		assert.Equal(t, expected, actual.Runtime.MaxBodyBytes, text)
	}
}

func TestSettings_ResolvesAliasesToSameValues(t *testing.T) {
	polyfnSettings, errs := resolveServerlessSpec(t, `{defaultFunctionRuntimePreset: L, defaultFunctionBuildPreset: fast, maxParallelFunctionBuilds: 2,
		maxRequestPayloadSize: 3Mi, functionTimeoutSeconds: 9, dockerRegistry: {externalDockerRegistrySecretName: hub}}`)
	require.Empty(t, errs)
	kymaSettings, errs := resolveServerlessSpec(t, `{defaultRuntimePodPreset: L, defaultBuildJobPreset: fast, functionBuildMaxSimultaneousJobs: "2",
		functionRequestBodyLimitMb: "3", functionTimeoutSec: "9", dockerRegistry: {enableInternal: false, secretName: hub}}`)
	require.Empty(t, errs)
	kymaSettings.Spec = polyfnSettings.Spec // The unresolved specs are the two different inputs.
	assert.Equal(t, polyfnSettings, kymaSettings)
	assert.Equal(t, "hub", polyfnSettings.Registry.SecretName)
	assert.EqualValues(t, 9, polyfnSettings.Runtime.DefaultTimeoutSeconds)

	_, errs = resolveServerlessSpec(t, `{functionTimeoutSeconds: 9, functionTimeoutSec: "10"}`)
	assert.ErrorContains(t, errs.ToAggregate(), "spec.functionTimeoutSec: Forbidden: disagrees with spec.functionTimeoutSeconds")
}

func FuzzReplicas(f *testing.F) {
	for _, seed := range []string{"1", `"x"`, `{"min":0,"max":3}`, "[]", "1e99", `{"min":null}`, "-2147483648"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		fn := v1alpha2.Function{Spec: v1alpha2.FunctionSpec{Replicas: &v1alpha2.Replicas{Raw: []byte(raw)}}}
		actual, _ := resolve.Function(&fn, driver.Settings{})
		scale := actual.Scale
		assert.True(t, 0 <= scale.Min && scale.Min <= scale.Max && scale.TargetConcurrency > 0 && scale.IdleTimeout > 0, "%+v", scale)
	})
}
