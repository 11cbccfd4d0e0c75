package conformance

import (
	"bufio"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/test/harness"
)

// cliFixture runs the polyfn binary in a temporary directory and a test namespace.
type cliFixture struct {
	*harness.TestNamespace
	binary, dir string
}

func newCLIFixture(t *testing.T) cliFixture {
	t.Helper()
	binary, err := harness.Binary()
	require.NoError(t, err)
	return cliFixture{TestNamespace: harness.New(t), binary: binary, dir: t.TempDir()}
}

func (a cliFixture) writeFile(name, content string) {
	path := filepath.Join(a.dir, name)
	require.NoError(a.T, os.MkdirAll(filepath.Dir(path), 0o750))
	require.NoError(a.T, os.WriteFile(path, []byte(content), 0o600))
}

func (a cliFixture) newCommand(args ...string) *exec.Cmd {
	command := exec.CommandContext(a.T.Context(), a.binary, append(args, "--namespace", a.Namespace)...)
	command.Dir, command.Env = a.dir, append(os.Environ(), "KUBECONFIG="+a.Kubeconfig)
	return command
}

// runCommand returns the standard output of a command that must succeed.
func (a cliFixture) runCommand(args ...string) string {
	a.T.Helper()
	var stderr strings.Builder
	command := a.newCommand(args...)
	command.Stderr = &stderr
	stdout, err := command.Output()
	require.NoError(a.T, err, "polyfn %s:\n%s%s", strings.Join(args, " "), stdout, &stderr)
	return string(stdout)
}

// runExpectingFailure returns the combined output of a command that must exit with status 1.
func (a cliFixture) runExpectingFailure(args ...string) string {
	a.T.Helper()
	output, err := a.newCommand(args...).CombinedOutput()
	require.EqualError(a.T, err, "exit status 1", "%s", output)
	return string(output)
}

// deployHandler deploys the Function "app" with body as its handler body, and returns status.servingRevision.
func (a cliFixture) deployHandler(body string, flags ...string) string {
	a.T.Helper()
	a.writeFile("app.js", "module.exports = { main: async (event) => { "+body+" } };")
	return a.runCommand(append([]string{"deploy", "app.js", "-o", "jsonpath={.status.servingRevision}"}, flags...)...)
}

func TestCLIDeploy_IncludesDirectoryFiles(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	a := newCLIFixture(t)
	a.writeFile("shop/handler.js", "\ufeffconst fs = require('fs');\r\nmodule.exports = { main: () => require('./lib/price') + ' ' + fs.existsSync(__dirname + '/.env') };\r\n")
	a.writeFile("shop/lib/price.js", "module.exports = 42;")
	a.writeFile("shop/.env", "TOKEN=private")

	lines := strings.Split(strings.TrimSpace(a.runCommand("deploy", "shop")), "\n")
	assert.Equal(t, "function/shop created", lines[0])
	assert.True(t, strings.HasSuffix(lines[len(lines)-1], "is ready at "+a.Get("shop").Status.URL), lines)
	assert.Equal(t, "42 false", a.runCommand("invoke", "shop"))
	assert.Contains(t, a.runCommand("deploy", "shop"), "function/shop unchanged")

	tree := a.runCommand("describe", "shop")
	assert.Contains(t, tree, "FunctionRoute/shop")
	if a.Driver == "kyma" {
		assert.Regexp(t, `Deployment/shop-\w+  1/1 ready\n.*ReplicaSet/.*\n.*Pod/shop-\S+  Ready`, tree)
	}

	assert.Equal(t, "function/shop deleted\n", a.runCommand("delete", "shop"))
	assert.Contains(t, a.runExpectingFailure("invoke", "shop"), `no Function "shop"`)
}

func TestCLIDeploy_ReportsFailureAndRollsBack(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	a := newCLIFixture(t)
	firstRevision := a.deployHandler("return 'one ' + process.env.COLOUR", "--env", "COLOUR=red")
	assert.Contains(t, a.runExpectingFailure("rollback", "app"), "no earlier revision")
	secondRevision := a.deployHandler("return 'two ' + process.env.COLOUR", "--env", "COLOUR=blue")

	a.writeFile("app.js", "\nmodule.exports = { main: ( => 1 };")
	failureOutput := a.runExpectingFailure("deploy", "app.js")
	assert.Contains(t, failureOutput, "SyntaxError")
	assert.Contains(t, failureOutput, secondRevision+" is still serving")
	doctorOutput := a.runExpectingFailure("doctor")
	assert.Contains(t, doctorOutput, "app: ")
	assert.Contains(t, doctorOutput, "became Ready and responded")

	assert.Contains(t, a.runCommand("rollback", "app"), "rolled back to "+secondRevision)
	assert.Equal(t, "two blue", a.runCommand("invoke", "app"))

	var manifest v1alpha2.Function
	require.NoError(t, yaml.UnmarshalStrict([]byte(a.runCommand("rollback", "app", "--dry-run", "-o", "yaml")), &manifest))
	assert.Contains(t, manifest.Spec.Source.Inline.Source, "'one '")
	assert.Empty(t, manifest.ResourceVersion+string(manifest.UID)+manifest.Status.URL)
	assert.Equal(t, secondRevision, a.Get("app").Status.ServingRevision)

	a.runCommand("rollback", "app", firstRevision[:6])
	assert.Equal(t, "one red", a.runCommand("invoke", "app"))
	assert.Equal(t, firstRevision, a.Get("app").Status.ServingRevision)
	assert.Len(t, strings.Split(strings.TrimSpace(a.runCommand("revisions", "app", "--no-headers")), "\n"), 3)
}

