package conformance

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/test/harness"
)

// The tests in core/shim cover the handler contract in detail. The tests in this file verify it on each driver.

const (
	contractInJS = `
import { mkdtempSync, rmdirSync } from "node:fs";
import { tmpdir } from "node:os";

export async function main(event) {
  switch (event.path) {
    case "/echo": return { statusCode: 201, headers: { "Content-Type": event.headers["content-type"] }, body: event.rawBody };
    case "/event": return [event.type, event["ce-source"], event.data];
    case "/tmp": rmdirSync(mkdtempSync(tmpdir() + "/a")); break;
    case "/throw": throw new Error("secret");
    case "/exit": process.exit(1);
    case "/spin": for (;;);
  }
  return "fine";
}`
	contractInPython = `
import os, tempfile

def main(event, context):
    match event.path:
        case "/echo": return {"statusCode": 201, "headers": {"Content-Type": event.headers["Content-Type"]}, "body": event.rawBody}
        case "/event": return [event.type, event["ce-source"], event.get("data")]
        case "/tmp": tempfile.TemporaryFile().close()
        case "/throw": raise RuntimeError("secret")
        case "/exit": os._exit(1)
        case "/spin":
            while True: pass
    return "fine"
`
)

func TestHandlerContract_OnEveryRuntimeAtSmallestPreset(t *testing.T) {
	t.Parallel()
	for runtime, source := range map[v1alpha2.Runtime]string{
		v1alpha2.NodeJS20: contractInJS, v1alpha2.NodeJS22: contractInJS, v1alpha2.NodeJS24: contractInJS,
		v1alpha2.NodeJS26: contractInJS, v1alpha2.Python312: contractInPython,
	} {
		t.Run(string(runtime), func(t *testing.T) {
			t.Parallel()
			s := harness.New(t)
			url := s.Deploy(harness.NewInlineFunction("contract", runtime, source, func(spec *v1alpha2.FunctionSpec) {
				spec.ResourceProfile, spec.TimeoutSeconds = "XS", new(int32(10))
				spec.Env = []corev1.EnvVar{{Name: "REQ_MB_LIMIT", Value: "2"}}
			})).Status.URL

			for contentType, body := range map[string]string{
				"application/octet-stream": "\x00\xff\x80\x0a", "text/plain; charset=iso-8859-1": "caf\xe9",
			} {
				echoResponse := s.Send(http.MethodPost, url+"/echo", body, "Content-Type", contentType)
				assert.Equal(t, []any{201, contentType, body}, []any{echoResponse.Status, echoResponse.Header.Get("Content-Type"), echoResponse.Body})
			}
			assert.JSONEq(t, `["order.created", "shop", {"id": 7}]`, s.Send(http.MethodPost, url+"/event",
				`{"specversion":"1.0","id":"1","type":"order.created","source":"shop","data":{"id":7}}`,
				"Content-Type", "application/cloudevents+json").Body)
			assert.Equal(t, http.StatusBadRequest, s.Send(http.MethodPost, url, "{", "Content-Type", "application/json").Status)
			assert.Equal(t, http.StatusOK, s.Send(http.MethodPost, url, strings.Repeat("a", 2<<20)).Status)
			assert.Equal(t, http.StatusRequestEntityTooLarge, s.Send(http.MethodPost, url, strings.Repeat("a", 2<<20+1)).Status)
			assert.Equal(t, "fine", s.GetBody(url+"/tmp"))

			for path, expectedStatus := range map[string]int{"/throw": 500, "/exit": 500, "/spin": 504} {
				errorResponse := s.Send(http.MethodPost, url+path, "")
				assert.Equal(t, expectedStatus, errorResponse.Status, path)
				assert.NotContains(t, errorResponse.Body, "secret")
				assert.Equal(t, "fine", s.GetBody(url), "after %s", path)
			}
		})
	}
}

func TestTimeout_AppliesEndToEndWhileHandlerBlocks(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	if testing.Short() {
		t.Skip("this test takes 70 seconds")
	}
	s := harness.New(t)
	// The handler blocks for 70 seconds, which exceeds the common 60-second timeout of proxies and liveness probes.
	url := s.Deploy(harness.NewNodeFunction("slow", `
		if (event.path === "/block") Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 70_000);
		return process.uptime() > 70 ? "waited" : "fresh";`,
		func(spec *v1alpha2.FunctionSpec) { spec.TimeoutSeconds = new(int32(120)) })).Status.URL
	assert.Equal(t, "waited", s.GetBody(url+"/block"))
}
