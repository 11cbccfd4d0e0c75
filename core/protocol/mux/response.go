package mux

import (
	"context"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/polyfn/polyfn/core/protocol/frame"
)

// responseWriter is the http.ResponseWriter of a multiplexed request. It supports neither trailers nor
// informational responses, which the shim never sends.
type responseWriter struct {
	conn     *serverConn
	id       uint32
	ctx      context.Context //nolint:containedctx // Write has no context parameter to detect cancellation.
	cancel   context.CancelFunc
	headOnly bool
	deadline time.Time

	header http.Header
	status int
	// started reports whether the head was sent. buffer holds the unsent body bytes.
	started      bool
	buffer       []byte
	writtenBytes int

	// conn.mu guards these fields. creditAdded is created when a Write first blocks.
	credit      int
	creditAdded chan struct{}
}

func (r *responseWriter) Header() http.Header { return r.header }

func (r *responseWriter) WriteHeader(status int) {
	if r.status == 0 && status >= http.StatusOK {
		r.status = status
	}
}

func (r *responseWriter) isBodyAllowed() bool {
	return r.status != http.StatusNoContent && r.status != http.StatusNotModified
}

func (r *responseWriter) Write(p []byte) (int, error) {
	r.WriteHeader(http.StatusOK)
	if !r.isBodyAllowed() {
		return 0, http.ErrBodyNotAllowed
	}
	r.writtenBytes += len(p)
	for rest := p; len(rest) > 0 && !r.headOnly; {
		if len(r.buffer) == frame.BufferBytes {
			if err := r.FlushError(); err != nil {
				return len(p) - len(rest), err
			}
		}
		n := min(len(rest), frame.BufferBytes-len(r.buffer))
		r.buffer, rest = append(r.buffer, rest[:n]...), rest[n:]
	}
	return len(p), nil
}

// SetWriteDeadline limits how long Write blocks on a client that does not read.
func (r *responseWriter) SetWriteDeadline(deadline time.Time) error {
	r.deadline = deadline
	return nil
}

// FlushError sends the buffered data.
func (r *responseWriter) FlushError() error {
	r.WriteHeader(http.StatusOK)
	if !r.started {
		r.started = true
		r.conn.writer.Send(r.id, kindStart, r.encodeHead())
	}
	if len(r.buffer) == 0 {
		return r.ctx.Err()
	}
	if err := r.acquireCredit(len(r.buffer)); err != nil {
		return err
	}
	r.conn.writer.Send(r.id, kindData, r.buffer)
	r.buffer = r.buffer[:0]
	return nil
}

func (r *responseWriter) encodeHead() []byte {
	return appendHead(make([]byte, 0, 256), r.header, strconv.Itoa(r.status))
}

// acquireCredit blocks until the flow control window has capacity for byteCount bytes.
func (r *responseWriter) acquireCredit(byteCount int) error {
	var timeout <-chan time.Time
	for r.ctx.Err() == nil {
		r.conn.mu.Lock()
		hasCredit := r.credit >= byteCount
		if hasCredit {
			r.credit -= byteCount
		} else if r.creditAdded == nil {
			r.creditAdded = make(chan struct{}, 1)
		}
		r.conn.mu.Unlock()
		if hasCredit {
			return nil
		}
		if timeout == nil && !r.deadline.IsZero() {
			timeout = time.After(time.Until(r.deadline))
		}
		select {
		case <-r.creditAdded:
		case <-r.ctx.Done():
		case <-timeout:
			r.cancel() // Part of the body is lost, so the response must not appear complete.
			return os.ErrDeadlineExceeded
		}
	}
	return r.ctx.Err()
}

// finish sends the remaining data after the handler has returned.
func (r *responseWriter) finish() {
	r.WriteHeader(http.StatusOK)
	switch {
	case !r.started:
		if r.header["Content-Length"] == nil && r.isBodyAllowed() && (r.writtenBytes > 0 || !r.headOnly) {
			r.header["Content-Length"] = []string{strconv.Itoa(r.writtenBytes)}
		}
		r.endStream(kindResponse, r.encodeHead(), r.buffer)
	case r.acquireCredit(len(r.buffer)) == nil:
		r.endStream(kindEnd, r.buffer)
	default:
		r.endStream(kindAbort)
	}
}

// endStream removes the stream before it sends the final frame, so that the gateway's next request cannot exceed
// maxStreams.
func (r *responseWriter) endStream(kind frame.Kind, parts ...[]byte) {
	r.conn.mu.Lock()
	if r.conn.streams[r.id] == r {
		delete(r.conn.streams, r.id)
	}
	r.conn.mu.Unlock()
	r.conn.writer.Send(r.id, kind, parts...)
}
