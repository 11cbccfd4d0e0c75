package gateway

import (
	"fmt"
	"io"
	"net/http"
	"strconv"

	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
)

// statusClientClosedRequest is nginx's status for a client that disconnected, which dashboards recognize.
const statusClientClosedRequest = 499

// responseError is a response that the gateway generates instead of the handler.
type responseError struct {
	status int
	// reason is the machine-readable value of the error header and the metric label.
	reason  string
	message string
	// headerName and headerValue are the header that status requires, if any.
	headerName, headerValue string
}

func newErrorResponse(status int, reason, format string, args ...any) *responseError {
	return &responseError{status: status, reason: reason, message: fmt.Sprintf(format, args...)}
}

func (r *responseError) withHeader(name, value string) *responseError {
	r.headerName, r.headerValue = name, value
	return r
}

func (r *responseError) Error() string { return r.message }

func (r *responseError) write(w http.ResponseWriter) {
	header := w.Header()
	if r.headerValue != "" {
		header.Set(r.headerName, r.headerValue)
	}
	header.Set(routing.HeaderError, r.reason)
	header.Set("Content-Type", "text/plain; charset=utf-8")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	header.Set("Content-Length", strconv.Itoa(len(r.message)+1))
	w.WriteHeader(r.status)
	_, _ = io.WriteString(w, r.message+"\n") // A write error means that the client disconnected.
}

func newNoRouteError() *responseError {
	return newErrorResponse(http.StatusNotFound, "NoRoute", "no Function is at this address")
}

func newBodyTooLargeError(limit int64) *responseError {
	return newErrorResponse(http.StatusRequestEntityTooLarge, "BodyTooLarge", "the request body is over the limit of %d bytes", limit)
}
