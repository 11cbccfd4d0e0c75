// Package otlp is an OTLP/HTTP receiver for tests. It decodes with the
// OpenTelemetry Collector's own pdata module.
package otlp

import (
	"io"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/pmetric/pmetricotlp"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"

	"github.com/polyfn/polyfn/test/testutil"
)

// Span is a received span, with the service.name of its sender.
type Span struct {
	ptrace.Span
	Service string
}

// Metric is a received metric, with the service.name of its sender.
type Metric struct {
	pmetric.Metric
	Service string
}

// Receiver serves /v1/traces and /v1/metrics. Its zero value is ready to use.
type Receiver struct {
	mu      sync.Mutex
	spans   []Span
	metrics []Metric
}

func (r *Receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	receiveBody := map[string]func([]byte) error{"/v1/traces": r.receiveTraces, "/v1/metrics": r.receiveMetrics}[request.URL.Path]
	if receiveBody == nil {
		http.NotFound(w, request)
		return
	}
	body, err := io.ReadAll(request.Body)
	if err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		err = receiveBody(body)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
}

func (r *Receiver) receiveTraces(body []byte) error {
	exportRequest := ptraceotlp.NewExportRequest()
	if err := exportRequest.UnmarshalProto(body); err != nil {
		return err
	}
	for _, resource := range exportRequest.Traces().ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				r.spans = append(r.spans, Span{span, getServiceName(resource.Resource())})
			}
		}
	}
	return nil
}

func (r *Receiver) receiveMetrics(body []byte) error {
	exportRequest := pmetricotlp.NewExportRequest()
	if err := exportRequest.UnmarshalProto(body); err != nil {
		return err
	}
	for _, resource := range exportRequest.Metrics().ResourceMetrics().All() {
		for _, scope := range resource.ScopeMetrics().All() {
			for _, metric := range scope.Metrics().All() {
				r.metrics = append(r.metrics, Metric{metric, getServiceName(resource.Resource())})
			}
		}
	}
	return nil
}

func getServiceName(resource pcommon.Resource) string {
	name, _ := resource.Attributes().AsRaw()["service.name"].(string)
	return name
}

// Spans returns the received spans, oldest first.
func (r *Receiver) Spans() []Span {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.spans)
}

// Metrics returns the received metrics, oldest first.
func (r *Receiver) Metrics() []Metric {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.metrics)
}

// WaitForSpan waits until service has exported a span called name, and returns the first one.
func (r *Receiver) WaitForSpan(tb testing.TB, service, name string) (foundSpan Span) {
	tb.Helper()
	testutil.WaitUntil(tb, func(t *assert.CollectT) {
		spans := r.Spans()
		i := slices.IndexFunc(spans, func(span Span) bool { return span.Service == service && span.Name() == name })
		require.GreaterOrEqual(t, i, 0, "service %q has not exported span %q", service, name)
		foundSpan = spans[i]
	})
	return foundSpan
}