func TestCLIPromote_StageAndCanary(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	a := newCLIFixture(t)
	oldRevision := a.deployHandler("return 'old'")
	a.runCommand("promote", "app", "--stage", "prod")
	a.runCommand("promote", "app", oldRevision)
	newRevision := a.deployHandler("return 'new'")
	assert.Equal(t, "old", a.runCommand("invoke", "app"))

	a.runCommand("promote", "app", "--percent", "10")
	assert.Regexp(t, newRevision+` +current +10% +<none>.*\n`+oldRevision+` +earlier +90% +prod`, a.runCommand("revisions", "app"))

	a.runCommand("promote", "app")
	assert.Equal(t, "new", a.runCommand("invoke", "app"))
	assert.Equal(t, "old", a.runCommand("invoke", "app", "--stage", "prod"))
	assert.Contains(t, a.runExpectingFailure("invoke", "app", "--stage", "test"), `no stage "test": choose from prod`)

	a.runCommand("promote", "app", "--stage", "prod")
	assert.Equal(t, "new", a.runCommand("invoke", "app", "--stage", "prod"))
	a.runCommand("route", "delete", "app", "--stage", "prod")
	assert.Empty(t, a.Get("app").Spec.Stages)
}

func TestCLIInvoke_PreservesRequestAndResponse(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	a := newCLIFixture(t)
	const page = `<a href="/x"  class=y>`
	a.deployHandler(`
		if (event.path === '/page') return { statusCode: 302, headers: { 'Content-Type': 'text/html', Location: '/x' }, body: '` + page + `' };
		if (event.path === '/throw') throw new Error('on purpose');
		const { method, path, query, data, type, subject, headers } = event;
		return { method, path, query, data, type, subject, auth: headers.authorization, token: headers['x-polyfn-invoke-token'] };`)

	assert.JSONEq(t, `{"method": "PUT", "path": "/a/b", "query": {"timeout": "1"}, "data": {"n": 1}, "auth": "Bearer mine"}`,
		a.runCommand("invoke", "app", "-X", "put", "--path", "/a/b?timeout=1", "--data", `{"n": 1}`, "-H", "Authorization: Bearer mine"))
	a.writeFile("order.json", "\ufeff{\"id\": 7}\r\n")
	assert.JSONEq(t, `{"method": "POST", "path": "/", "query": {}, "data": {"id": 7}, "type": "order.created"}`,
		a.runCommand("invoke", "app", "--event", "order.created", "--data", "@order.json"))

	responseBody := a.runCommand("invoke", "app", "--path", "/page", "--include")
	assert.Contains(t, responseBody, "\nLocation: /x\n")
	assert.True(t, strings.HasSuffix(responseBody, "\n\n"+page), responseBody)
	assert.Contains(t, a.runExpectingFailure("invoke", "app", "--path", "/throw"), "responded with 500")

	a.Edit("app", func(spec *v1alpha2.FunctionSpec) {
		spec.Schedules = []v1alpha2.Schedule{{Name: "yearly", Schedule: "@yearly", Data: `{"full": true}`}}
	})
	var tick map[string]any
	require.NoError(t, json.Unmarshal([]byte(a.runCommand("invoke", "app", "--schedule", "yearly")), &tick))
	assert.Equal(t, map[string]any{"full": true}, tick["data"])
	assert.Equal(t, "yearly", tick["subject"])
}

func TestCLIRoute_SetsListsAndDeletesRoute(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	a := newCLIFixture(t)
	a.deployHandler("return 'hello'")
	a.runCommand("route", "set", "app", "--path", "/greet", "--methods", "get")
	url, key := a.GetEndpoint("app")
	assert.Equal(t, []string{"app", "<none>", url, "GET", "apiKey"}, strings.Fields(a.runCommand("route", "list", "--no-headers"))[:5])
	a.WaitForBody(url, "hello", "X-API-Key", key)
	assert.Equal(t, http.StatusUnauthorized, a.Send(http.MethodGet, url, "").Status)
	if a.Dev != nil || os.Getenv("TESTCLUSTER_NODE") != "" { // On other targets the URL may be unreachable from this host.
		assert.Equal(t, "hello", a.runCommand("invoke", "app", "--public"))
		assert.Contains(t, a.runExpectingFailure("invoke", "app", "--public", "-H", "X-API-Key: wrong"), "401")
	}

	a.runCommand("route", "delete", "app")
	assert.Empty(t, a.runCommand("route", "list"))
	assert.Equal(t, "hello", a.runCommand("invoke", "app"))
}

func TestCLILogs_FollowsAcrossRevisions(t *testing.T) {
	t.Parallel()
	harness.RequireFeatures(t, driver.Logs)
	a := newCLIFixture(t)
	a.deployHandler("console.log('first', event.path)")
	a.runCommand("invoke", "app", "--path", "/a")
	a.runCommand("invoke", "app", "--path", "/b")
	a.WaitUntil(func(t *assert.CollectT) { assert.Equal(t, "first /b\n", a.runCommand("logs", "app", "--tail", "1")) })

	followCommand := a.newCommand("logs", "app", "--follow")
	output, err := followCommand.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, followCommand.Start())
	defer time.AfterFunc(harness.Timeout, func() { _ = followCommand.Process.Kill() }).Stop()
	lines := bufio.NewScanner(output)
	waitForOutput := func(expected string) {
		for lines.Scan() && lines.Text() != expected { //nolint:revive // The loop condition consumes the lines.
		}
		require.Equal(t, expected, lines.Text())
	}
	waitForOutput("first /a")
	a.deployHandler("console.log('second', event.path)")
	a.runCommand("invoke", "app", "--path", "/c")
	waitForOutput("second /c")

	require.NoError(t, followCommand.Process.Signal(os.Interrupt))
	assert.EqualError(t, followCommand.Wait(), "exit status 130")
}
