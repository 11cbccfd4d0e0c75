package shim_test

import (
	"context"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/core/protocol/shimenv"
	"github.com/polyfn/polyfn/test/testutil"
)

func startFnShim(t *testing.T, runtime string, env stringMap) *shimProcess {
	t.Helper()
	dir, err := os.MkdirTemp("", "fn") //nolint:usetesting // t.TempDir can exceed the length limit of a Unix socket path.
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	socket := filepath.Join(dir, "lsnr.sock")
	mergedEnv := stringMap{shimenv.EnvFnListener: "unix:" + socket}
	maps.Copy(mergedEnv, env)

	p := launchShim(t, runtime, mergedEnv)
	p.client.Transport = &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}}
	testutil.WaitUntil(t, func(c *assert.CollectT) {
		target, err := os.Readlink(socket)
		require.NoError(c, err)
		assert.NotContains(c, target, "/")
	})
	info, err := os.Stat(socket)
	require.NoError(t, err)
	assert.EqualValues(t, 0o666, info.Mode().Perm())
	return p
}

func (p *shimProcess) invokeFn(method, url, body string, headers ...string) testResponse {
	p.t.Helper()
	response := p.mustRequest(http.MethodPost, "/call", body, append(headers,
		shimenv.FnIntentHeader, shimenv.FnIntentHTTP, shimenv.FnMethodHeader, method, shimenv.FnURLHeader, url)...)
	require.Equal(p.t, http.StatusOK, response.status)
	return response
}

func TestFn_WrapsHTTPRequestAndResponse(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, runtime string) {
		p := startFnShim(t, runtime, nil)

		event := p.invokeFn("PUT", "https://api.example.com/a%2Fb?x=1", "", "Fn-Http-H-X-Name", "Ada", "Content-Type", "application/octet-stream").parseJSONObject(t)
		assert.Subset(t, event, map[string]any{
			"method": "PUT", "path": "/a%2Fb", "query": map[string]any{"x": "1"},
			"headers": map[string]any{"host": "api.example.com", "x-name": "Ada"},
		})

		response := p.invokeFn("POST", "/return", `{"statusCode":418,"headers":{"Set-Cookie":["a=1","b=2"],"Content-Type":"application/json"},"body":"{}"}`,
			"Content-Type", jsonType)
		assert.Subset(t, response.header, http.Header{"Fn-Http-Status": {"418"}, "Fn-Http-H-Set-Cookie": {"a=1", "b=2"}, "Content-Type": {jsonType}})
		assert.NotContains(t, response.header, "Fn-Http-H-Content-Type")

		assert.Equal(t, "\x89PNG\x00\xff", p.invokeFn("POST", "/echo", "\x89PNG\x00\xff", "Fn-Http-H-Content-Type", "image/png").body)
		assert.Equal(t, "{\"n\":1}\n{\"n\":2}\n", p.invokeFn("GET", "/values", "").body)
		for path, status := range (stringMap{"/throw": "500", "/broken-stream": "500", "/endless": "502", "/exit": "500"}) {
			assert.Equal(t, status, p.invokeFn("GET", path, "").header.Get(shimenv.FnStatusHeader), path)
		}
		deadline := time.Now().Add(time.Second).Format(time.RFC3339Nano)
		assert.Equal(t, "504", p.invokeFn("GET", "/never", "", "Fn-Deadline", deadline).header.Get(shimenv.FnStatusHeader))
		assert.Equal(t, "204", p.post("/call", "", "", shimenv.FnProbeHeader, "1").header.Get(shimenv.FnStatusHeader))
	})
}

func TestFn_PlainInvocationReturnsOnlyAllowedStatuses(t *testing.T) {
	t.Parallel()
	p := startFnShim(t, node, writeApp(t, stringMap{handlerJS: `exports.main = ({data}) => {
		if (data === "throw") throw new Error();
		return data === "hang" ? new Promise(() => {}) : {statusCode: 404, body: data};
	}`}))
	assert.Equal(t, responseSummary{200, textType, "a"}, p.post("/call", "text/plain", "a").toSummary())
	assert.Equal(t, responseSummary{200, "", ""}, p.mustRequest(http.MethodPost, "/call", "").toSummary())
	assert.Equal(t, http.StatusOK, p.post("/call", jsonType, "{").status)
	assert.Equal(t, http.StatusBadGateway, p.post("/call", "text/plain", "throw").status)
	assert.Equal(t, http.StatusGatewayTimeout, p.post("/call", "text/plain", "hang", "Fn-Deadline", time.Now().Format(time.RFC3339)).status)
}

func TestFn_ProbeReportsLoadError(t *testing.T) {
	t.Parallel()
	p := startFnShim(t, node, writeApp(t, stringMap{handlerJS: "]"}))
	probeResponse := p.post("/call", "", "", shimenv.FnProbeHeader, "1")
	assert.Equal(t, "500", probeResponse.header.Get(shimenv.FnStatusHeader))
	assert.Contains(t, probeResponse.body, "handler.js:1")
	assert.Equal(t, responseSummary{502, textType, "the handler did not load"}, p.post("/call", "", "").toSummary())
}

func TestFn_ListenErrorIncludesSocketPath(t *testing.T) {
	t.Parallel()
	p := launchShim(t, node, stringMap{shimenv.EnvFnListener: "unix:testdata/absent/lsnr.sock"})
	assert.Equal(t, 1, p.waitForExitStatus())
	assert.Regexp(t, "listen on testdata/absent/lsnr.sock as user .*no such file", p.readLog())
}
