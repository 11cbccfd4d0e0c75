package shim

import (
	"bytes"
	"errors"
	"net/http"
)

// maxBufferedBytes is the response size limit of OCI Functions. It is well above a broker's event size limit.
const maxBufferedBytes = 6 * mebibyte

var errResponseTooLarge = errors.New("the response is larger than the limit of 6 MB")

// bufferedResponse is an http.ResponseWriter that buffers the response, for clients that do not support
// streaming.
type bufferedResponse struct {
	header     http.Header
	status     int
	body       bytes.Buffer
	overflowed bool
	// truncate discards data beyond maxBufferedBytes. If false, Write fails and the handler's stream stops.
	truncate bool
}

func newBufferedResponse(status int) *bufferedResponse {
	return &bufferedResponse{header: http.Header{}, status: status}
}

func newErrorResponse(status int, message string) *bufferedResponse {
	errorResponse := newBufferedResponse(status)
	(&response{writer: errorResponse}).writeError(status, message)
	return errorResponse
}

func (r *bufferedResponse) Header() http.Header    { return r.header }
func (r *bufferedResponse) WriteHeader(status int) { r.status = status }
func (r *bufferedResponse) Flush()                 {}

func (r *bufferedResponse) Write(chunk []byte) (int, error) {
	r.overflowed = r.overflowed || r.body.Len()+len(chunk) > maxBufferedBytes
	switch {
	case !r.overflowed:
		return r.body.Write(chunk)
	case r.truncate:
		return len(chunk), nil
	default:
		return 0, errResponseTooLarge
	}
}
