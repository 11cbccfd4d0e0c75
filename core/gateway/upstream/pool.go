// Package upstream is the gateway's client for one instance of a Function. It uses HTTP/1.1, which net/http
// serializes and parses, and sends small requests over a multiplexed connection if the instance advertises one.
// Unlike http.Transport, it runs a request on the calling goroutine, never retries it, and reports when it was not
// sent at all.
package upstream

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/polyfn/polyfn/core/protocol/mux"
)

const (
	// idleTimeout is shorter than any server's keep-alive timeout, so that a request never races with the server closing
	// the connection. The cost is one handshake per request for a rarely invoked Function.
	idleTimeout = 750 * time.Millisecond
	// dialTimeout allows for one SYN retransmission.
	dialTimeout = 1500 * time.Millisecond
)

// ErrNotSent indicates that no byte of a request was sent, so it may be retried on another instance.
var ErrNotSent = errors.New("the instance does not accept connections")

// Pool keeps the idle connections to one address. It has no Close method, because they expire after idleTimeout.
type Pool struct {
	address   string
	muxClient atomic.Pointer[mux.Client]
	upgrading atomic.Bool

	mu               sync.Mutex
	idleConns        []*connection // Oldest first.
	cleanupScheduled bool
}

// NewPool returns an empty pool for a host:port.
func NewPool(address string) *Pool { return &Pool{address: address} }

// RoundTrip sends request and returns its response, whose header must arrive by deadline. The body of a 101 response is
// an io.ReadWriteCloser. A body that is not in memory is read on another goroutine, possibly after RoundTrip has
// returned.
func (p *Pool) RoundTrip(request *http.Request, deadline time.Time) (*http.Response, error) {
	for {
		if response, err := p.sendMultiplexed(request, deadline); !errors.Is(err, mux.ErrUnavailable) {
			return response, err
		}
		conn := p.pop()
		switch {
		case conn == nil:
			conn, err := p.dial(request.Context())
			if err != nil {
				return nil, fmt.Errorf("%w: %w", ErrNotSent, err)
			}
			return conn.roundTrip(request, deadline)
		case time.Since(conn.idleSince) >= idleTimeout || !conn.isReusable():
			conn.close()
		case !canMultiplex(request) || !p.tryUpgrade(conn):
			return conn.roundTrip(request, deadline)
		}
	}
}

// Probe checks that the address accepts connections, and pools the new connection.
func (p *Pool) Probe(ctx context.Context) error {
	conn, err := p.dial(ctx)
	if err == nil {
		p.put(conn)
	}
	return err
}

func (p *Pool) dial(ctx context.Context) (*connection, error) {
	dialer := net.Dialer{Timeout: dialTimeout}
	socket, err := dialer.DialContext(ctx, "tcp", p.address)
	if err != nil {
		return nil, err
	}
	return newConn(p, socket.(*net.TCPConn)) //nolint:forcetypeassert // The network is "tcp".
}

func (p *Pool) pop() *connection {
	p.mu.Lock()
	defer p.mu.Unlock()
	lastIndex := len(p.idleConns) - 1
	if lastIndex < 0 {
		return nil
	}
	conn := p.idleConns[lastIndex]
	p.idleConns[lastIndex] = nil
	p.idleConns = p.idleConns[:lastIndex]
	return conn
}

func (p *Pool) put(conn *connection) {
	conn.idleSince = time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idleConns = append(p.idleConns, conn)
	if !p.cleanupScheduled {
		p.cleanupScheduled = true
		time.AfterFunc(idleTimeout, p.closeExpired)
	}
}

func (p *Pool) closeExpired() {
	p.mu.Lock()
	expiredCount := 0
	for expiredCount < len(p.idleConns) && time.Since(p.idleConns[expiredCount].idleSince) >= idleTimeout {
		expiredCount++
	}
	expiredConns := slices.Clone(p.idleConns[:expiredCount])
	p.idleConns = slices.Delete(p.idleConns, 0, expiredCount)
	if p.cleanupScheduled = len(p.idleConns) > 0; p.cleanupScheduled {
		time.AfterFunc(idleTimeout, p.closeExpired)
	}
	p.mu.Unlock()
	for _, conn := range expiredConns {
		conn.close()
	}
}
