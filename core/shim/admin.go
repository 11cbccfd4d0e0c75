package shim

import (
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/polyfn/polyfn/core/protocol/shimenv"
)

// newAdminHandler serves probes and metrics. It does not depend on a worker, so a busy handler cannot fail a probe.
func newAdminHandler(stopCtx context.Context, readySignal <-chan struct{}, metrics *metrics) http.Handler {
	mux := http.NewServeMux()
	mux.Handle(shimenv.MetricsPath, promhttp.HandlerFor(metrics.registry, promhttp.HandlerOpts{DisableCompression: true}))
	mux.HandleFunc(shimenv.HealthPath, func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc(shimenv.ReadyPath, func(w http.ResponseWriter, r *http.Request) {
		// Responding as soon as the handler is loaded avoids waiting for the next probe period.
		select {
		case <-readySignal:
			if stopCtx.Err() == nil {
				return
			}
		case <-stopCtx.Done():
		case <-r.Context().Done():
		}
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	return mux
}
