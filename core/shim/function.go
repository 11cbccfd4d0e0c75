package shim

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/polyfn/polyfn/core/platform/telemetry"
	"github.com/polyfn/polyfn/core/protocol/shimenv"
	"github.com/polyfn/polyfn/core/shim/event"
	"github.com/polyfn/polyfn/core/shim/worker"
)

const (
	// statusClientClosedRequest is nginx's status for a request whose client has disconnected.
	statusClientClosedRequest = 499
	// flushTimeout is the timeout for exporting telemetry at shutdown, and for writing the rest of a response.
	flushTimeout = 3 * time.Second
)

// function serves requests with a loaded handler.
type function struct {
	log        *slog.Logger
	pool       *worker.Pool
	metrics    *metrics
	bodyReader *bodyReader
	// inFlight counts the running invocations.
	inFlight atomic.Int64
	*services
}

// invocationResult describes how an invocation ended.
type invocationResult struct {
	status int
	// failed means that the handler failed, so status was set by the shim.
	failed bool
	// aborted means that the response was started but not completed.
	aborted bool
}

func (s *shim) loadFunction(cfg config) (*function, error) {
	startTime := time.Now()
	exporter, err := telemetry.Start(s.stopCtx, telemetry.Options{
		Service: cfg.function.Name, Namespace: cfg.function.Namespace, Metrics: s.metrics.registry,
		TracesEndpoint: cfg.env[shimenv.EnvTracesEndpoint], MetricsEndpoint: cfg.env[shimenv.EnvMetricsEndpoint],
		CABundle: cfg.env[shimenv.EnvCACertificates],
	})
	if err != nil {
		return nil, err
	}
	sidecar, err := newSidecar(cfg.env)
	if err != nil {
		return nil, err
	}
	f := &function{
		log: s.log, pool: s.pool, metrics: s.metrics, bodyReader: newBodyReader(cfg.function),
		services: &services{
			log: s.log, exporter: exporter, restarts: s.metrics.restarts, publisherURL: cfg.env[shimenv.EnvPublisherProxy],
			sidecar: sidecar, timeout: cfg.timeout, maxBodyBytes: cfg.function.MaxBodyBytes,
			publisherTransport: newPublisherTransport(cfg.env[shimenv.EnvCACertificates]),
		},
	}
	err = s.pool.Load(s.stopCtx, worker.App{
		Dir: cfg.appDir, Env: cfg.buildHandlerEnv(), Function: cfg.function, Workers: cfg.workerCount, Services: f.services,
	})
	if err != nil {
		return nil, err
	}
	if err := sidecar.waitUntilReady(s.stopCtx); err != nil {
		return nil, err
	}
	s.metrics.loadSeconds.Set(time.Since(startTime).Seconds())
	return f, nil
}

// shutDown calls shutdownFuncs, which wait for in-flight requests, then flushes pending events and telemetry.
func (f *function) shutDown(shutdownFuncs ...func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.Background(), f.timeout+flushTimeout)
	defer cancel()
	for _, shutDownServer := range shutdownFuncs {
		_ = shutDownServer(ctx)
	}
	f.pool.Close()
	f.requests.Wait()

	ctx, cancel = context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	if err := f.exporter.Shutdown(ctx); err != nil {
		f.log.Warn("The last telemetry was not exported", "cause", err)
	}
}

func (f *function) serveRequest(w http.ResponseWriter, r *http.Request, timeout time.Duration) invocationResult {
	switch {
	case f.sidecar.isEventDelivery(r):
		return f.deliverEvent(w, r, timeout, acknowledgeToDapr)
	case isBrokerDelivery(r.Header):
		return f.deliverEvent(w, r, timeout, acknowledgeToBroker)
	default:
		return f.invokeHandler(w, w, r, timeout)
	}
}

// invokeHandler calls the handler with a request received on conn, and writes its response to w.
func (f *function) invokeHandler(conn, w http.ResponseWriter, r *http.Request, timeout time.Duration) invocationResult {
	f.inFlight.Add(1)
	defer f.inFlight.Add(-1)
	startTime := time.Now()
	series := f.metrics.recordStart(r.Method)
	span := f.exporter.StartRequest(r, series.method)

	response := response{writer: w, deadline: startTime.Add(timeout), headOnly: r.Method == http.MethodHead}
	err := f.dispatchRequest(conn, &response, r)
	result := invocationResult{status: response.status}
	if err != nil {
		var message string
		result, message = f.classifyError(r, err, timeout)
		if result.aborted = response.status != 0; !result.aborted {
			response.writeError(result.status, message)
		}
	}

	span.End(result.status)
	f.metrics.recordEnd(series, result.status, time.Since(startTime))
	return result
}

func (f *function) dispatchRequest(conn http.ResponseWriter, response *response, r *http.Request) error {
	body, reservedBytes, err := f.bodyReader.read(conn, r, response.deadline)
	defer f.bodyReader.release(reservedBytes)
	if err != nil {
		return err
	}
	content, err := event.Decode(r.Header, body, f.bodyReader.limitBytes)
	if err != nil {
		return err
	}
	invocation, err := f.pool.Start(r.Context(), response.deadline, &worker.Request{HTTP: r, Body: body, Content: content})
	if err != nil {
		return err
	}
	return response.copyFrom(r.Context(), invocation)
}

// classifyError returns the result and the client-visible message for err, and logs internal details.
func (f *function) classifyError(r *http.Request, err error, timeout time.Duration) (invocationResult, string) {
	if requestErr, ok := errors.AsType[*event.Error](err); ok {
		return invocationResult{status: requestErr.Status}, requestErr.Message
	}
	switch {
	case errors.Is(err, worker.ErrTimeout):
		f.log.Warn("An invocation timed out", "method", r.Method, "path", r.URL.Path, "timeout", timeout)
		return invocationResult{status: http.StatusGatewayTimeout, failed: true},
			fmt.Sprintf("the function did not respond within its timeout of %gs", timeout.Round(time.Millisecond).Seconds())
	case errors.Is(err, errClientDisconnected), errors.Is(err, context.Canceled):
		return invocationResult{status: statusClientClosedRequest}, errClientDisconnected.Error()
	case !errors.Is(err, worker.ErrHandler):
		f.log.Error("An invocation failed", "method", r.Method, "path", r.URL.Path, "cause", err)
	}
	return invocationResult{status: http.StatusInternalServerError, failed: true}, "Internal server error"
}
