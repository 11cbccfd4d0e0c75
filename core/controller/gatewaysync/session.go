package gatewaysync

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/core/protocol/control"
)

// session is the state of one connected gateway. Server.mu guards its fields.
type session struct {
	name             string
	reportedAt       time.Time
	loads            map[control.RevisionKey]control.Load
	routeGenerations map[types.NamespacedName]int64
	unsentOverrides  map[control.RevisionKey]control.EndpointOverride
	flushRequests    chan struct{}
}

// requestFlush unblocks sendUpdates. It never blocks.
func (s *session) requestFlush() {
	select {
	case s.flushRequests <- struct{}{}:
	default:
	}
}

// DialLocal is the control.Dialer for a gateway in the Server's process.
func (s *Server) DialLocal(ctx context.Context) (net.Conn, error) {
	clientConn, serverConn := net.Pipe()
	go s.serveConnection(context.WithoutCancel(ctx), serverConn) // The gateway closes the connection after its final report.
	return clientConn, nil
}

func (s *Server) createListener(ctx context.Context) (net.Listener, error) {
	config, err := control.NewTLSConfig(s.options.Key)
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.options.Address)
	if err != nil {
		return nil, fmt.Errorf("listen for gateways: %w", err)
	}
	return tls.NewListener(listener, config), nil
}

func (s *Server) acceptConnections(ctx context.Context, listener net.Listener) {
	for {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			s.options.Log.Error(err, "Cannot accept a gateway connection")
			time.Sleep(control.RedialInterval)
		default:
			go s.serveConnection(ctx, conn)
		}
	}
}

func (s *Server) serveConnection(ctx context.Context, conn net.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })

	// The first read includes the TLS handshake, so an untrusted peer never gets a session.
	stream := control.NewStream(conn)
	var report control.Report
	if err := stream.Receive(&report); err != nil {
		s.options.Log.V(1).Info("Rejected a connection", "from", conn.RemoteAddr().String(), "cause", err.Error())
		return
	}
	gateway := &session{name: report.Gateway, routeGenerations: map[types.NamespacedName]int64{}, flushRequests: make(chan struct{}, 1)}
	s.mu.Lock()
	gateway.unsentOverrides = maps.Clone(s.overrides)
	s.sessions[gateway] = struct{}{}
	s.mu.Unlock()
	go func() {
		defer cancel()
		s.sendUpdates(ctx, stream, gateway)
	}()

	var err error
	for err == nil && !report.Final {
		s.recordReport(gateway, report)
		report = control.Report{}
		err = stream.Receive(&report)
	}
	s.mu.Lock()
	delete(s.sessions, gateway)
	if err != nil {
		s.incompleteUntil = time.Now().Add(disconnectGracePeriod)
	}
	s.mu.Unlock()
	if err != nil && ctx.Err() == nil {
		s.options.Log.Info("Gateway disconnected unexpectedly", "gateway", gateway.name, "cause", err.Error())
	}
}

func (s *Server) recordReport(gateway *session, report control.Report) {
	now := time.Now()
	s.mu.Lock()
	gateway.reportedAt = now
	gateway.loads = make(map[control.RevisionKey]control.Load, len(report.Loads))
	for _, revision := range report.Loads {
		gateway.loads[revision.RevisionKey] = gateway.loads[revision.RevisionKey].Add(revision.Load)
		s.lastActive[revision.RevisionKey] = now
	}
	for _, route := range report.Routes {
		if route.Generation == 0 {
			delete(gateway.routeGenerations, route.Function)
			delete(s.pendingGenerations, route.Function)
		} else {
			gateway.routeGenerations[route.Function] = route.Generation
		}
	}
	onScaleFromZero, onPodReady := s.onScaleFromZero, s.onPodReady
	s.mu.Unlock()

	for _, revision := range report.Loads {
		if revision.Queued > 0 {
			onScaleFromZero(revision.RevisionKey)
		}
	}
	for _, notification := range report.ReadyNotifications {
		onPodReady(notification)
	}
	s.enqueueUnblockedFunctions()
}

// sendUpdates sends the unsent overrides of a session, or an empty update as a heartbeat.
func (s *Server) sendUpdates(ctx context.Context, stream *control.Stream, gateway *session) {
	ticker := time.NewTicker(control.HeartbeatInterval)
	defer ticker.Stop()
	for {
		s.mu.Lock()
		update := control.Update{Overrides: slices.Collect(maps.Values(gateway.unsentOverrides))}
		clear(gateway.unsentOverrides)
		s.mu.Unlock()
		if stream.Send(update) != nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-gateway.flushRequests:
		}
	}
}
