package shim

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/polyfn/polyfn/core/protocol/mux"
)

const drainPollInterval = 50 * time.Millisecond

// functionServer serves a function over TCP and shuts down without failing a request.
type functionServer struct {
	function   *function
	server     *http.Server
	muxServer  *mux.Server
	idlePeriod time.Duration

	draining atomic.Bool
	// requestReceived is signaled for each request received while draining.
	requestReceived chan struct{}
}

// startFunctionServer loads the handler, and then listens on cfg.address.
func (s *shim) startFunctionServer(cfg config) (*functionServer, error) {
	function, err := s.loadFunction(cfg)
	if err != nil {
		return nil, err
	}
	listener, err := s.listenTCP(cfg.address)
	if err != nil {
		return nil, err
	}
	p := &functionServer{function: function, idlePeriod: cfg.drainPeriod, requestReceived: make(chan struct{}, 1)}
	p.muxServer = &mux.Server{Handler: p, Log: s.log}
	p.server = s.startHTTPServer(listener, p.muxServer)
	return p, nil
}

func (p *functionServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if p.function.sidecar.serveControlRequest(w, r) {
		return
	}
	if p.draining.Load() {
		// Closing an idle connection could race with the peer's next request.
		w.Header().Set("Connection", "close")
		select {
		case p.requestReceived <- struct{}{}:
		default:
		}
	}
	if p.function.serveRequest(w, r, p.function.timeout).aborted {
		panic(http.ErrAbortHandler) // A truncated response must not appear complete.
	}
}

// drain serves until no request has arrived for idlePeriod, or until ctx is done.
func (p *functionServer) drain(ctx context.Context) {
	p.draining.Store(true)
	for {
		select {
		case <-p.requestReceived:
		case <-time.After(p.idlePeriod):
			// A Dapr sidecar exits once the port is closed, and an in-flight request may still need it.
			if p.function.sidecar == nil || p.function.inFlight.Load() == 0 {
				return
			}
			time.Sleep(drainPollInterval)
		case <-ctx.Done():
			return
		}
	}
}

// close waits for in-flight requests and shuts down.
func (p *functionServer) close() {
	p.function.shutDown(p.server.Shutdown, p.muxServer.Shutdown)
}
