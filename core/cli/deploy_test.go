package cli_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/cli/manifest"
	"github.com/polyfn/polyfn/test/apiserver"
)

func TestDeploy_SourceWithoutManifestChangesOnlyCode(t *testing.T) {
	s := newShell(t)
	s.runExpectingSuccess("deploy", s.writeFile("f.yaml", buildManifest("app", "env: [{name: A, value: a}, {name: B, value: b}]", "http: {}")))
	assert.Equal(t, "function/app configured\n", s.runExpectingSuccess("deploy", s.writeFile("app.js", "new"), "-e", "A=x=y", "-e", "B-", "--max", "3"))
	spec := s.getSpec("app")
	assert.Equal(t, "new", spec.Source.Inline.Source)
	assert.Equal(t, v1alpha2.NodeJS24, spec.Runtime)
	assert.Equal(t, []corev1.EnvVar{{Name: "A", Value: "x=y"}}, spec.Env)
	assert.NotNil(t, spec.HTTP)

	s.runExpectingSuccess("deploy", s.writeFile("app.py", "newer"), "--min", "0")
	assert.Equal(t, v1alpha2.Python312, s.getSpec("app").Runtime)
	assert.JSONEq(t, `{"min": 0, "max": 3}`, string(s.getSpec("app").Replicas.Raw))
}

func TestDeploy_ManifestReplacesWholeSpec(t *testing.T) {
	s := newShell(t)
	objects, err := manifest.Decode("f", strings.NewReader(buildManifest("app", "timeoutSeconds: 5")))
	require.NoError(t, err)
	objects[0].SetNamespace(s.namespace)
	require.NoError(t, apiserver.NewAdminClient(t).Create(t.Context(), objects[0].Unstructured, client.FieldOwner("kubectl-client-side-apply")))
	s.runExpectingSuccess("deploy", s.writeFile("app/handler.js", "new"), "-e", "A=a")

	s.runExpectingSuccess("deploy", s.writeFile("f.yaml", buildManifest("app")))
	assert.Equal(t, v1alpha2.FunctionSpec{
		Runtime: v1alpha2.NodeJS24, Source: v1alpha2.Source{Inline: &v1alpha2.InlineSource{Source: "code"}},
	}, s.getSpec("app"))
	assert.Equal(t, "function/app unchanged\n", s.runExpectingSuccess("deploy", s.writeFile("dump.yaml", s.runExpectingSuccess("get", "-o", "yaml"))))
}

func TestDeploy_KeepsRouteUntilManifestSetsOne(t *testing.T) {
	s := newShell(t)
	privateManifest := s.writeFile("private.yaml", buildManifest("app"))
	s.runExpectingSuccess("deploy", privateManifest)
	assert.Equal(t, "error: spec.http.auth.secretName: is required for basic\n", s.runExpectingFailure("route", "set", "app", "--auth", "basic"))
	s.runExpectingSuccess("route", "set", "app", "--auth", "basic", "--secret", "users", "--path", "a")
	s.runExpectingSuccess("route", "set", "app", "--auth", "none", "--methods", "get,post")
	s.runExpectingSuccess("deploy", privateManifest)
	assert.Equal(t, &v1alpha2.HTTP{Path: "/a", Methods: []string{"GET", "POST"}, Auth: &v1alpha2.Auth{Type: v1alpha2.AuthNone}}, s.getSpec("app").HTTP)

	s.runExpectingSuccess("deploy", s.writeFile("keyed.yaml", buildManifest("app", "http: {}")))
	assert.Equal(t, &v1alpha2.HTTP{}, s.getSpec("app").HTTP, "the route must not stay open")
	s.runExpectingSuccess("deploy", privateManifest)
	assert.Nil(t, s.getSpec("app").HTTP)
}

