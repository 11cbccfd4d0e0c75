package shim_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/core/protocol/shimenv"
)

func (r testResponse) parseJSONObject(t *testing.T) (object map[string]any) {
	t.Helper()
	require.Equal(t, http.StatusOK, r.status, r.body)
	require.NoError(t, json.Unmarshal([]byte(r.body), &object))
	return object
}

func TestEvent_ContainsRequestFields(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, runtime string) {
		p := startReadyShim(t, runtime, stringMap{shimenv.EnvTimeout: "30"})

		event := p.mustRequest(http.MethodPut, "/a%2Fb//c?x=1&x=2&y=%C3%A9+z&empty", "", "X-Many", "1", "X-Many", "2").parseJSONObject(t)
		assert.Equal(t, "PUT", event["method"])
		assert.Equal(t, "/a%2Fb//c", event["path"])
		assert.Equal(t, map[string]any{"x": []any{"1", "2"}, "y": "é z", "empty": ""}, event["query"])
		assert.Subset(t, event["headers"], map[string]any{"x-many": "1, 2", "host": p.getAddress()})
		assert.NotContains(t, event, "data")

		for _, path := range []string{"/healthz", "/readyz", "/metrics", "/favicon.ico"} {
			assert.Equal(t, path, p.mustRequest(http.MethodOptions, path, "").parseJSONObject(t)["path"])
		}
		assert.JSONEq(t, `["POST", "/request", "1", "Ada", {"b": 2}]`,
			p.post("/request?a=1", "application/json", `{"b":2}`, "X-Name", "Ada").body)
		assert.Subset(t, p.get("/context").parseJSONObject(t),
			map[string]any{"function-name": "orders", "namespace": "shop", "runtime": runtime, "timeout": 30.0})
		assert.Equal(t, []string{"1", "2"}, []string{p.get("/count").body, p.get("/count").body})
	})
}

func TestEvent_ParsesDataByContentType(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, runtime string) {
		p := startReadyShim(t, runtime, nil)
		for _, test := range []struct {
			contentType, body string
			data              any
		}{
			{"application/json", `{"a":"é"}`, map[string]any{"a": "é"}},
			{"application/json; charset=utf-8", "\ufeff[1]\r\n", []any{1.0}},
			{"application/problem+json", `false`, false},
			{"application/json", ``, map[string]any{}},
			{"text/plain", "é\r\n", "é\r\n"},
			{"text/plain", "\ufeff", ""},
			{"text/csv; charset=iso-8859-1", "\xe9", "é"},
			{"application/x-www-form-urlencoded", "a[b]=1&c=x+y", map[string]any{"a": map[string]any{"b": "1"}, "c": "x y"}},
		} {
			event := p.post("/event", test.contentType, test.body).parseJSONObject(t)
			assert.Equal(t, test.data, event["data"], test)
			assert.Equal(t, test.data, event["body"], test)
		}
		assert.Equal(t, true, p.post("/event", "image/png", "a").parseJSONObject(t)["isBytes"])

		errorResponse := p.post("/count", "application/json", `{"a":`)
		assert.Equal(t, http.StatusBadRequest, errorResponse.status)
		assert.Contains(t, errorResponse.body, "not valid JSON")
		assert.Equal(t, "1", p.get("/count").body, "the handler saw the bad request")
	})
}

func TestBody_RoundTripsUnchanged(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, runtime string) {
		p := startReadyShim(t, runtime, nil)
		for contentType, body := range (stringMap{
			"application/octet-stream":       "\x00\xff\x80\x0a",
			"text/plain; charset=iso-8859-1": "caf\xe9",
			"text/plain":                     "caf\xe9",
			"application/xml":                "<a>\r\n  <b/>\n</a>",
			"image/png":                      strings.Repeat("\x89PNG\x00", 1<<20),
		}) {
			for _, path := range []string{"/echo", "/echo-data"} {
				response := p.post(path, contentType, body)
				assert.True(t, response.body == body, "%s changed a body of type %s", path, contentType) //nolint:testifylint // assert.Equal would print a diff of several megabytes.
				assert.Equal(t, []string{contentType}, response.header["Content-Type"])
			}
		}
	})
}

