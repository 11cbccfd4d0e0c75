package cli_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/cli"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/test/apiserver"
	"github.com/polyfn/polyfn/test/testutil"
)

func TestMain(m *testing.M) { apiserver.Main(m) }

// shell runs commands in a temporary directory, against an API server that has no controller.
type shell struct {
	t                          *testing.T
	program, stdin             string
	dir, kubeconfig, namespace string
}

func newShell(t *testing.T) *shell {
	t.Helper()
	s := &shell{t: t, program: "polyfn", dir: t.TempDir(), namespace: apiserver.CreateNamespace(t)}
	s.kubeconfig = s.writeFile("kubeconfig", string(apiserver.GetControlPlane(t).Kubeconfig))
	return s
}

func (s *shell) writeFile(name, content string) string {
	return testutil.WriteFile(s.t, filepath.Join(s.dir, name), content)
}

// executeCommand returns the output and exit code of the command args. Paths in the output are relative to s.dir.
func (s *shell) executeCommand(args ...string) (stdout, stderr string, code int) {
	root := &cobra.Command{Use: "polyfn"}
	cli.AddCommands(root, cli.Options{Version: "v1.2.3", Drivers: []driver.Info{
		{Name: "full", Supported: []driver.Feature{driver.Autoscaling, driver.ImageSource}}, {Name: "plain"},
	}})
	if command, _, err := root.Find(args); err == nil && command.Flag("kubeconfig") != nil {
		require.NoError(s.t, command.Flags().Set("kubeconfig", s.kubeconfig))
		require.NoError(s.t, command.Flags().Set("namespace", s.namespace))
		if command.Flag("wait") != nil {
			require.NoError(s.t, command.Flags().Set("wait", "false"))
		}
	}
	var out, errOut strings.Builder
	root.SetIn(strings.NewReader(s.stdin))
	root.SetOut(&out)
	root.SetErr(&errOut)
	code = cli.Execute(s.t.Context(), root, append([]string{s.program}, args...))
	return strings.ReplaceAll(out.String(), s.dir+"/", ""), strings.ReplaceAll(errOut.String(), s.dir+"/", ""), code
}

func (s *shell) runExpectingSuccess(args ...string) string {
	s.t.Helper()
	stdout, stderr, code := s.executeCommand(args...)
	require.Zero(s.t, code, stderr)
	return stdout
}

func (s *shell) runExpectingFailure(args ...string) string {
	s.t.Helper()
	stdout, stderr, code := s.executeCommand(args...)
	require.Equal(s.t, 1, code, stdout)
	return stderr
}

func (s *shell) getSpec(name string) v1alpha2.FunctionSpec {
	s.t.Helper()
	var function v1alpha2.Function
	require.NoError(s.t, apiserver.NewAdminClient(s.t).Get(s.t.Context(), client.ObjectKey{Namespace: s.namespace, Name: name}, &function))
	return function.Spec
}

// buildManifest returns a Function manifest with the lines of spec appended to its spec.
func buildManifest(name string, spec ...string) string {
	return "apiVersion: serverless.kyma-project.io/v1alpha2\nkind: Function\nmetadata: {name: " + name + ", labels: {app: " + name + "}}\n" +
		"spec:\n  runtime: nodejs24\n  source: {inline: {source: code}}\n  " + strings.Join(spec, "\n  ") + "\n"
}

func TestCommands_ReportConnectionErrorsInOneLine(t *testing.T) {
	s := newShell(t)
	startServer := func(status int) *httptest.Server {
		server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, http.StatusText(status), status) }))
		t.Cleanup(server.Close)
		return server
	}
	writeKubeconfig := func(server *httptest.Server) string {
		return s.writeFile(filepath.Base(server.URL), "{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}], users: [{name: u, user: {token: t}}],"+
			"clusters: [{name: c, cluster: {insecure-skip-tls-verify: true, server: '"+server.URL+"'}}]}")
	}
	stoppedServer := startServer(http.StatusOK)
	stoppedServer.Close()
	manifest := s.writeFile("f.yaml", buildManifest("a"))

	for expected, flags := range map[string][]string{
		"no cluster is configured":          {"--kubeconfig", s.writeFile("empty", "")},
		"cannot reach the cluster at":       {"--kubeconfig", writeKubeconfig(stoppedServer)},
		"this cluster does not have Polyfn": {"--kubeconfig", writeKubeconfig(startServer(http.StatusNotFound))},
		"does not accept your credentials":  {"--kubeconfig", writeKubeconfig(startServer(http.StatusUnauthorized))},
		"ada may not ":                      {"--as", "ada"},
	} {
		for _, command := range [][]string{{"list"}, {"get", "a", "-o", "yaml"}, {"invoke", "a"}, {"deploy", manifest}, {"delete", "a", "b"}, {"move", "a", "b"}} {
			stderr := s.runExpectingFailure(append(command, flags...)...)
			assert.Contains(t, stderr, expected, command)
			assert.Equal(t, 1, strings.Count(stderr, "\n"), stderr)
		}
	}
}

