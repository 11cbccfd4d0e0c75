package gateway

import (
	"container/list"
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// connectionTracker limits the number of client connections. At the limit, a new connection evicts the one that has
// been idle longest, so idle or slow clients cannot block others.
type connectionTracker struct {
	limit        int
	writeTimeout time.Duration
	// headerMemory is the number of bytes of headerBudget in use.
	headerBudget int64
	headerMemory atomic.Int64

	mu        sync.Mutex
	openCount int
	// idleConns lists the connections blocked on client I/O, oldest first.
	idleConns list.List
}

// callerConn is a client connection that counts towards connectionTracker.limit.
type callerConn struct {
	net.Conn

	tracker *connectionTracker
	header  headerAccount
	// These fields are guarded by tracker.mu. While activeCount <= 0, element is the entry in tracker.idleConns.
	activeCount int
	element     *list.Element
	closed      bool
}

// admitConn tracks socket. It returns nil if the limit is reached and no other connection is idle.
func (tracker *connectionTracker) admitConn(socket net.Conn) *callerConn {
	conn := &callerConn{Conn: socket, tracker: tracker}
	tracker.mu.Lock()
	tracker.openCount++
	conn.element = tracker.idleConns.PushBack(conn)
	var evictedConn *callerConn
	if tracker.openCount > tracker.limit {
		evictedConn, _ = tracker.idleConns.Front().Value.(*callerConn)
	}
	tracker.mu.Unlock()
	if evictedConn != nil {
		_ = evictedConn.Close()
	}
	if evictedConn == conn {
		return nil
	}
	return conn
}

func (tracker *connectionTracker) connectionCount() int {
	tracker.mu.Lock()
	defer tracker.mu.Unlock()
	return tracker.openCount
}

// addActive adds delta to activeCount: +1 when the gateway starts processing a request, and -1 when it finishes or
// blocks on client I/O.
func (c *callerConn) addActive(delta int) {
	c.tracker.mu.Lock()
	defer c.tracker.mu.Unlock()
	c.activeCount += delta
	c.updateIdleListLocked()
}

func (c *callerConn) updateIdleListLocked() {
	switch idle := c.activeCount <= 0 && !c.closed; {
	case idle && c.element == nil:
		c.element = c.tracker.idleConns.PushBack(c)
	case !idle && c.element != nil:
		c.tracker.idleConns.Remove(c.element)
		c.element = nil
	}
}

// Write applies writeTimeout to each write, not to the whole response.
func (c *callerConn) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(c.tracker.writeTimeout)); err != nil {
		return 0, err
	}
	c.addActive(-1)
	defer c.addActive(+1)
	return c.Conn.Write(p)
}

// CloseWrite lets http.Server and ReverseProxy half-close the connection.
func (c *callerConn) CloseWrite() error {
	if socket, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return socket.CloseWrite()
	}
	return errors.ErrUnsupported
}

func (c *callerConn) Close() error {
	c.tracker.mu.Lock()
	if !c.closed {
		c.closed = true
		c.tracker.openCount--
		c.updateIdleListLocked()
	}
	c.tracker.mu.Unlock()
	c.endRequest()
	return c.Conn.Close()
}

type connKey struct{}

func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

func getConn(request *http.Request) *callerConn {
	conn, _ := request.Context().Value(connKey{}).(*callerConn)
	return conn
}