func TestCloudEvent_BinaryAndStructuredModesHaveSameKeys(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, runtime string) {
		p := startReadyShim(t, runtime, nil)
		binaryResponse := p.post("/event", "application/json", `{"id":7}`, "ce-specversion", "1.0", "ce-id", "1",
			"ce-type", "order.created", "ce-source", "shop", "ce-subject", "caf%C3%A9", "ce-method", "DELETE")
		structuredResponse := p.post("/event", "application/cloudevents+json; charset=utf-8", `{
			"specversion": "1.0", "id": "1", "type": "order.created", "source": "shop", "subject": "café",
			"method": "DELETE", "datacontenttype": "application/json", "data": {"id": 7}}`)

		for _, response := range []testResponse{binaryResponse, structuredResponse} {
			event := response.parseJSONObject(t)
			for name, value := range (stringMap{
				"specversion": "1.0", "id": "1", "type": "order.created", "source": "shop", "subject": "café",
				"datacontenttype": "application/json",
			}) {
				assert.Equal(t, value, event[name])
				assert.Equal(t, value, event["ce-"+name])
			}
			assert.Equal(t, map[string]any{"id": 7.0}, event["data"])
			assert.NotEmpty(t, event["ce-time"])
			assert.Equal(t, "DELETE", event["ce-method"])
			assert.Equal(t, "POST", event["method"], "an extension replaced a key of the event")
		}
		assert.Equal(t, "\x00\xff", p.post("/return", "application/cloudevents+json", `{"type":"t","source":"s","data_base64":"AP8="}`).body)
		assert.Equal(t, "t", p.get("/event", "ce-type", "t", "ce-source", "s").parseJSONObject(t)["type"])
	})
}

func TestMultipart_ParsesFieldsAndFiles(t *testing.T) {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	require.NoError(t, form.WriteField("title", "é"))
	file, err := form.CreateFormFile("photo", "a.png")
	require.NoError(t, err)
	_, _ = file.Write([]byte("\x00\xff\r\n"))
	require.NoError(t, form.Close())

	forEachRuntime(t, func(t *testing.T, runtime string) {
		assert.JSONEq(t, `{"fields": {"title": "é"}, "files": [
			{"field": "photo", "filename": "a.png", "contentType": "application/octet-stream", "data": "00ff0d0a"}]}`,
			startReadyShim(t, runtime, nil).post("/files", form.FormDataContentType(), body.String()).body)
	})
}

func TestBodyLimit_RejectsOversizedBody(t *testing.T) {
	t.Parallel()
	const limit = 100_000
	p := startReadyShim(t, node, stringMap{shimenv.EnvMaxBodyBytes: fmt.Sprint(limit), shimenv.EnvMemoryBytes: "1"})
	for size, expected := range map[int]int{1 << 16: 200, limit: 200, limit + 1: 413} {
		body := strings.Repeat("a", size)
		assert.Equal(t, expected, p.post("/", "text/plain", body).status, "%d bytes", size)

		chunkedResponse, err := p.sendRequest(http.MethodPost, p.buildURL("/"), io.MultiReader(strings.NewReader(body)))
		require.NoError(t, err)
		assert.Equal(t, expected, chunkedResponse.StatusCode, "%d bytes in chunks", size)
		require.NoError(t, chunkedResponse.Body.Close())
	}
	assert.Contains(t, p.post("/", "text/plain", strings.Repeat("a", limit+1)).body, "100000 bytes")

	userLimitShim := startReadyShim(t, node, stringMap{shimenv.EnvMaxBodyBytes: "1048576", shimenv.EnvBodyLimitMB: "10"})
	assert.Len(t, userLimitShim.post("/echo", "image/png", strings.Repeat("a", 5<<20)).body, 5<<20)
}

func TestConcurrentRequests_ReceiveMatchingResponses(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, runtime string) {
		p := startReadyShim(t, runtime, stringMap{shimenv.EnvCPUMillis: "2000"})
		var clients sync.WaitGroup
		for clientIndex := range 20 {
			clients.Go(func() {
				for requestIndex := range 20 {
					body := strings.Repeat(fmt.Sprintf("%d.%d ", clientIndex, requestIndex), 1+requestIndex*requestIndex*50)
					response, err := p.tryRequest(http.MethodPost, p.buildURL("/echo"), body, "Content-Type", "text/plain")
					assert.NoError(t, err)
					assert.True(t, response.body == body, "request %d of client %d", requestIndex, clientIndex) //nolint:testifylint // assert.Equal would print a diff of the whole body.
				}
			})
		}
		clients.Wait()
	})
}
