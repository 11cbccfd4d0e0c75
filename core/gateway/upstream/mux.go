package upstream

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/polyfn/polyfn/core/protocol/mux"
)

// canMultiplex reports whether request is fully in memory and is not a protocol upgrade.
func canMultiplex(request *http.Request) bool {
	return !hasStreamingBody(request) && request.Header["Upgrade"] == nil
}

// sendMultiplexed fails with mux.ErrUnavailable if request must use HTTP/1.1.
func (p *Pool) sendMultiplexed(request *http.Request, deadline time.Time) (*http.Response, error) {
	client := p.muxClient.Load()
	if client == nil || !canMultiplex(request) {
		return nil, mux.ErrUnavailable
	}
	var content []byte
	if body, ok := request.Body.(*bufferedBody); ok {
		content = body.content
	}
	return client.RoundTrip(request, content, deadline)
}

// tryUpgrade upgrades conn to a multiplexed connection if conn.advertisesMux is set and the pool has no usable
// muxClient. It reports whether it consumed conn. Only a connection reused within idleTimeout is upgraded, so a rarely
// invoked Function has no upgrade cost.
func (p *Pool) tryUpgrade(conn *connection) bool {
	if currentClient := p.muxClient.Load(); !conn.advertisesMux || currentClient != nil && !currentClient.IsDraining() || !p.upgrading.CompareAndSwap(false, true) {
		return false
	}
	response, err := conn.roundTrip(mux.NewUpgradeRequest(context.Background()), time.Now().Add(dialTimeout))
	if err == nil {
		upgradedConn, ok := response.Body.(io.ReadWriteCloser)
		if !ok {
			// An intermediary blocks the upgrade, so upgrading stays set permanently.
			_ = response.Body.Close()
			return true
		}
		p.muxClient.Store(mux.NewClient(upgradedConn, idleTimeout))
	}
	p.upgrading.Store(false)
	return true
}
