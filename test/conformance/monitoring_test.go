package conformance

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/platform/freeport"
	"github.com/polyfn/polyfn/test/harness"
	"github.com/polyfn/polyfn/test/otlp"
)

// serveAsService serves handler in this process, as the only endpoint of a new Service.
func serveAsService(s *harness.TestNamespace, name string, port int, handler http.Handler) {
	s.T.Helper()
	listener, err := new(net.ListenConfig).Listen(s.T.Context(), "tcp", net.JoinHostPort(harness.RequireNodeAddress(s.T), "0"))
	require.NoError(s.T, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler, ReadHeaderTimeout: harness.Timeout}}
	server.Start()
	s.T.Cleanup(server.Close)
	host, targetPort, err := net.SplitHostPort(listener.Addr().String())
	require.NoError(s.T, err)
	out, err := s.TryKubectl(fmt.Sprintf(`
apiVersion: v1
kind: Service
metadata: {name: %[1]s}
spec: {ports: [{name: http, port: %[2]d}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: %[1]s, labels: {kubernetes.io/service-name: %[1]s}}
addressType: IPv4
ports: [{name: http, port: %[4]s}]
endpoints: [{addresses: [%[3]s]}]
`, name, port, host, targetPort), "apply", "--filename=-")
	require.NoError(s.T, err, out)
}

func TestDiscovery_ServicesReceiveTracesMetricsAndEvents(t *testing.T) {
	t.Parallel()
	harness.RequireDefaultDriver(t)
	const traceID = "4bf92f3577b34da6a3ce929d0e0e4736"
	s := harness.New(t)
	s.CreateServerless(func(spec *v1alpha1.ServerlessSpec) {
		spec.Discovery = &v1alpha1.Discovery{Namespaces: []string{s.Namespace}}
	})
	address := s.Deploy(harness.NewNodeFunction("orders", `
		if (event.query.emit) {
			event.tracer.startSpan('pricing').end();
			return event.emitCloudEvent('order.priced', 'orders', {total: 7}).then(() => 'published', error => error.message);
		}
		return [process.env.TRACE_COLLECTOR_ENDPOINT, process.env.METRICS_COLLECTOR_ENDPOINT, process.env.PUBLISHER_PROXY_ADDRESS].filter(Boolean).length + ' endpoints'`,
		func(f *v1alpha2.FunctionSpec) {
			f.Env = []corev1.EnvVar{{Name: "OTEL_METRIC_EXPORT_INTERVAL", Value: "1000"}}
		})).Status.URL
	assert.Equal(t, "0 endpoints", s.GetBody(address))

	var collector otlp.Receiver
	publishedEvents := make(chan string, 1)
	serveAsService(s, "otel-collector", 4318, &collector)
	serveAsService(s, "eventing-publisher-proxy", 80, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		publishedEvents <- r.URL.Path + " " + string(body)
	}))
	s.WaitForBody(address, "3 endpoints")
	s.WaitUntil(func(t *assert.CollectT) { assert.Len(t, s.ListReplicas(t, "orders"), 1) })

	// A gateway may observe the old pod's termination later than this test does.
	s.WaitForBody(address+"?emit=1", "published", "traceparent", "00-"+traceID+"-00f067aa0ba902b7-01")
	assert.Regexp(t, `^/publish .*"order.priced"`, <-publishedEvents)
	s.WaitUntil(func(t *assert.CollectT) {
		var trace, metrics []string
		for _, span := range collector.Spans() {
			if span.TraceID().String() == traceID {
				trace = append(trace, span.Service, span.Name())
			}
		}
		for _, metric := range collector.Metrics() {
			metrics = append(metrics, metric.Service+" "+metric.Name())
		}
		assert.Subset(t, trace, []string{"polyfn-gateway", "orders", "pricing"})
		assert.Contains(t, metrics, "orders function_calls_total")
	})

	stopLoad := s.StartLoad(address)
	s.Kubectl("delete", "service", "otel-collector", "eventing-publisher-proxy")
	s.WaitForBody(address, "0 endpoints")
	stopLoad()
}

