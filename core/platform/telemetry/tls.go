package telemetry

import (
	"context"
	"crypto/tls"
	"os"
	"strings"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/polyfn/polyfn/core/platform/trust"
)

// newTLSOptions returns the exporter options that trust caBundle for a signal, TRACES or METRICS. It
// returns none if OTEL_* variables configure that signal's certificates, which an option would override.
func newTLSOptions[Option any](endpoint, signal, caBundle string, withTLSConfig func(*tls.Config) Option) ([]Option, error) {
	if caBundle == "" || !strings.HasPrefix(endpoint, "https://") || hasCertificateEnv(signal) {
		return nil, nil
	}
	config, err := trust.NewTLSConfig(caBundle)
	if err != nil {
		return nil, err
	}
	return []Option{withTLSConfig(config)}, nil
}

func hasCertificateEnv(signal string) bool {
	for _, prefix := range []string{"OTEL_EXPORTER_OTLP_", "OTEL_EXPORTER_OTLP_" + signal + "_"} {
		if os.Getenv(prefix+"CERTIFICATE") != "" || os.Getenv(prefix+"CLIENT_CERTIFICATE") != "" {
			return true
		}
	}
	return false
}

// spanExporter applies trust.ExplainError to the export errors that the SDK logs.
type spanExporter struct{ sdktrace.SpanExporter }

func (e spanExporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	return trust.ExplainError(e.SpanExporter.ExportSpans(ctx, spans))
}

// metricExporter applies trust.ExplainError to the export errors that the SDK logs.
type metricExporter struct{ sdkmetric.Exporter }

func (e metricExporter) Export(ctx context.Context, metrics *metricdata.ResourceMetrics) error {
	return trust.ExplainError(e.Exporter.Export(ctx, metrics))
}
