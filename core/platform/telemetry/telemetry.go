// Package telemetry exports traces and metrics over OTLP/HTTP for the shim and the gateway. Export runs in the
// background from a bounded queue, so a slow or unavailable collector causes dropped spans and never delays a
// request. The standard OTEL_* variables apply, including OTEL_TRACES_SAMPLER and OTEL_METRIC_EXPORT_INTERVAL.
package telemetry

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/prometheus/client_golang/prometheus"
	bridge "go.opentelemetry.io/contrib/bridges/prometheus"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

const instrumentationScope = "github.com/polyfn/polyfn"

// Options configure an Exporter. An empty endpoint disables its signal.
type Options struct {
	// Service and Namespace become service.name and service.namespace.
	Service, Namespace string
	// TracesEndpoint and MetricsEndpoint are URLs. An empty path defaults to /v1/traces or /v1/metrics.
	TracesEndpoint, MetricsEndpoint string
	// Metrics gathers the series that are exported to MetricsEndpoint, and that Prometheus also scrapes.
	Metrics prometheus.Gatherer
	// CABundle holds PEM certificates that are trusted in addition to the default roots.
	CABundle string
}

// Exporter sends one service's telemetry.
type Exporter struct {
	tracer    trace.Tracer
	shutdowns []func(context.Context) error
}

// Start starts the exporters. It does not contact the endpoints.
func Start(ctx context.Context, options Options) (*Exporter, error) {
	exporter := &Exporter{}
	if options.TracesEndpoint == "" && options.MetricsEndpoint == "" {
		return exporter, nil
	}
	service, err := resource.New(ctx, resource.WithHost(), resource.WithAttributes(
		attribute.String("service.name", options.Service),
		attribute.String("service.namespace", options.Namespace),
		// Without an instance id, the counters of two replicas would be merged into one series.
		attribute.String("service.instance.id", newSpanID().String()),
	), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("describe the service: %w", err)
	}
	if options.TracesEndpoint != "" {
		if err := exporter.startTraces(ctx, options, service); err != nil {
			return nil, fmt.Errorf("export traces: %w", err)
		}
	}
	if options.MetricsEndpoint != "" {
		if err := exporter.startMetrics(ctx, options, service); err != nil {
			return nil, errors.Join(fmt.Errorf("export metrics: %w", err), exporter.Shutdown(ctx))
		}
	}
	return exporter, nil
}

// Shutdown flushes queued telemetry until ctx is canceled.
func (e *Exporter) Shutdown(ctx context.Context) error {
	var errs []error
	for _, shutdown := range e.shutdowns {
		errs = append(errs, shutdown(ctx))
	}
	return errors.Join(errs...)
}

func (e *Exporter) startTraces(ctx context.Context, options Options, service *resource.Resource) error {
	endpoint, err := withDefaultPath(options.TracesEndpoint, "/v1/traces")
	if err != nil {
		return err
	}
	clientOptions, err := newTLSOptions(endpoint, "TRACES", options.CABundle, otlptracehttp.WithTLSClientConfig)
	if err != nil {
		return err
	}
	client, err := otlptracehttp.New(ctx, append(clientOptions, otlptracehttp.WithEndpointURL(endpoint))...)
	if err != nil {
		return err
	}
	provider := sdktrace.NewTracerProvider(
		sdktrace.WithBatcher(spanExporter{client}), sdktrace.WithResource(service), sdktrace.WithIDGenerator(idGenerator{}))
	e.tracer = provider.Tracer(instrumentationScope)
	e.shutdowns = append(e.shutdowns, provider.Shutdown)
	return nil
}

func (e *Exporter) startMetrics(ctx context.Context, options Options, service *resource.Resource) error {
	endpoint, err := withDefaultPath(options.MetricsEndpoint, "/v1/metrics")
	if err != nil {
		return err
	}
	clientOptions, err := newTLSOptions(endpoint, "METRICS", options.CABundle, otlpmetrichttp.WithTLSClientConfig)
	if err != nil {
		return err
	}
	client, err := otlpmetrichttp.New(ctx, append(clientOptions, otlpmetrichttp.WithEndpointURL(endpoint))...)
	if err != nil {
		return err
	}
	reader := sdkmetric.NewPeriodicReader(metricExporter{client},
		sdkmetric.WithProducer(bridge.NewMetricProducer(bridge.WithGatherer(options.Metrics))))
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader), sdkmetric.WithResource(service))
	e.shutdowns = append(e.shutdowns, provider.Shutdown)
	return nil
}

// withDefaultPath returns endpoint with path if it has none. It rejects an invalid URL, which the OTLP exporters would
// replace with localhost.
func withDefaultPath(endpoint, path string) (string, error) {
	endpointURL, err := url.Parse(endpoint)
	if err != nil || endpointURL.Host == "" || endpointURL.Scheme != "http" && endpointURL.Scheme != "https" {
		return "", errors.New("the endpoint is not an http or https URL")
	}
	if endpointURL.Path == "" || endpointURL.Path == "/" {
		endpointURL.Path = path
	}
	return endpointURL.String(), nil
}
