package shim_test

import (
	"bufio"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/core/protocol/shimenv"
	"github.com/polyfn/polyfn/test/bench"
	"github.com/polyfn/polyfn/test/testutil"
)

const (
	textType, jsonType = "text/plain; charset=utf-8", "application/json"
	serverError        = "Internal server error"
)

type responseSummary struct {
	status            int
	contentType, body string
}

func (r testResponse) toSummary() responseSummary {
	return responseSummary{r.status, r.header.Get("Content-Type"), r.body}
}

func (p *shimProcess) assertResponses(responses map[string]responseSummary) {
	p.t.Helper()
	for path, expected := range responses {
		assert.Equal(p.t, expected, p.get(path).toSummary(), path)
	}
}

func TestResponse_EncodesReturnValues(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, runtime string) {
		p := startReadyShim(t, runtime, nil)
		for value, expected := range map[string]responseSummary{
			`7`:                                 {200, jsonType, `7`},
			`0`:                                 {200, jsonType, `0`},
			`false`:                             {200, jsonType, `false`},
			`null`:                              {200, "", ""},
			`["a","b"]`:                         {200, jsonType, `["a","b"]`},
			`"{\n  \"a\": 1\n}"`:                {200, textType, "{\n  \"a\": 1\n}"},
			`"<html>é"`:                         {200, textType, "<html>é"},
			`{"statusCode":204}`:                {204, "", ""},
			`{"statusCode":"200"}`:              {200, jsonType, `{"statusCode":"200"}`},
			`{"statusCode":true}`:               {200, jsonType, `{"statusCode":true}`},
			`{"statusCode":404,"id":1}`:         {200, jsonType, `{"statusCode":404,"id":1}`},
			`{"statusCode":42}`:                 {500, textType, serverError},
			`{"statusCode":418,"body":{"a":1}}`: {418, jsonType, `{"a":1}`},
			`{"statusCode":200,"headers":{"content-TYPE":"a/b"},"body":"x"}`:           {200, "a/b", "x"},
			`{"statusCode":200,"headers":{"Content-Length":1},"body":"abc"}`:           {200, textType, "abc"},
			`{"statusCode":200,"headers":{"X-A":"1\r\nX-B: 2"}}`:                       {500, textType, serverError},
			`{"statusCode":200,"headers":{"X A":"1"}}`:                                 {500, textType, serverError},
			`{"statusCode":200,"headers":{"Transfer-Encoding":"gzip"},"body":"plain"}`: {200, textType, "plain"},
		} {
			assert.Equal(t, expected, p.post("/return", jsonType, value).toSummary(), value)
		}
		cookieResponse := p.post("/return", jsonType, `{"statusCode":200,"headers":{"Set-Cookie":["a=1","b=2"]}}`)
		assert.Equal(t, []string{"a=1", "b=2"}, cookieResponse.header["Set-Cookie"])

		p.assertResponses(map[string]responseSummary{
			"/bytes":      {200, "application/octet-stream", "\x00\xff"},
			"/nothing":    {200, "", ""},
			"/status":     {404, "text/html", ""},
			"/values":     {200, "application/x-ndjson", "{\"n\":1}\n{\"n\":2}\n"},
			"/throw":      {500, textType, serverError},
			"/unsendable": {500, textType, serverError},
		})
		assert.Equal(t, "gone", p.get("/status").header.Get("X-Reason"))
		assert.Equal(t, "5", p.mustRequest(http.MethodHead, "/", "").header.Get("Content-Length"))
		assert.Regexp(t, `handler\.(js:|py", line )\d+`, p.readLog(), "the log lacks the stack trace")
		assert.Contains(t, p.readLog(), "the secret cause")
	})
}

func TestNodeResponse_SupportsExpressAndFetch(t *testing.T) {
	t.Parallel()
	p := startReadyShim(t, node, nil)
	pid := p.get("/pid").body
	p.assertResponses(map[string]responseSummary{
		"/res/send":       {201, textType, "a"},
		"/res/json":       {200, jsonType, `"a"`},
		"/res/status":     {404, "", ""},
		"/res/redirect":   {302, "", ""},
		"/res/pipe":       {200, textType, "ab"},
		"/res/later":      {202, textType, "ab"},
		"/res/unended":    {200, textType, "a"},
		"/callback":       {203, textType, "a"},
		"/fetch-response": {201, "text/plain;charset=UTF-8", "a"},
		"/stray-errors":   {200, textType, "fine"},
	})
	for _, path := range []string{"/res/send", "/res/later", "/callback", "/fetch-response"} {
		assert.Equal(t, "1", p.get(path).header.Get("X-A"), path)
	}
	assert.Equal(t, []string{"a=1", "b=2"}, p.get("/res/json").header["Set-Cookie"])
	assert.Equal(t, "/%C3%A9", p.get("/res/redirect").header.Get("Location"))
	p.waitForLog("forgotten")
	p.waitForLog("the secret cause")
	assert.Equal(t, pid, p.get("/pid").body, "an uncaught error terminated the worker")
}

