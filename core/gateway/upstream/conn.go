package upstream

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/polyfn/polyfn/core/protocol/mux"
)

// maxHeaderBytes bounds a response's header, including any preceding 1xx responses.
const maxHeaderBytes = 256 << 10

var errHeaderTooLarge = errors.New("the response header is larger than 256 KiB")

// connection is one connection of a Pool.
type connection struct {
	pool    *Pool
	socket  *net.TCPConn
	rawConn syscall.RawConn
	// limitedReader wraps socket for reader, and enforces its limit only while a header is read.
	limitedReader io.LimitedReader
	reader        *bufio.Reader
	writer        *bufio.Writer
	idleSince     time.Time
	advertisesMux bool
	// requestSent indicates that the current request has been completely written.
	requestSent atomic.Bool
}

func newConn(pool *Pool, socket *net.TCPConn) (*connection, error) {
	rawConn, err := socket.SyscallConn()
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	conn := &connection{pool: pool, socket: socket, rawConn: rawConn, limitedReader: io.LimitedReader{R: socket}, writer: bufio.NewWriter(socket)}
	conn.reader = bufio.NewReader(&conn.limitedReader)
	return conn, nil
}

func (c *connection) close() { _ = c.socket.Close() }

// isReusable reports whether an idle connection is open and has no unsolicited bytes, which the next request would
// read as its response.
func (c *connection) isReusable() bool {
	var readErr error
	err := c.rawConn.Control(func(fd uintptr) {
		var buffer [1]byte
		_, readErr = syscall.Read(int(fd), buffer[:])
	})
	return err == nil && errors.Is(readErr, syscall.EAGAIN)
}

// roundTrip sends one request. The connection returns to the pool when the response's body is read to EOF, and is
// closed if the body is closed earlier or the request's context is canceled.
func (c *connection) roundTrip(request *http.Request, deadline time.Time) (*http.Response, error) {
	stopCancelWatch := context.AfterFunc(request.Context(), c.close)
	response, err := c.sendAndReceive(request, deadline)
	if err != nil {
		stopCancelWatch()
		c.close()
		return nil, err
	}
	if response.StatusCode == http.StatusSwitchingProtocols {
		response.Body = upgradedConn{c}
		return response, nil
	}
	c.advertisesMux = mux.IsAdvertised(response)
	body := &responseBody{source: response.Body, conn: c, stopCancelWatch: stopCancelWatch, keepAlive: !response.Close}
	if response.Body == http.NoBody {
		body.releaseConn(true)
	} else {
		response.Body = body
	}
	return response, nil
}

func (c *connection) sendAndReceive(request *http.Request, deadline time.Time) (*http.Response, error) {
	if err := c.socket.SetDeadline(deadline); err != nil {
		return nil, err
	}
	c.requestSent.Store(false)
	if hasStreamingBody(request) {
		// The server may respond before it has read the body, so sending and receiving run concurrently.
		streamingRequest := *request
		streamingRequest.Body = &requestBody{ReadCloser: request.Body, conn: c}
		go c.sendRequest(&streamingRequest) //nolint:errcheck // The reader sees the broken connection, or an early response.
	} else if err := c.sendRequest(request); err != nil {
		return nil, err
	}
	response, err := c.receiveResponse(request)
	if err != nil {
		return nil, err
	}
	return response, c.socket.SetDeadline(time.Time{})
}

func (c *connection) sendRequest(request *http.Request) error {
	if body, ok := request.Body.(*bufferedBody); ok {
		clone := *request
		clone.Body, request = io.NopCloser(bytes.NewReader(body.content)), &clone // Request.Write treats this type as in-memory.
	}
	err := request.Write(c.writer)
	if err == nil {
		err = c.writer.Flush()
	}
	c.requestSent.Store(err == nil)
	return err
}

// receiveResponse reads the final response's header, and reports 1xx responses to the ClientTrace of request.
func (c *connection) receiveResponse(request *http.Request) (*http.Response, error) {
	c.limitedReader.N = maxHeaderBytes
	for {
		response, err := http.ReadResponse(c.reader, request)
		switch {
		case err != nil && c.limitedReader.N <= 0:
			return nil, errHeaderTooLarge
		case err != nil:
			return nil, err
		case response.StatusCode < http.StatusContinue:
			return nil, errors.New("the response's status is below 100")
		case response.StatusCode >= http.StatusOK || response.StatusCode == http.StatusSwitchingProtocols:
			c.limitedReader.N = math.MaxInt64
			return response, nil
		case response.StatusCode == http.StatusContinue:
			continue // 100 Continue is hop-by-hop.
		}
		if trace := httptrace.ContextClientTrace(request.Context()); trace != nil && trace.Got1xxResponse != nil {
			if err := trace.Got1xxResponse(response.StatusCode, textproto.MIMEHeader(response.Header)); err != nil {
				return nil, err
			}
		}
	}
}
