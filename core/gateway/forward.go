package gateway

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"os"
	"sync"
	"time"

	"github.com/polyfn/polyfn/core/gateway/balance"
	"github.com/polyfn/polyfn/core/gateway/upstream"
)

const (
	// timeoutGrace is added to the route's timeout, so that the shim times out first, cancels the handler and returns
	// its own 504.
	timeoutGrace = time.Second
	// restartTimeout is the maximum queue time for a revision that cannot scale from zero.
	restartTimeout = 10 * time.Second
)

// forwardRequest proxies an admitted request.
func (c *exchange) forwardRequest() *responseError {
	spec := c.route.spec
	c.span = c.gateway.exporters.startSpan(spec.Serverless, c.request, c.route.displayName)
	if c.request.ContentLength > spec.MaxBodyBytes {
		return newBodyTooLargeError(spec.MaxBodyBytes)
	}
	request := c.request
	if request.ContentLength != 0 {
		// The proxy closes the request body, and closing the original c.request.Body would block until it is fully
		// received.
		request, c.upload = new(*c.request), startUpload(c)
		request.Body = c.upload
	}
	c.conn.addActive(+1)
	defer c.conn.addActive(-1)
	proxy := httputil.ReverseProxy{Rewrite: c.rewriteRequest, Transport: c, ErrorHandler: c.handleProxyError, BufferPool: copyBuffers{}, ErrorLog: discardLogger}
	proxy.ServeHTTP(c, request)
	return nil
}

// RoundTrip sends the request to one of its route's targets. An unsent request is retried on the updated route, so a
// request queued for a failed revision is served by its replacement.
func (c *exchange) RoundTrip(request *http.Request) (*http.Response, error) {
	for currentRoute := c.route; currentRoute != nil; currentRoute = currentRoute.next {
		response, err := c.sendViaRoute(currentRoute, request)
		if errors.Is(err, balance.ErrCanceled) {
			c.closeUpstream()
			continue
		}
		if err == nil {
			c.unsentBytes = response.ContentLength
		}
		return response, err
	}
	return nil, newNoRouteError()
}

func (c *exchange) sendViaRoute(r *route, request *http.Request) (*http.Response, error) {
	t := r.pickTarget(c.stage)
	if t != nil {
		c.upstream = t.revision.OpenRequest()
	}
	// isReplaced is checked after OpenRequest, so that a gateway that acknowledges a route generation has counted all
	// requests on older generations.
	switch {
	case r.isReplaced():
		return nil, balance.ErrCanceled
	case t == nil && c.stage != "":
		return nil, newErrorResponse(http.StatusNotFound, "NoStage", "the Function %s has no stage %q that can be called", r.displayName, c.stage)
	case t == nil:
		return nil, newErrorResponse(http.StatusServiceUnavailable, "NotReady", "the Function %s has no revision that is ready; see its status", r.displayName)
	case t.remote != nil:
		return roundTripWithTimeout(r.timeout+timeoutGrace, t.remote, request)
	}
	queueTimeout := r.timeout
	if !t.autoscaled {
		queueTimeout = min(queueTimeout, restartTimeout)
	}
	return c.sendToInstance(request, r.timeout+timeoutGrace, balance.QueueOptions{Deadline: c.startedAt.Add(queueTimeout), Canceled: r.replaced})
}

// sendToInstance retries request on other instances while it fails with upstream.ErrNotSent. A sent request is never
// retried, regardless of its method, because the handler may have run.
func (c *exchange) sendToInstance(request *http.Request, timeout time.Duration, queueOptions balance.QueueOptions) (*http.Response, error) {
	ctx := request.Context()
	for {
		pool, err := c.upstream.Assign(ctx, queueOptions)
		if err != nil {
			return nil, err
		}
		if err := upstream.BufferBody(request); err != nil {
			return nil, err
		}
		response, err := pool.RoundTrip(request, time.Now().Add(timeout))
		if !errors.Is(err, upstream.ErrNotSent) || ctx.Err() != nil {
			return response, err
		}
		c.gateway.options.Log.V(1).Info("Trying another instance", "function", c.route.displayName, "cause", err.Error())
		c.upstream.MarkUnreachable()
		if time.Now().After(queueOptions.Deadline) {
			return nil, &balance.UnavailableError{}
		}
	}
}

func (c *exchange) handleProxyError(_ http.ResponseWriter, _ *http.Request, err error) {
	c.writeError(c.classifyError(err))
}

// classifyError maps a round-trip error to a response. An upload error causes other errors, so it is checked first.
func (c *exchange) classifyError(err error) *responseError {
	if c.upload != nil {
		if rejection := c.upload.failure.Load(); rejection != nil {
			return rejection
		}
	}
	if rejection, ok := errors.AsType[*responseError](err); ok {
		return rejection
	}
	if _, ok := errors.AsType[*balance.LimitError](err); ok {
		return newErrorResponse(http.StatusTooManyRequests, "TooManyHeld", "%v", err).withHeader("Retry-After", "1")
	}
	if _, ok := errors.AsType[*balance.UnavailableError](err); ok {
		return newErrorResponse(http.StatusServiceUnavailable, "Unavailable", "the Function %s is not running: %v", c.route.displayName, err)
	}
	switch {
	case errors.Is(c.request.Context().Err(), context.Canceled):
		return newErrorResponse(statusClientClosedRequest, "CallerLeft", "the caller closed its connection")
	case errors.Is(err, os.ErrDeadlineExceeded):
		return newErrorResponse(http.StatusGatewayTimeout, "Timeout", "the Function %s did not respond within its timeout of %s", c.route.displayName, c.route.timeout)
	}
	// err contains cluster-internal addresses, so it is only logged.
	c.gateway.options.Log.Info("Upstream request failed", "function", c.route.displayName, "cause", err.Error())
	return newErrorResponse(http.StatusBadGateway, "BrokenCall", "the Function %s returned no valid response; the request may have reached it, and was not retried", c.route.displayName)
}

// discardLogger suppresses ReverseProxy's log line for each stream that a client aborts.
var discardLogger = log.New(io.Discard, "", 0)

const copyBufferSize = 32 << 10

var copyBufferPool = sync.Pool{New: func() any { return new([copyBufferSize]byte) }}

type copyBuffers struct{}

func (copyBuffers) Get() []byte { return copyBufferPool.Get().(*[copyBufferSize]byte)[:] } //nolint:forcetypeassert // See New.

func (copyBuffers) Put(buffer []byte) { copyBufferPool.Put((*[copyBufferSize]byte)(buffer)) }
