package gateway

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/core/platform/telemetry"
)

// flushTimeout bounds the final export when an exporter shuts down.
const flushTimeout = 3 * time.Second

type telemetryEndpoints struct{ traces, metrics string }

type exporter struct {
	*telemetry.Exporter

	endpoints telemetryEndpoints
	caBundle  string
}

// exporterSet sends a Function's spans to the endpoint of its Serverless, which also receives its shim's spans.
type exporterSet struct {
	metrics prometheus.Gatherer
	log     logr.Logger

	mu           sync.RWMutex
	byServerless map[string]exporter
}

func (e *exporterSet) startSpan(serverless string, request *http.Request, name string) telemetry.RequestSpan {
	e.mu.RLock()
	activeExporter, enabled := e.byServerless[serverless]
	e.mu.RUnlock()
	if !enabled {
		return telemetry.RequestSpan{}
	}
	return activeExporter.StartRequest(request, name)
}

func (e *exporterSet) configureExporter(serverless string, desiredEndpoints telemetryEndpoints, caBundle string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	oldExporter, hasExporter := e.byServerless[serverless]
	if oldExporter.endpoints == desiredEndpoints && oldExporter.caBundle == caBundle {
		return
	}
	if hasExporter {
		delete(e.byServerless, serverless)
		go e.flushExporter(oldExporter)
	}
	if desiredEndpoints == (telemetryEndpoints{}) {
		return
	}
	newExporter, err := telemetry.Start(context.Background(), telemetry.Options{
		Service: meta.GatewayName, TracesEndpoint: desiredEndpoints.traces, MetricsEndpoint: desiredEndpoints.metrics, Metrics: e.metrics, CABundle: caBundle,
	})
	if err != nil {
		e.log.Error(err, "Cannot export telemetry", "serverless", serverless)
		return
	}
	e.byServerless[serverless] = exporter{Exporter: newExporter, endpoints: desiredEndpoints, caBundle: caBundle}
}

func (e *exporterSet) close() {
	var flushGroup sync.WaitGroup
	e.mu.Lock()
	for _, activeExporter := range e.byServerless {
		flushGroup.Go(func() { e.flushExporter(activeExporter) })
	}
	clear(e.byServerless)
	e.mu.Unlock()
	flushGroup.Wait()
}

func (e *exporterSet) flushExporter(oldExporter exporter) {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	if err := oldExporter.Shutdown(ctx); err != nil {
		e.log.V(1).Info("Cannot flush telemetry", "cause", err.Error())
	}
}
