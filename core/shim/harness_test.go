package shim_test

import (
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/core/protocol/shimenv"
	"github.com/polyfn/polyfn/core/shim"
	"github.com/polyfn/polyfn/test/bench"
	"github.com/polyfn/polyfn/test/testutil"
)

// These tests run the shim as a process, with the node and python3 executables from PATH.

const node, python = "nodejs26", "python312"

type stringMap = map[string]string

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "shim" {
		os.Exit(shim.Main())
	}
	os.Exit(m.Run())
}

func forEachRuntime(t *testing.T, test func(t *testing.T, runtime string)) {
	t.Helper()
	t.Parallel()
	for _, runtime := range []string{node, python} {
		t.Run(runtime, func(t *testing.T) { test(t, runtime) })
	}
}

// shimProcess is a running shim.
type shimProcess struct {
	t      *testing.T
	cmd    *exec.Cmd
	env    stringMap
	dir    string
	client *http.Client
	exited chan struct{}
}

// launchShim starts a shim process. env overrides the default variables, which select testdata/app.
func launchShim(t *testing.T, runtime string, env stringMap) *shimProcess {
	t.Helper()
	dir := t.TempDir()
	p := &shimProcess{t: t, dir: dir, exited: make(chan struct{}), env: stringMap{
		shimenv.EnvRuntime: runtime, shimenv.EnvName: "orders", shimenv.EnvNamespace: "shop",
		shimenv.EnvAppDir: "testdata/app", shimenv.EnvHost: "127.0.0.1",
		shimenv.EnvPort: bench.AllocatePort(t), shimenv.EnvAdminPort: bench.AllocatePort(t), shimenv.EnvDrainSeconds: "0",
		shimenv.EnvTerminationLog: filepath.Join(dir, "termination-log"),
		"PATH":                    os.Getenv("PATH"), "TMPDIR": t.TempDir(),
	}}
	maps.Copy(p.env, env)
	p.client = &http.Client{
		Transport: &http.Transport{MaxIdleConnsPerHost: 100}, Timeout: testutil.Timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}

	log, err := os.Create(filepath.Join(dir, "log"))
	require.NoError(t, err)
	defer log.Close()
	p.cmd = exec.Command(os.Args[0], "shim")
	p.cmd.Env = []string{testutil.CaptureRaceReports(t)} // The test binary is the shim, so -race applies to it.
	p.cmd.Stdout, p.cmd.Stderr = log, log
	for name, value := range p.env {
		p.cmd.Env = append(p.cmd.Env, name+"="+value)
	}
	require.NoError(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		_ = p.cmd.Process.Kill()
		<-p.exited
		if t.Failed() {
			t.Log(p.readLog())
		}
	})
	return p
}

// startReadyShim calls launchShim and waits for readiness.
func startReadyShim(t *testing.T, runtime string, env stringMap) *shimProcess {
	t.Helper()
	p := launchShim(t, runtime, env)
	testutil.WaitUntil(p.t, func(c *assert.CollectT) {
		response, err := p.tryRequest(http.MethodGet, p.buildAdminURL(shimenv.ReadyPath), "")
		require.NoError(c, err)
		assert.Equal(c, http.StatusOK, response.status)
	})
	return p
}

// writeApp writes files, keyed by path, to a temporary app directory, and returns the env that selects it.
func writeApp(t *testing.T, files stringMap) stringMap {
	t.Helper()
	return stringMap{shimenv.EnvAppDir: testutil.WriteFiles(t, t.TempDir(), files)}
}

type testResponse struct {
	status int
	header http.Header
	body   string
}

func (p *shimProcess) getAddress() string {
	return net.JoinHostPort("127.0.0.1", p.env[shimenv.EnvPort])
}

func (p *shimProcess) buildURL(path string) string { return "http://" + p.getAddress() + path }

func (p *shimProcess) buildAdminURL(path string) string {
	return "http://" + net.JoinHostPort("127.0.0.1", p.env[shimenv.EnvAdminPort]) + path
}

// sendRequest sends an HTTP request. headers holds alternating names and values.
func (p *shimProcess) sendRequest(method, url string, body io.Reader, headers ...string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(p.t.Context(), method, url, body)
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	return p.client.Do(request)
}

func (p *shimProcess) tryRequest(method, url, body string, headers ...string) (testResponse, error) {
	httpResponse, err := p.sendRequest(method, url, strings.NewReader(body), headers...)
	if err != nil {
		return testResponse{}, err
	}
	defer httpResponse.Body.Close()
	text, err := io.ReadAll(httpResponse.Body)
	return testResponse{httpResponse.StatusCode, httpResponse.Header, string(text)}, err
}

func (p *shimProcess) mustRequest(method, path, body string, headers ...string) testResponse {
	p.t.Helper()
	response, err := p.tryRequest(method, p.buildURL(path), body, headers...)
	require.NoError(p.t, err)
	return response
}

func (p *shimProcess) get(path string, headers ...string) testResponse {
	p.t.Helper()
	return p.mustRequest(http.MethodGet, path, "", headers...)
}

func (p *shimProcess) post(path, contentType, body string, headers ...string) testResponse {
	p.t.Helper()
	return p.mustRequest(http.MethodPost, path, body, append(headers, "Content-Type", contentType)...)
}

func (p *shimProcess) getAdmin(path string) testResponse {
	p.t.Helper()
	response, err := p.tryRequest(http.MethodGet, p.buildAdminURL(path), "")
	require.NoError(p.t, err)
	return response
}

// getAsync sends a GET asynchronously. The status is 0 if there is no response.
func (p *shimProcess) getAsync(path string) <-chan testResponse {
	responses := make(chan testResponse, 1)
	go func() {
		response, _ := p.tryRequest(http.MethodGet, p.buildURL(path), "")
		responses <- response
	}()
	return responses
}

// newBarrier returns a query string that blocks the test handler until release is called.
func (p *shimProcess) newBarrier() (query string, release func()) {
	path := filepath.Join(p.t.TempDir(), "barrier")
	return "?until=" + path, func() { require.NoError(p.t, os.WriteFile(path, nil, 0o600)) }
}

func (p *shimProcess) readLog() string {
	text, _ := os.ReadFile(filepath.Join(p.dir, "log"))
	return string(text)
}

// requireConsistently checks condition repeatedly for duration. Unlike assert.Never, it leaves no check running when it returns.
func (p *shimProcess) requireConsistently(duration time.Duration, condition func() bool) {
	p.t.Helper()
	for end := time.Now().Add(duration); time.Now().Before(end); time.Sleep(duration / 10) {
		require.True(p.t, condition())
	}
}

func (p *shimProcess) waitForLog(text string) {
	p.t.Helper()
	testutil.WaitUntil(p.t, func(c *assert.CollectT) { assert.Contains(c, p.readLog(), text) })
}

func (p *shimProcess) terminate() {
	p.t.Helper()
	require.NoError(p.t, p.cmd.Process.Signal(syscall.SIGTERM))
}

func (p *shimProcess) waitForExitStatus() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(testutil.Timeout):
		require.Fail(p.t, "the shim is still running")
	}
	return p.cmd.ProcessState.ExitCode()
}

// waitForTerminationLog returns the shim's termination log, after requiring exit status 1.
func (p *shimProcess) waitForTerminationLog() string {
	p.t.Helper()
	require.Equal(p.t, 1, p.waitForExitStatus())
	cause, err := os.ReadFile(p.env[shimenv.EnvTerminationLog])
	require.NoError(p.t, err)
	return string(cause)
}
