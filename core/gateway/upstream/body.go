package upstream

import (
	"io"
	"net/http"
)

// maxBufferedBytes fits in any socket's send buffer, so the write does not depend on the server reading.
const maxBufferedBytes = 8 << 10

// BufferBody reads a body of known length, at most maxBufferedBytes, into memory, so that request is written
// synchronously.
func BufferBody(request *http.Request) error {
	if !hasStreamingBody(request) || request.ContentLength < 0 || request.ContentLength > maxBufferedBytes {
		return nil
	}
	content := make([]byte, request.ContentLength)
	if _, err := io.ReadFull(request.Body, content); err != nil {
		return err
	}
	request.Body = &bufferedBody{ReadCloser: request.Body, content: content}
	return nil
}

// bufferedBody is a body in memory. The embedded reader is already consumed.
type bufferedBody struct {
	io.ReadCloser

	content []byte
}

func hasStreamingBody(request *http.Request) bool {
	_, inMemory := request.Body.(*bufferedBody)
	return request.Body != nil && !inMemory
}

// requestBody closes the connection on a read error, so that the server neither waits for the remainder nor treats a
// truncated body as complete.
type requestBody struct {
	io.ReadCloser

	conn *connection
}

func (b *requestBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && err != io.EOF {
		b.conn.close()
	}
	return n, err
}

// responseBody returns the connection to the pool, or closes it, when the body ends.
type responseBody struct {
	source          io.Reader
	conn            *connection
	stopCancelWatch func() bool
	keepAlive       bool
	// err is returned by Read after the connection has been released.
	err error
}

func (b *responseBody) Read(p []byte) (int, error) {
	if b.err != nil {
		return 0, b.err
	}
	n, err := b.source.Read(p)
	if err != nil {
		b.err = err
		b.releaseConn(err == io.EOF)
	}
	return n, err
}

func (b *responseBody) Close() error {
	if b.err == nil {
		b.err = http.ErrBodyReadAfterClose
		b.releaseConn(false)
	}
	return nil
}

func (b *responseBody) releaseConn(isComplete bool) {
	if b.stopCancelWatch() && isComplete && b.keepAlive && b.conn.requestSent.Load() && b.conn.reader.Buffered() == 0 {
		b.conn.pool.put(b.conn)
	} else {
		b.conn.close()
	}
}

// upgradedConn is a connection that has switched protocols.
type upgradedConn struct{ conn *connection }

func (s upgradedConn) Read(p []byte) (int, error)  { return s.conn.reader.Read(p) }
func (s upgradedConn) Write(p []byte) (int, error) { return s.conn.socket.Write(p) }
func (s upgradedConn) CloseWrite() error           { return s.conn.socket.CloseWrite() }
func (s upgradedConn) Close() error                { return s.conn.socket.Close() }