func readMonitoringFile(t *testing.T, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("..", "..", "config", "monitoring", name))
	require.NoError(t, err)
	return content
}

// startPrometheus runs Prometheus outside the cluster with the scrape jobs of config/monitoring/prometheus.yaml,
// and returns its URL.
func startPrometheus(s *harness.TestNamespace, t *testing.T) string {
	t.Helper()
	harness.RequireNodeAddress(t) // Prometheus must reach pods.
	jobs := strings.ReplaceAll(string(readMonitoringFile(t, "prometheus.yaml")), "- role: pod\n", "- role: pod\n        kubeconfig_file: "+s.Kubeconfig+"\n")
	config := filepath.Join(t.TempDir(), "prometheus.yaml")
	require.NoError(t, os.WriteFile(config, []byte("global: {scrape_interval: 3s}\n"+jobs), 0o600))
	address, err := freeport.AllocateAddress(t.Context())
	require.NoError(t, err)
	prometheus := exec.CommandContext(t.Context(), "prometheus", "--log.level=error",
		"--config.file="+config, "--storage.tsdb.path="+t.TempDir(), "--web.listen-address="+address)
	prometheus.Stderr = t.Output()
	require.NoError(t, prometheus.Start())
	t.Cleanup(func() { _ = prometheus.Wait() })
	return "http://" + address
}

func TestDashboard_EveryPanelHasPrometheusData(t *testing.T) {
	t.Parallel()
	harness.RequireDefaultDriver(t)
	s := harness.New(t)
	prometheusURL := startPrometheus(s, t)
	const body = "if (event.query.fail) throw new Error('asked to'); return 'ok'"
	s.Create(harness.NewNodeFunction("sleeper", body, harness.WithScaleToZero(1)))
	ordersURL := s.Deploy(harness.NewNodeFunction("orders", body, func(f *v1alpha2.FunctionSpec) { f.HTTP.Methods = []string{"GET"} })).Status.URL
	s.GetBody(s.WaitScaledToZero("sleeper").Status.URL)
	s.GetBody(ordersURL)
	assert.Equal(t, http.StatusInternalServerError, s.Send(http.MethodGet, ordersURL+"?fail=1", "").Status)
	assert.Equal(t, http.StatusMethodNotAllowed, s.Send(http.MethodPut, ordersURL, "").Status)

	runQuery := func(t *assert.CollectT, expression string) (values []any) {
		response, err := s.TrySend(s.T.Context(), http.MethodGet, prometheusURL+"/api/v1/query?query="+url.QueryEscape(expression), "")
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, response.Status, response.Body)
		var responseBody struct {
			Data struct{ Result []struct{ Value [2]any } }
		}
		require.NoError(t, json.Unmarshal([]byte(response.Body), &responseBody))
		for _, series := range responseBody.Data.Result {
			values = append(values, series.Value[1])
		}
		return values
	}
	s.WaitUntil(func(t *assert.CollectT) {
		for series, expected := range map[string]string{
			`function_calls_total{function="orders"`:                  "2",
			`function_failures_total{function="orders"`:               "1",
			`polyfn_gateway_calls_total{function="orders",code="200"`: "1",
			`polyfn_gateway_cold_starts_total{function="sleeper"`:     "1",
		} {
			assert.Equal(t, []any{expected}, runQuery(t, fmt.Sprintf("sum(%s,namespace=%q})", series, s.Namespace)), series)
		}
	})

	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	require.NoError(t, json.Unmarshal(readMonitoringFile(t, "dashboard.json"), &dashboard))
	require.NotEmpty(t, dashboard.Panels)
	variables := strings.NewReplacer("$namespace", s.Namespace, "$function", ".*", "$__rate_interval", "5m")
	s.WaitUntil(func(t *assert.CollectT) {
		for _, panel := range dashboard.Panels {
			for _, targetPort := range panel.Targets {
				assert.NotEmpty(t, runQuery(t, variables.Replace(targetPort.Expr)), panel.Title)
			}
		}
	})
}
