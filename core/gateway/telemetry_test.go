package gateway

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	promtestutil "github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	operator "github.com/polyfn/polyfn/api/operator/v1alpha1"
	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/test/otlp"
	"github.com/polyfn/polyfn/test/testutil"
)

func TestMetrics_CountRequestsAndAreDeletedWithRoute(t *testing.T) {
	f := newFixture(t)
	object := f.setRoute(newScaledToZeroTarget(), withKey("sesame"))
	queuedResponse := sendAsync(func() testResponse { return f.get("/shop/orders", "X-Api-Key", "sesame") })
	f.waitForQueued(1)
	f.controlServer.SetExtraEndpoints(orders, []string{startUpstream(t, newStaticHandler("ok"))})
	require.Equal(t, "ok", (<-queuedResponse).body)
	f.setRoute(newScaledToZeroTarget(), withKey("rotated"))
	f.get("/shop/orders", "X-Api-Key", "sesame")
	f.get("/made/up")

	testutil.WaitUntil(t, func(t *assert.CollectT) {
		assert.NoError(t, promtestutil.GatherAndCompare(f.Metrics(), strings.NewReader(`
# HELP polyfn_gateway_calls_total Completed requests, by status code.
# TYPE polyfn_gateway_calls_total counter
polyfn_gateway_calls_total{code="200",function="orders",namespace="shop"} 1
polyfn_gateway_calls_total{code="401",function="orders",namespace="shop"} 1
# HELP polyfn_gateway_cold_starts_total Requests that were the first to be queued for a revision with no instance.
# TYPE polyfn_gateway_cold_starts_total counter
polyfn_gateway_cold_starts_total{function="orders",namespace="shop"} 1
# HELP polyfn_gateway_refusals_total Requests that the gateway rejected, by reason.
# TYPE polyfn_gateway_refusals_total counter
polyfn_gateway_refusals_total{reason="NoRoute"} 1
polyfn_gateway_refusals_total{reason="Unauthorized"} 1
`), "polyfn_gateway_calls_total", "polyfn_gateway_cold_starts_total", "polyfn_gateway_refusals_total"))
	})

	f.updateRoute(object, nil)
	families, err := f.Metrics().Gather()
	require.NoError(t, err)
	for _, family := range families {
		assert.NotContains(t, family.String(), "orders")
	}
}

func TestTracing_UsesEndpointOfServerless(t *testing.T) {
	const traceID, callerSpan = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
	const callerTraceparent = "00-" + traceID + "-" + callerSpan + "-01"
	f, receiver := newFixture(t, func(options *Options, _ *limits) { options.Namespace = "system" }), &otlp.Receiver{}
	collectorURL := "http://" + startUpstream(t, receiver.ServeHTTP)
	newServerless := func(namespace, name string) *operator.Serverless {
		return &operator.Serverless{
			Namespace: namespace, Name: name,
			Status: operator.ServerlessStatus{TracingEndpoint: collectorURL, MetricsEndpoint: collectorURL},
		}
	}
	f.routeToHandler(echoRequest, func(object *routing.FunctionRoute) { object.Spec.Serverless = "default" })
	getForwardedTraceparent := func() string {
		return f.get("/shop/orders", "Traceparent", callerTraceparent).decodeEcho(t).Header.Get("Traceparent")
	}

	f.updateServerless(nil, newServerless("tenant", "default"))
	f.updateServerless(nil, newServerless("system", "other"))
	assert.Equal(t, callerTraceparent, getForwardedTraceparent())
	f.updateServerless(nil, newServerless("system", "default"))
	childTraceparent := getForwardedTraceparent()
	testutil.WaitUntilTrue(t, func() bool { return f.listeners.openRequests.Load() == 0 })
	f.updateServerless(newServerless("system", "default"), nil) // Deleting the Serverless flushes its exporter.
	assert.Equal(t, callerTraceparent, getForwardedTraceparent())

	span := receiver.WaitForSpan(t, "polyfn-gateway", "shop/orders")
	assert.Equal(t, callerSpan, span.ParentSpanID().String())
	assert.Equal(t, "00-"+traceID+"-"+span.SpanID().String()+"-01", childTraceparent)
	testutil.WaitUntilTrue(t, func() bool {
		return slices.ContainsFunc(receiver.Metrics(), func(m otlp.Metric) bool { return m.Name() == "polyfn_gateway_calls_total" })
	})
}

func TestTracing_BlockedCollectorDelaysNoRequest(t *testing.T) {
	t.Parallel()
	f, collectorBlocked, unblockHandler := newFixture(t), make(chan struct{}, 100), make(chan struct{})
	defer close(unblockHandler)
	f.exporters.configureExporter("", telemetryEndpoints{traces: "http://" + startUpstream(t, func(http.ResponseWriter, *http.Request) {
		collectorBlocked <- struct{}{}
		<-unblockHandler
	})}, "")
	f.routeToHandler(newStaticHandler("ok"))
	for range 3000 { // 3000 spans exceed the exporter's queue capacity.
		require.Equal(t, "ok", f.get("/shop/orders").body)
	}
	<-collectorBlocked
}
