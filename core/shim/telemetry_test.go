package shim_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	cloudevents "github.com/cloudevents/sdk-go/v2/event"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/polyfn/polyfn/core/protocol/shimenv"
	"github.com/polyfn/polyfn/test/otlp"
	"github.com/polyfn/polyfn/test/testutil"
)

const (
	traceID, callerSpanID = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
	traceparent           = "00-" + traceID + "-" + callerSpanID + "-01"
)

func startHTTPServer(t *testing.T, handler http.Handler) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestTracing_HandlerSpansJoinIncomingTrace(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, runtime string) {
		receiver := &otlp.Receiver{}
		collectorURL := startHTTPServer(t, receiver)
		p := startReadyShim(t, runtime, stringMap{shimenv.EnvTracesEndpoint: collectorURL + "/v1/traces", shimenv.EnvMetricsEndpoint: collectorURL})
		propagatedTraceparent := p.get("/trace", "traceparent", traceparent).body
		p.get("/trace", "traceparent", strings.TrimSuffix(traceparent, "1")+"0")
		p.mustRequest(http.MethodDelete, "/throw", "")
		p.terminate() // Shutdown flushes the queued spans and metrics.
		require.Zero(t, p.waitForExitStatus())

		require.Len(t, receiver.Spans(), 4, "the request that was not sampled has spans")
		requestSpan, outerSpan, innerSpan := receiver.WaitForSpan(t, "orders", "GET"), receiver.WaitForSpan(t, "orders", "outer"), receiver.WaitForSpan(t, "orders", "inner")
		assert.Equal(t, ptrace.SpanKindServer, requestSpan.Kind())
		assert.Equal(t, callerSpanID, requestSpan.ParentSpanID().String())
		assert.Equal(t, requestSpan.SpanID(), outerSpan.ParentSpanID())
		assert.Equal(t, outerSpan.SpanID(), innerSpan.ParentSpanID())
		assert.Equal(t, traceID, innerSpan.TraceID().String())
		assert.Equal(t, "00-"+traceID+"-"+requestSpan.SpanID().String()+"-01", propagatedTraceparent)
		assert.Equal(t, map[string]any{"count": int64(2), "ratio": 0.5, "ok": true, "tags": []any{"a"}}, innerSpan.Attributes().AsRaw())
		assert.Equal(t, "declined", innerSpan.Status().Message())
		assert.Equal(t, "exception", innerSpan.Events().At(0).Name())
		assert.WithinDuration(t, requestSpan.StartTimestamp().AsTime(), innerSpan.EndTimestamp().AsTime(), testutil.Timeout)
		assert.Equal(t, ptrace.StatusCodeError, receiver.WaitForSpan(t, "orders", "DELETE").Status().Code())

		metrics := receiver.Metrics()
		i := slices.IndexFunc(metrics, func(metric otlp.Metric) bool { return metric.Name() == "function_calls_total" })
		require.GreaterOrEqual(t, i, 0)
		requestCount := 0.0
		for _, point := range metrics[i].Sum().DataPoints().All() {
			requestCount += point.DoubleValue()
		}
		assert.InDelta(t, 3, requestCount, 0)
	})
}

func TestTracing_PropagatesContextWithoutCollector(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, runtime string) {
		p := startReadyShim(t, runtime, nil)
		assert.Equal(t, traceparent, p.get("/trace", "traceparent", traceparent).body)
		assert.Equal(t, responseSummary{200, "", ""}, p.get("/trace").toSummary())
	})
}

func TestTracing_UnresponsiveCollectorBlocksNoRequest(t *testing.T) {
	t.Parallel()
	exportRequests := make(chan struct{}, 100)
	collectorURL := startHTTPServer(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		exportRequests <- struct{}{}
		<-t.Context().Done()
	}))
	p := startReadyShim(t, node, stringMap{
		shimenv.EnvTracesEndpoint: collectorURL, "OTEL_BSP_MAX_QUEUE_SIZE": "2", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "1",
		"OTEL_BSP_EXPORT_TIMEOUT": "3600000", "OTEL_EXPORTER_OTLP_TIMEOUT": "3600000",
	})
	p.get("/")
	<-exportRequests
	for range 50 {
		require.Equal(t, http.StatusOK, p.get("/trace").status)
	}
	p.terminate()
	assert.Zero(t, p.waitForExitStatus())
}

func TestMetrics_CountRequestsAndFailures(t *testing.T) {
	t.Parallel()
	p := startReadyShim(t, node, nil)
	p.get("/")
	p.get("/throw")
	p.mustRequest("BREW", "/", "")
	assert.Subset(t, strings.Split(p.getAdmin(shimenv.MetricsPath).body, "\n"), []string{
		`function_calls_total{method="GET"} 2`, `function_failures_total{method="GET"} 1`,
		`function_duration_seconds_count{method="GET"} 2`, `function_calls_total{method="OTHER"} 1`,
		`function_calls_in_flight 0`,
	})
}

func TestEmitCloudEvent_PublishesThroughProxy(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, runtime string) {
		publishedEvents := make(chan *cloudevents.Event, 1)
		proxyURL := startHTTPServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			event, err := cehttp.NewEventFromHTTPRequest(r)
			if err != nil || r.Header.Get("traceparent") != traceparent {
				http.Error(w, "invalid event", http.StatusBadRequest)
				return
			}
			publishedEvents <- event
		}))
		p := startReadyShim(t, runtime, stringMap{shimenv.EnvPublisherProxy: proxyURL})
		for contentType, data := range (stringMap{jsonType: `{"id":7}`, "text/plain": "seven", "application/octet-stream": "\x00\xff"}) {
			require.Equal(t, "emitted", p.post("/emit", contentType, data, "traceparent", traceparent).body)
			event := <-publishedEvents
			require.NoError(t, event.Validate())
			assert.Equal(t, []string{"order.created", "shop", contentType, data},
				[]string{event.Type(), event.Source(), event.DataContentType(), string(event.Data())})
			assert.Equal(t, "v1", event.Extensions()["eventtypeversion"])
		}

		assert.Equal(t, http.StatusInternalServerError, p.get("/emit").status, "a rejected event was reported as published")
		p.waitForLog("400 Bad Request: invalid event")

		shimWithoutProxy := startReadyShim(t, runtime, nil)
		assert.Equal(t, http.StatusInternalServerError, shimWithoutProxy.get("/emit").status)
		shimWithoutProxy.waitForLog("PUBLISHER_PROXY_ADDRESS is empty")
	})
}
