package convert_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/polyfn/polyfn/core/cli/convert"
	"github.com/polyfn/polyfn/core/cli/manifest"
	"github.com/polyfn/polyfn/core/model/validate"
)

// assertConversion converts original, and asserts that the Function is valid and has expectedSpec.
func assertConversion(t *testing.T, originalManifest, expectedSpec string) convert.Result {
	t.Helper()
	objects, err := manifest.Decode("original", strings.NewReader(originalManifest))
	require.NoError(t, err)
	result, ok := convert.Convert(objects[0].Unstructured)
	require.True(t, ok)
	spec, err := yaml.Marshal(result.Function.Object["spec"])
	require.NoError(t, err)
	assert.YAMLEq(t, expectedSpec, string(spec))

	validator, err := validate.New("")
	require.NoError(t, err)
	fieldErrors, _ := validator.Check(t.Context(), result.Function)
	assert.Empty(t, fieldErrors)
	return result
}

func TestConvert_ZenithFunction(t *testing.T) {
	result := assertConversion(t, `
apiVersion: functions.zenith.com/v1alpha1
kind: Function
metadata: {name: orders, namespace: shop, labels: {team: a}}
spec:
  gitRepo: https://example.com/orders
  gitAuthSecretName: git
  build: {image: registry.example.com/orders}
  deploy:
    env: [{name: A, value: a}]
    envFrom: [{secretRef: {name: db}}]
    scale: {minScale: 1, maxScale: 4}
    visibility: external
    dapr: {enabled: true, appID: orders, appPort: 3000}
  eventing: {broker: default, filters: {type: order.created}}
  observability: {tracing: {enabled: true, samplingRate: "0.1"}}
`, `
runtime: buildpacks
source: {gitRepository: {url: "https://example.com/orders", reference: main, auth: {type: basic, secretName: git}}}
env: [{name: A, value: a}]
envFrom: [{secretRef: {name: db}}]
replicas: {min: 1, max: 4}
http: {auth: {type: none}}
dapr: {enabled: true, appID: orders, appPort: 3000}
eventing: {broker: default, filters: {type: order.created}}
`)
	assert.Equal(t, map[string]any{"name": "orders", "namespace": "shop", "labels": map[string]any{"team": "a"}}, result.Function.Object["metadata"])
	assert.Equal(t, []string{"spec.build.image", "spec.observability.tracing.enabled", "spec.observability.tracing.samplingRate"}, result.DroppedFields)
	assert.Contains(t, strings.Join(result.Notes, "\n"), "requires no credentials")
}

func TestConvert_ZenithDefaultsToPrivateAndScaleToZero(t *testing.T) {
	result := assertConversion(t, `
apiVersion: functions.zenith.com/v1alpha1
kind: Function
metadata: {name: orders}
spec: {gitRepo: "git@example.com:orders", gitRevision: v1, deploy: {dapr: {enabled: false, appID: "", appPort: 0}}}
`, `{runtime: buildpacks, source: {gitRepository: {url: "git@example.com:orders", reference: v1}}, replicas: {min: 0, max: 10}}`)
	assert.Empty(t, result.DroppedFields)
}

func TestConvert_KnativeServiceWithServerDefaults(t *testing.T) {
	result := assertConversion(t, `
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: web
  uid: 5f0c
  labels: {networking.knative.dev/visibility: cluster-local}
  annotations: {serving.knative.dev/creator: ada, serving.knative.dev/lastModifier: ada}
spec:
  template:
    metadata:
      creationTimestamp: null
      labels: {team: a}
      annotations:
        autoscaling.knative.dev/minScale: "1"
        autoscaling.knative.dev/max-scale: "5"
        autoscaling.knative.dev/target: "30"
        autoscaling.knative.dev/window: 20s
        example.com/owner: ada
    spec:
      containerConcurrency: 0
      enableServiceLinks: false
      timeoutSeconds: 60
      imagePullSecrets: [{name: pull}]
      volumes: [{name: tls, secret: {secretName: web-tls}}, {name: scratch, emptyDir: {}}]
      containers:
        - {name: proxy, image: proxy}
        - name: user-container
          image: example.com/web:1
          ports: [{containerPort: 3000, protocol: TCP}]
          readinessProbe: {successThreshold: 1, tcpSocket: {port: 0}}
          resources: {limits: {memory: 128Mi}}
          volumeMounts: [{name: tls, mountPath: /tls, readOnly: true}]
  traffic: [{latestRevision: true, percent: 100}]
status: {url: "http://web"}
`, `
source: {image: {name: "example.com/web:1", pullSecretName: pull}}
resources: {limits: {memory: 128Mi}}
secretMounts: [{secretName: web-tls, mountPath: /tls}]
timeoutSeconds: 60
replicas: {min: 1, max: 5, targetConcurrency: 30}
labels: {team: a}
annotations: {example.com/owner: ada}
`)
	assert.Equal(t, map[string]any{"name": "web"}, result.Function.Object["metadata"])
	assert.Equal(t, []string{
		"spec.template.metadata.annotations.autoscaling.knative.dev/window",
		"spec.template.spec.containers[0].image",
		"spec.template.spec.containers[0].name",
		"spec.template.spec.containers[1].ports[0].containerPort",
		"spec.template.spec.volumes[1].name",
	}, result.DroppedFields)
}

func FuzzConvert_ArbitrarySpec(f *testing.F) {
	for _, spec := range []string{"null", "[]", "{deploy: 1, template: []}", "{template: {spec: {containers: [1, {ports: [2]}], imagePullSecrets: [a]}}}"} {
		f.Add(spec)
	}
	f.Fuzz(func(t *testing.T, spec string) {
		for _, kind := range []string{"functions.zenith.com/v1alpha1\nkind: Function", "serving.knative.dev/v1\nkind: Service"} {
			if objects, err := manifest.Decode("f", strings.NewReader("apiVersion: "+kind+"\nmetadata: {name: a}\nspec: "+spec)); err == nil {
				result, _ := convert.Convert(objects[0].Unstructured)
				assert.Equal(t, "a", result.Function.GetName())
			}
		}
	})
}
