package shim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/polyfn/polyfn/core/protocol/shimenv"
)

// The Fn contract, which OCI Functions uses, wraps each request in a POST over a Unix socket.
// It does not stream, so responses are buffered.

// fnDeadlineMargin is subtracted from Fn-Deadline, so that the shim responds before the platform times out.
const fnDeadlineMargin = 100 * time.Millisecond

// serveFn listens before the handler is loaded and keeps running if loading fails, because the platform's
// startup timeout is a few seconds and it does not report why a container exited.
func (s *shim) serveFn(cfg config) error {
	listener, err := listenFn(s.stopCtx, cfg.env[shimenv.EnvFnListener])
	if err != nil {
		return err
	}
	handler := &fnHandler{loaded: make(chan struct{})}
	server := s.startHTTPServer(listener, handler)
	defer server.Close()

	handler.function, handler.loadErr = s.loadFunction(cfg)
	close(handler.loaded)
	if handler.loadErr != nil {
		s.log.Error("The handler did not load", "cause", handler.loadErr)
		<-s.stopCtx.Done()
		return nil
	}
	defer handler.function.shutDown(server.Shutdown)
	select {
	case err := <-s.pool.Failed():
		return err
	case <-s.stopCtx.Done():
		return nil
	}
}

// listenFn creates the socket under a different name, sets its mode and then symlinks the path in address to it,
// because the platform connects, as another user, as soon as the path exists.
func listenFn(ctx context.Context, address string) (net.Listener, error) {
	path, ok := strings.CutPrefix(address, "unix:")
	if !ok {
		return nil, fmt.Errorf("%s is %q, but must start with unix", shimenv.EnvFnListener, address)
	}
	path = filepath.Clean(path)
	socketPath := filepath.Join(filepath.Dir(path), "_"+filepath.Base(path))
	_, _ = os.Remove(path), os.Remove(socketPath) // Remove stale files from a previous process.

	listener, err := new(net.ListenConfig).Listen(ctx, "unix", socketPath)
	if err != nil {
		return nil, fmt.Errorf("listen on %s as user %d: %w", path, os.Getuid(), err)
	}
	//nolint:gosec // The Fn contract requires mode 0666.
	if err := errors.Join(os.Chmod(socketPath, 0o666), os.Symlink(filepath.Base(socketPath), path)); err != nil {
		_ = listener.Close()
		return nil, fmt.Errorf("publish the socket %s: %w", path, err)
	}
	return listener, nil
}

// fnHandler responds only with 200, 502 or 504. The platform kills the container on any other status.
type fnHandler struct {
	loaded   chan struct{}
	function *function
	loadErr  error
}

func (h *fnHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	select {
	case <-h.loaded:
	case <-r.Context().Done():
		return
	}
	response := newBufferedResponse(0)
	status := http.StatusOK
	switch isProbe := r.Header[shimenv.FnProbeHeader] != nil; {
	case isProbe && h.loadErr == nil:
		response.status = http.StatusNoContent
	case isProbe:
		response = newErrorResponse(http.StatusInternalServerError, h.loadErr.Error())
	case h.loadErr != nil:
		status, response = http.StatusBadGateway, newErrorResponse(http.StatusBadGateway, "the handler did not load")
	default:
		status, response = h.invokeFunction(r)
	}

	for name, values := range response.header {
		if name != "Content-Type" && name != "Content-Length" {
			w.Header()[shimenv.FnHeaderPrefix+name] = values
		}
	}
	w.Header()["Content-Type"] = response.header["Content-Type"]
	w.Header().Set("Content-Length", strconv.Itoa(response.body.Len()))
	w.Header().Set(shimenv.FnStatusHeader, strconv.Itoa(response.status))
	w.WriteHeader(status)
	_, _ = response.body.WriteTo(w)
}

func (h *fnHandler) invokeFunction(r *http.Request) (int, *bufferedResponse) {
	request, err := unwrapFnRequest(r)
	if err != nil {
		return http.StatusOK, newErrorResponse(http.StatusBadRequest, err.Error())
	}
	timeout := h.function.timeout
	if deadline, err := time.Parse(time.RFC3339, r.Header.Get("Fn-Deadline")); err == nil {
		timeout = min(timeout, max(time.Until(deadline)-fnDeadlineMargin, 0))
	}
	response := newBufferedResponse(0)
	result := h.function.serveRequest(response, request, timeout)
	switch {
	case response.overflowed:
		result.failed = true
		response = newErrorResponse(http.StatusBadGateway, errResponseTooLarge.Error())
	case result.aborted:
		response = newErrorResponse(result.status, "the response was aborted")
	}

	// A gateway forwards the status in FnStatusHeader. The client of a direct invocation receives only the HTTP status.
	switch {
	case !result.failed || isHTTPIntent(r):
		return http.StatusOK, response
	case result.status == http.StatusGatewayTimeout:
		return http.StatusGatewayTimeout, response
	default:
		return http.StatusBadGateway, response
	}
}

func isHTTPIntent(r *http.Request) bool {
	return strings.EqualFold(r.Header.Get(shimenv.FnIntentHeader), shimenv.FnIntentHTTP)
}

// unwrapFnRequest returns the client's original request.
func unwrapFnRequest(r *http.Request) (*http.Request, error) {
	request := r.WithContext(r.Context())
	request.URL = &url.URL{Path: "/"}
	if !isHTTPIntent(r) {
		return request, nil
	}
	target, err := url.ParseRequestURI(cmp.Or(r.Header.Get(shimenv.FnURLHeader), "/"))
	if err != nil {
		return nil, errors.New("the request's URL is not valid")
	}
	request.Method = cmp.Or(r.Header.Get(shimenv.FnMethodHeader), http.MethodPost)
	request.URL = &url.URL{Path: cmp.Or(target.Path, "/"), RawPath: target.RawPath, RawQuery: target.RawQuery}
	request.Header = http.Header{}
	// The SDK defaults a missing Content-Type to application/octet-stream.
	if outerType := r.Header.Get("Content-Type"); outerType != "" && outerType != "application/octet-stream" {
		request.Header.Set("Content-Type", outerType)
	}
	for name, values := range r.Header {
		if originalName, wrapped := strings.CutPrefix(name, shimenv.FnHeaderPrefix); wrapped {
			request.Header[originalName] = values
		}
	}
	if id := r.Header.Get("Fn-Call-Id"); id != "" {
		request.Header.Set("Fn-Call-Id", id)
	}
	request.Host = cmp.Or(request.Header.Get("Host"), target.Host, r.Host)
	request.Header.Del("Host")
	return request, nil
}