func TestPythonResponse_SupportsAsyncAndNonJSONTypes(t *testing.T) {
	t.Parallel()
	startReadyShim(t, python, nil).assertResponses(map[string]responseSummary{
		"/async":        {201, textType, "async"},
		"/async/stream": {200, textType, "ab"},
		"/async/throw":  {500, textType, serverError},
		"/sys-exit":     {500, textType, serverError},
		"/file":         {200, "application/octet-stream", "a\nb"},
		"/rich":         {200, jsonType, `{"day":"2020-01-02","set":[1],"bytes":"YQ=="}`},
		"/nan":          {500, textType, serverError},
		"/absent":       {200, jsonType, `[null,null,"default",false,null]`},
		"/backing":      {200, jsonType, `["GET",false,"GET"]`},
	})
}

func TestPythonResponse_SupportsBottle(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("micromamba"); err != nil {
		t.Skip("Bottle is fetched with micromamba, which is not installed")
	}
	env := writeApp(t, stringMap{"function/handler.py": `
import bottle

def main(event, context):
    if event.path == "/abort":
        bottle.abort(403, "no")
    response = bottle.HTTPResponse({"a": 1}, 201, {"X-A": "1"})
    response.set_cookie("a", "1")
    if event.path == "/raise":
        raise response
    return response
`})
	env[shimenv.EnvInterpreter] = filepath.Join(bench.InstallConda(t, "python=3.12", "bottle", "cheroot"), "bin", "python3")
	p := startReadyShim(t, python, env)
	p.assertResponses(map[string]responseSummary{
		"/": {201, jsonType, `{"a":1}`}, "/raise": {201, jsonType, `{"a":1}`}, "/abort": {403, textType, "no"},
	})
	assert.Subset(t, p.get("/").header, http.Header{"X-A": {"1"}, "Set-Cookie": {"a=1"}})
}

func TestStream_FlushesEachChunk(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, runtime string) {
		p := startReadyShim(t, runtime, nil)
		query, releaseBarrier := p.newBarrier()
		response, err := p.sendRequest(http.MethodGet, p.buildURL("/stream"+query), nil)
		require.NoError(t, err)
		defer response.Body.Close()

		lines := bufio.NewReader(response.Body)
		firstLine, err := lines.ReadString('\n')
		require.NoError(t, err)
		assert.Equal(t, "one\n", firstLine)
		assert.Contains(t, p.getAdmin(shimenv.MetricsPath).body, "function_calls_in_flight 1\n")

		releaseBarrier()
		remainingBody, err := io.ReadAll(lines)
		require.NoError(t, err)
		assert.Equal(t, "two\n", string(remainingBody))

		_, err = p.tryRequest(http.MethodGet, p.buildURL("/broken-stream"), "")
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF, "a failed stream appeared complete")
	})
}

func TestStream_AppliesBackpressureAndStopsOnDisconnect(t *testing.T) {
	t.Parallel()
	for _, test := range [][2]string{{node, "/endless"}, {python, "/endless"}, {python, "/async/endless"}} {
		p := startReadyShim(t, test[0], nil)
		response, err := p.sendRequest(http.MethodGet, p.buildURL(test[1]), nil)
		require.NoError(t, err)
		const readBytes = 4 << 20
		_, err = io.CopyN(io.Discard, response.Body, readBytes)
		require.NoError(t, err)

		var producedBytes, previousProducedBytes string
		require.Eventually(t, func() bool {
			previousProducedBytes, producedBytes = producedBytes, p.get("/produced").body
			return producedBytes == previousProducedBytes
		}, testutil.Timeout, 100*time.Millisecond)
		size, err := strconv.Atoi(producedBytes)
		require.NoError(t, err)
		assert.Less(t, size, readBytes+64<<20, "more is buffered than the sockets hold")

		require.NoError(t, response.Body.Close())
		p.waitForLog("stream closed")
	}
}
