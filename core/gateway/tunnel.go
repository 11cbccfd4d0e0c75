package gateway

import (
	"net"
	"net/http"
	"strings"
	"sync"

	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
)

// tunnelListener is the net.Listener of connections that have switched to routing.TunnelProtocol.
type tunnelListener struct {
	openedConns chan net.Conn
	closed      chan struct{}
	once        sync.Once
}

func newTunnelListener() *tunnelListener {
	return &tunnelListener{openedConns: make(chan net.Conn), closed: make(chan struct{})}
}

func isTunnelRequest(request *http.Request) bool {
	return strings.EqualFold(request.Header.Get("Upgrade"), routing.TunnelProtocol)
}

func (t *tunnelListener) openTunnel(c *exchange) *responseError {
	conn, readWriter, err := c.Hijack()
	if err != nil {
		return newErrorResponse(http.StatusBadRequest, "BadRequest", "this connection cannot become a tunnel")
	}
	_, _ = readWriter.WriteString("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: " + routing.TunnelProtocol + "\r\n\r\n")
	// Bytes that the client sent before the 101 response would be lost with the buffer.
	if readWriter.Reader.Buffered() == 0 && readWriter.Flush() == nil {
		select {
		case t.openedConns <- conn:
			return nil
		case <-t.closed:
		}
	}
	_ = conn.Close()
	return nil
}

func (t *tunnelListener) Accept() (net.Conn, error) {
	select {
	case conn := <-t.openedConns:
		return conn, nil
	case <-t.closed:
		return nil, net.ErrClosed
	}
}

func (t *tunnelListener) Close() error {
	t.once.Do(func() { close(t.closed) })
	return nil
}

func (*tunnelListener) Addr() net.Addr { return &net.TCPAddr{} }