func TestListAndGet_MatchKubectlOutput(t *testing.T) {
	s := newShell(t)
	_, stderr, code := s.executeCommand("list")
	assert.Equal(t, "No Functions found in namespace "+s.namespace+".\n", stderr)
	assert.Zero(t, code)

	s.runExpectingSuccess("deploy", s.writeFile("f.yaml", buildManifest("a")+"---\n"+buildManifest("listed")))
	assert.Regexp(t, `^NAME +READY +DRIVER +RUNTIME +REPLICAS +URL +AGE\na +nodejs24 .*\nlisted +nodejs24 .*\n$`, s.runExpectingSuccess("list"))
	assert.Contains(t, s.runExpectingSuccess("list", "-o", "wide"), "REVISION")
	assert.Regexp(t, `^`+s.namespace+` +listed .*\n$`, s.runExpectingSuccess("list", "-A", "-l", "app=listed", "--no-headers"))
	assert.Equal(t, "a listed", s.runExpectingSuccess("list", "-o", "jsonpath={.items[*].metadata.name}"))
	assert.NotContains(t, s.runExpectingSuccess("get", "a", "-o", "yaml"), "managedFields")

	name := strings.TrimSpace(s.runExpectingSuccess("get", "a", "-o", "name"))
	assert.Equal(t, "function/a deleted (dry run)\n", s.runExpectingSuccess("delete", name, "--dry-run"))
	assert.Equal(t, "function/a deleted (server dry run)\n", s.runExpectingSuccess("delete", name, "--dry-run=server"))
	assert.Equal(t, "function/a deleted\n", s.runExpectingSuccess("delete", name, "--wait"))
	assert.Contains(t, s.runExpectingFailure("get", "a"), `no Function "a"`)
	assert.Empty(t, s.runExpectingSuccess("delete", "a", "--ignore-not-found"))
}

func TestExecute_AsKubectlPlugin(t *testing.T) {
	s := newShell(t)
	s.runExpectingSuccess("deploy", s.writeFile("f.yaml", buildManifest("orders")))
	s.program = "/usr/local/bin/kubectl-polyfn"
	assert.Contains(t, s.runExpectingFailure("invoke"), "usage: kubectl polyfn invoke NAME")
	s.program = "kubectl_complete-polyfn"
	assert.Equal(t, "orders\n:4\n", s.runExpectingSuccess("invoke", ""))
}

func TestInit_WritesValidFunctionWithoutOverwriting(t *testing.T) {
	s := newShell(t)
	for _, runtime := range v1alpha2.HandlerRuntimes() {
		dir := filepath.Join(s.dir, "My "+string(runtime))
		s.runExpectingSuccess("init", dir, "--runtime", string(runtime))
		assert.Equal(t, "function/my-"+string(runtime)+" is valid\n", s.runExpectingSuccess("validate", dir))
		assert.Contains(t, s.runExpectingFailure("init", dir), "already contains a Function")
	}
	ignorePath := s.writeFile("no/.gitignore", "mine")
	s.runExpectingSuccess("init", filepath.Dir(ignorePath))
	assert.Equal(t, "function/no is valid\n", s.runExpectingSuccess("validate", filepath.Dir(ignorePath)))
	ignoreContent, err := os.ReadFile(ignorePath)
	require.NoError(t, err)
	assert.Equal(t, "mine", string(ignoreContent))
}

func TestValidate_UsesSelectedDriver(t *testing.T) {
	s := newShell(t)
	s.stdin = buildManifest("a", "replicas: {min: 0, max: 3}") + "---\n{apiVersion: v1, kind: Secret, metadata: {name: b}}"
	assert.Equal(t, "function/a is valid\nsecret/b is not a kind of Polyfn's, and was not checked\n", s.runExpectingSuccess("validate", "-"))
	assert.Equal(t, "standard input: spec.replicas: the plain driver cannot do this; drivers that can: full\nerror: not valid: 1 of 2\n",
		s.runExpectingFailure("validate", "-f", "-", "--driver", "plain"))
	assert.Contains(t, s.runExpectingFailure("validate", "-", "--driver", "other"), "choose from full, plain")
}

func TestConvert_PrintsManifestAndDroppedFields(t *testing.T) {
	s := newShell(t)
	s.stdin = "{apiVersion: serving.knative.dev/v1, kind: Service, metadata: {name: web}, spec: {template: {spec: {containers: [{image: web, args: [a]}]}}}}"
	manifest, stderr, code := s.executeCommand("convert", "-")
	require.Zero(t, code, stderr)
	assert.Contains(t, stderr, "web: not carried: spec.template.spec.containers[0].args[0]\n")
	s.stdin = manifest
	assert.Equal(t, "function/web created\n", s.runExpectingSuccess("deploy", "-"))
	assert.Contains(t, s.runExpectingFailure("convert", "-"), "found no Zenith Function or Knative Service")
}