func TestDeploy_FromGit(t *testing.T) {
	s := newShell(t)
	const url = "git@example.com:shop/Functions.git"
	assert.Contains(t, s.runExpectingFailure("deploy", url), "needs --runtime")
	assert.Equal(t, "function/functions created\n", s.runExpectingSuccess("deploy", url, "--runtime", "python312"))
	s.runExpectingSuccess("deploy", url, "--runtime", "python312", "--base-dir", "/src/orders/", "--git-secret", "key")
	s.runExpectingSuccess("deploy", url, "--name", "orders", "--reference", "v2")
	assert.Equal(t, &v1alpha2.GitSource{
		URL: url, BaseDir: "/src/orders/", Reference: "v2", Auth: &v1alpha2.GitAuth{Type: v1alpha2.GitAuthKey, SecretName: "key"},
	}, s.getSpec("orders").Source.GitRepository)

	s.runExpectingSuccess("deploy", url, "--reference", strings.Repeat("c", 40))
	assert.Contains(t, s.runExpectingFailure("deploy", url), "functions is pinned to commit ccc")

	stderr := s.runExpectingFailure("deploy", "https://ada:hunter2@example.com/shop.git")
	assert.Contains(t, stderr, "--git-secret")
	assert.NotContains(t, stderr, "hunter2")
}

func TestDeploy_AppliesFunctionsLast(t *testing.T) {
	s := newShell(t)
	s.stdin = buildManifest("app") + "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}"
	assert.Equal(t, "configmap/settings created\nfunction/app created\n", s.runExpectingSuccess("deploy", "-"))
}

func TestDryRun_PersistsNothing(t *testing.T) {
	s := newShell(t)
	source := s.writeFile("app.js", "code")
	assert.Equal(t, "function/app created (server dry run)\n", s.runExpectingSuccess("deploy", source, "--dry-run=server"))
	assert.YAMLEq(t, `{apiVersion: serverless.kyma-project.io/v1alpha2, kind: Function, metadata: {name: app, namespace: `+s.namespace+`},
  spec: {runtime: nodejs26, resourceProfile: S, source: {inline: {source: code}}}}`,
		s.runExpectingSuccess("deploy", source, "--profile", "S", "--dry-run", "-o", "yaml", "--kubeconfig", s.writeFile("empty", "")))
	assert.Empty(t, s.runExpectingSuccess("list"))

	s.runExpectingSuccess("deploy", source)
	for _, mode := range []string{"--dry-run", "--dry-run=server"} {
		assert.Contains(t, s.runExpectingSuccess("route", "set", "app", mode, "-o", "yaml"), "http: {}")
	}
	assert.Nil(t, s.getSpec("app").HTTP)
}

func TestDeploy_ErrorNamesFileFieldAndFix(t *testing.T) {
	s := newShell(t)
	for expected, text := range map[string]string{
		"error: f.yaml: spec.replica: unknown field; did you mean replicas?\n": buildManifest("a", "replica: 2"),
		"error: f.yaml: spec.env[0].value: must be text; put a number":         buildManifest("a", "env: [{name: PORT, value: 80}]"),
		"error: f.yaml: spec.replicas":                                         buildManifest("a", "replicas: {min: 3, max: 2}"),
		"error: f.yaml and f.yaml:9 are both the Function a":                   buildManifest("a") + "---\n" + buildManifest("a"),
		"error: f.yaml: metadata.namespace is other, but --namespace is":       buildManifest("a, namespace: other"),
		"error: f.yaml: contains no object":                                    "# nothing\n",
	} {
		assert.Contains(t, s.runExpectingFailure("deploy", s.writeFile("f.yaml", text)), expected)
	}
	assert.Equal(t, "error: gone: no such file or directory\n", s.runExpectingFailure("deploy", filepath.Join(s.dir, "gone")))
	assert.Contains(t, s.runExpectingFailure("deploy", s.writeFile("app.js", "code"), "-e", "A"), "write NAME=VALUE")
	assert.Contains(t, s.runExpectingFailure("deploy", s.writeFile("app.js", "code"), "--wait", "--timeout", "1s"), "timed out: no controller has reconciled app")
}

func TestMove_RequiresExistingServerless(t *testing.T) {
	s := newShell(t)
	serverless := &v1alpha1.Serverless{Namespace: meta.SystemNamespace, Name: "cloud"}
	require.NoError(t, client.IgnoreAlreadyExists(apiserver.NewAdminClient(t).Create(t.Context(), serverless)))
	path := s.writeFile("f.yaml", buildManifest("app"))
	s.runExpectingSuccess("deploy", path)
	assert.Equal(t, "error: no Serverless \"clod\": choose from cloud\n", s.runExpectingFailure("move", "app", "clod"))
	s.runExpectingSuccess("move", "app", "cloud")
	s.runExpectingSuccess("deploy", path)
	assert.Equal(t, "cloud", s.getSpec("app").ServerlessName)
}
