package conformance

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/test/harness"
)

const (
	functionManifestPrefix = "{apiVersion: serverless.kyma-project.io/v1alpha2, kind: Function, metadata: {name: orders}, spec: {"
	inlineNodeSpec         = "runtime: nodejs26, source: {inline: {source: x}}, "
)

func TestAdmission_RejectsInvalidSpecByField(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	s := harness.New(t)
	for spec, field := range map[string]string{
		"runtime: cobol, source: {inline: {source: x}}":                                         "spec.runtime",
		"source: {inline: {source: x}}":                                                         "spec.runtime",
		"runtime: nodejs26, source: {}":                                                         "spec.source",
		"runtime: nodejs26, source: {inline: {source: x}, gitRepository: {url: 'https://h/r'}}": "spec.source",
		inlineNodeSpec + "replicas: {min: 3, max: 2}":                                           "spec.replicas.min",
		inlineNodeSpec + "replicas: x":                                                          "spec.replicas",
		inlineNodeSpec + "replicas: 1.5":                                                        "spec.replicas",
		inlineNodeSpec + "replicas: [1]":                                                        "spec.replicas",
		inlineNodeSpec + "replicas: {mni: 1}":                                                   "spec.replicas",
		inlineNodeSpec + "replicas: {min: '1'}":                                                 "spec.replicas",
		inlineNodeSpec + "scaleConfig: {minReplicas: 3, maxReplicas: 2}":                        "spec.scaleConfig.minReplicas",
		inlineNodeSpec + "env: [{name: FUNC_PORT, value: '1'}]":                                 "spec.env",
		inlineNodeSpec + "env: [{name: POLYFN_HOST, value: x}]":                                 "spec.env",
		inlineNodeSpec + "labels: {polyfn.io/function: other}":                                  "spec.labels",
		inlineNodeSpec + "template: {labels: {a: b}}":                                           "spec.template",
		inlineNodeSpec + "resourceProfile: XXL":                                                 "spec.resourceProfile",
		inlineNodeSpec + "http: {path: /a/../b}":                                                "spec.http.path",
		inlineNodeSpec + "http: {path: ''}":                                                     "spec.http.path",
		inlineNodeSpec + "http: {auth: {type: basic}}":                                          "spec.http.auth.secretName",
		inlineNodeSpec + "traffic: [{revision: latest, percent: 90}]":                           "spec.traffic",
	} {
		out, err := s.TryKubectl(functionManifestPrefix+spec+"}}", "create", "--dry-run=server", "-f", "-")
		require.Error(t, err, spec)
		assert.Contains(t, out, field+":", spec)
	}
}

func TestAdmission_AcceptsEveryKymaField(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	out, err := harness.New(t).TryKubectl(`
apiVersion: serverless.kyma-project.io/v1alpha2
kind: Function
metadata: {name: orders}
spec:
  runtime: python312
  runtimeImageOverride: registry.example.com/python:3.12
  source:
    gitRepository: {url: "git@git.example.com:shop/orders.git", baseDir: /, reference: main, auth: {type: key, secretName: git}}
  env: [{name: PORT, value: "5432"}, {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
  replicas: 1
  scaleConfig: {minReplicas: 1, maxReplicas: 2}
  resourceConfiguration: {function: {profile: XS}, build: {profile: local-dev}}
  secretMounts: [{secretName: tls, mountPath: /etc/tls}]
  labels: {team: shop}
  annotations: {note: text}
  template: {}
  podSecurityContext: {runAsUser: 2000}
  containerSecurityContext: {readOnlyRootFilesystem: false}
`, "create", "--dry-run=server", "-f", "-")
	assert.NoError(t, err, out)
}

func TestKubectlExplain_DescribesEveryField(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	s := harness.New(t)
	for _, path := range []string{"functions.spec", "functions.spec.http", "functions.status", "serverlesses.spec"} {
		s.WaitUntil(func(t *assert.CollectT) { // The server publishes a new CRD's schema asynchronously.
			out, err := s.TryKubectl("", "explain", path)
			require.NoError(t, err, out)
			assert.Greater(t, strings.Count(out, "\t<"), 3, out)
			assert.NotContains(t, out, "<no description>")
		})
	}
}
