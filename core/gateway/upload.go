package gateway

import (
	"errors"
	"io"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// uploadLinger is the read timeout for the remainder of an unread body. Closing a socket with unread bytes resets it,
// which can discard the response in transit.
const uploadLinger = time.Second

// upload is a request's body. Another goroutine may still be reading it when the response is complete.
type upload struct {
	conn *callerConn
	// complete indicates that the body was read to EOF. failure is set if reading it failed.
	complete atomic.Bool
	failure  atomic.Pointer[responseError]

	mu   sync.Mutex // Locked for the duration of a Read.
	body io.Reader  // Set to nil by stop.
}

func startUpload(c *exchange) *upload {
	// EnableFullDuplex and SetReadDeadline are supported on every HTTP/1 connection. The deadline allows route.timeout
	// for queueing and route.timeout for execution.
	controller := http.NewResponseController(c.ResponseWriter)
	_ = controller.EnableFullDuplex()
	_ = controller.SetReadDeadline(c.startedAt.Add(2*c.route.timeout + timeoutGrace))
	return &upload{conn: c.conn, body: http.MaxBytesReader(nil, c.request.Body, c.route.spec.MaxBodyBytes)}
}

func (u *upload) Read(p []byte) (int, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.body == nil {
		return 0, http.ErrBodyReadAfterClose
	}
	u.conn.addActive(-1)
	n, err := u.body.Read(p)
	u.conn.addActive(+1)

	if err == io.EOF {
		u.complete.Store(true)
	} else if maxBytesErr, ok := errors.AsType[*http.MaxBytesError](err); ok {
		u.failure.Store(newBodyTooLargeError(maxBytesErr.Limit))
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		u.failure.Store(newErrorResponse(http.StatusRequestTimeout, "SlowBody", "the request body did not arrive within the Function's timeout"))
	} else if err != nil {
		u.failure.Store(newErrorResponse(http.StatusBadRequest, "BadRequest", "the request body is truncated or malformed"))
	}
	return n, err
}

// Close is a no-op, because http.Server closes the body when the handler returns.
func (*upload) Close() error { return nil }

// stop prevents further reads, which must not outlive the HTTP handler.
func (u *upload) stop(c *exchange) {
	if !u.complete.Load() && c.status != http.StatusSwitchingProtocols {
		controller := http.NewResponseController(c.ResponseWriter)
		_ = controller.SetReadDeadline(time.Now().Add(uploadLinger))
		if c.status != 0 {
			_ = controller.Flush()
		}
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.body = nil
}
