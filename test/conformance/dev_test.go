package conformance

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/test/harness"
)

// listDescendants returns the PIDs of all descendants of pid.
func listDescendants(pid string) (descendantPIDs []string) {
	children, _ := exec.Command("pgrep", "-P", pid).Output() // pgrep exits with status 1 if pid has no children.
	for child := range strings.FieldsSeq(string(children)) {
		descendantPIDs = append(append(descendantPIDs, child), listDescendants(child)...)
	}
	return descendantPIDs
}

func listRunningProcesses(pids []string) string {
	table, _ := exec.Command("ps", "-o", "stat=,args=", "-p", strings.Join(pids, ",")).Output()
	return strings.Join(regexp.MustCompile(`(?m)^[^Z\n].*$`).FindAllString(string(table), -1), "\n")
}

func TestDev_ReloadsFilesPersistsStateAndStopsChildProcesses(t *testing.T) {
	t.Parallel()
	harness.RequireDevDriver(t)
	stateDir, projectDir := t.TempDir(), filepath.Join(t.TempDir(), "greeter")
	require.NoError(t, os.Mkdir(projectDir, 0o750))
	writeFile := func(name, text string) { // An atomic rename simulates an editor saving the file.
		require.NoError(t, os.WriteFile(filepath.Join(projectDir, ".draft"), []byte(text), 0o600))
		require.NoError(t, os.Rename(filepath.Join(projectDir, ".draft"), filepath.Join(projectDir, name)))
	}
	startDev := func(paths ...string) (*harness.Dev, *harness.TestNamespace) {
		dev, err := harness.StartDev(stateDir, paths...)
		require.NoError(t, err)
		t.Cleanup(func() { _ = dev.Stop() })
		return dev, &harness.TestNamespace{Target: dev.Target, T: t, Namespace: "default"}
	}
	writeFile("handler.js", "exports.main = () => { require('child_process').spawn('sleep', ['600']); console.log('greeting somebody'); return 'one' }")
	dev, s := startDev(projectDir)
	waitForOutput := func(text string) { s.WaitUntil(func(t *assert.CollectT) { assert.Contains(t, dev.Output(), text) }) }

	url := s.Get("greeter").Status.URL
	assert.Equal(t, "one", s.GetBody(url), "the Function must serve without an API key once polyfn dev is ready")
	waitForOutput(url)
	waitForOutput("default/greeter | greeting somebody")
	processes := listDescendants(strconv.Itoa(dev.Process.Pid))

	writeFile("handler.js", "exports.main = () => )")
	waitForOutput("SyntaxError")
	writeFile("function.yaml", "spec: [")
	waitForOutput("function.yaml")
	assert.Equal(t, "one", s.GetBody(url))
	require.NoError(t, os.Remove(filepath.Join(projectDir, "function.yaml")))
	writeFile("handler.js", "exports.main = () => 'two'")
	s.WaitForBody(url, "two")

	s.Deploy(harness.NewNodeFunction("guarded", "return 'kept'", harness.WithAPIKey))
	_, key := s.GetEndpoint("guarded")
	_, err := harness.StartDev(stateDir)
	require.ErrorContains(t, err, "another polyfn dev")

	processes = append(processes, listDescendants(strconv.Itoa(dev.Process.Pid))...)
	require.NoError(t, dev.Stop())
	assert.Empty(t, listRunningProcesses(processes))

	dev, s = startDev()
	authenticatedURL, _ := s.GetEndpoint("guarded")
	assert.Equal(t, "kept", s.GetBody(authenticatedURL, "X-API-Key", key))
	assert.Equal(t, http.StatusUnauthorized, s.Send(http.MethodGet, authenticatedURL, "").Status)
	assert.Equal(t, "two", s.GetBody(s.Get("greeter").Status.URL))

	processes = listDescendants(strconv.Itoa(dev.Process.Pid))
	require.NoError(t, dev.Process.Kill())
	s.WaitUntil(func(t *assert.CollectT) {
		assert.Empty(t, listRunningProcesses(processes), "child processes must exit after SIGKILL")
	})
}

func TestDev_RejectsNonLoopbackAddress(t *testing.T) {
	t.Parallel()
	harness.RequireDevDriver(t)
	_, err := harness.StartDev(t.TempDir(), "--listen", "0.0.0.0:0")
	assert.ErrorContains(t, err, "must be on loopback")
}

func TestDev_ReportsClusterOnlyFieldsAsInactive(t *testing.T) {
	t.Parallel()
	harness.RequireDevDriver(t)
	fn := harness.New(t).Deploy(harness.NewNodeFunction("orders", "return 1", func(s *v1alpha2.FunctionSpec) { s.ResourceProfile = "L" }))
	assert.Equal(t, []string{"spec.resources is inactive on the local driver"}, fn.Status.Notes)
}
