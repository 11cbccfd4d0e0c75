package shim_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/polyfn/polyfn/core/protocol/shimenv"
)

func TestBrokerDelivery_EmptyBodyUnlessResponseIsCloudEvent(t *testing.T) {
	t.Parallel()
	p := startReadyShim(t, node, nil)
	eventHeaders := []string{"ce-specversion", "1.0", "ce-id", "1", "ce-type", "order.created", "ce-source", "shop"}
	deliverEvent := func(path, data string) testResponse {
		return p.post(path, jsonType, data, append(eventHeaders, "Prefer", "reply")...)
	}

	const completeEvent = `{"specversion":"1.0","id":"2","type":"order.seen","source":"billing"}`
	for returnValue, expected := range map[string]responseSummary{
		`"plain text"`:                     {200, "", ""},
		completeEvent:                      {200, "", ""},
		`{"statusCode":202,"body":"ok"}`:   {202, "", ""},
		`{"statusCode":400,"body":"bad"}`:  {400, textType, "bad"},
		`{"statusCode":503,"body":"busy"}`: {503, textType, "busy"},
		`{"statusCode":200,"headers":{"content-type":"application/cloudevents+json"},"body":` + completeEvent + `}`: {200, "application/cloudevents+json", completeEvent},
		`{"statusCode":200,"headers":{"content-type":"application/cloudevents+json"},"body":{"type":"no id"}}`:      {200, "", ""},
		`{"statusCode":200,"headers":{"ce-specversion":"1.0","ce-id":2,"ce-type":"t","ce-source":"s"},"body":1}`:    {200, jsonType, "1"},
	} {
		assert.Equal(t, expected, deliverEvent("/return", returnValue).toSummary(), returnValue)
	}
	assert.Empty(t, deliverEvent("/return", `{"statusCode":200,"headers":{"ce-type":"t"}}`).header.Get("ce-type"), "an incomplete event would be redelivered")
	assert.Equal(t, responseSummary{200, "", ""}, deliverEvent("/values", "1").toSummary())
	for _, failingPath := range []string{"/throw", "/broken-stream"} {
		assert.Equal(t, http.StatusInternalServerError, deliverEvent(failingPath, "1").status, failingPath)
	}
	assert.Equal(t, "kept", p.post("/return", jsonType, `"kept"`, eventHeaders...).body, "the response body was dropped for a client that is not a broker")
}

func TestDaprDelivery_MapsResponseToDaprStatus(t *testing.T) {
	t.Parallel()
	sidecarURL := startHTTPServer(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }))
	p := startReadyShim(t, node, stringMap{shimenv.EnvDaprPort: sidecarURL[len("http://127.0.0.1:"):], shimenv.EnvDaprAppToken: "token"})
	deliverEvent := func(data, token string) testResponse {
		return p.post(shimenv.DaprEventsPath, "application/cloudevents+json", `{"type":"t","source":"s","data":`+data+`}`, "dapr-api-token", token)
	}
	for returnValue, daprStatus := range (stringMap{
		`null`: "SUCCESS", `"text"`: "SUCCESS", `{"status":"ok"}`: "SUCCESS", `{"status":7}`: "SUCCESS",
		`{"status":"RETRY"}`: "RETRY", `{"status":"DROP"}`: "DROP", `{"statusCode":422}`: "DROP", `not JSON`: "DROP",
	}) {
		assert.Equal(t, responseSummary{200, jsonType, `{"status":"` + daprStatus + `"}`}, deliverEvent(returnValue, "token").toSummary(), returnValue)
	}
	assert.Equal(t, http.StatusTooManyRequests, deliverEvent(`{"statusCode":429}`, "token").status)
	assert.Equal(t, http.StatusInternalServerError, deliverEvent(`{"statusCode":500}`, "token").status)
	assert.Equal(t, http.StatusUnauthorized, deliverEvent(`1`, "guess").status)
	p.assertResponses(map[string]responseSummary{"/dapr/subscribe": {404, "", ""}, "/dapr/config": {404, "", ""}})
}

func TestDapr_ReportsMissingSidecar(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, runtime string) {
		assert.Contains(t, launchShim(t, runtime, stringMap{shimenv.EnvDapr: "true"}).waitForTerminationLog(), "the pod got no sidecar")
		assert.Contains(t, startReadyShim(t, runtime, nil).post("/dapr", jsonType, `["getState","store","a"]`).body, "set spec.dapr.enabled")
	})
}
