package gatewaysync

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/core/protocol/control"
)

var ordersKey = control.RevisionKey{Namespace: "shop", Function: "orders", Revision: "r1"}

// fakeGateway is a control.Gateway whose reports the test sets.
type fakeGateway struct {
	flushRequests chan struct{}
	stop          context.CancelFunc
	server        atomic.Pointer[Server]

	mu         sync.Mutex
	conn       net.Conn
	load       control.Load
	generation int64
	overrides  map[control.RevisionKey]control.EndpointOverride
}

func startGateway(t *testing.T, name string, server *Server, dial control.Dialer) *fakeGateway {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	g := &fakeGateway{flushRequests: make(chan struct{}, 1), stop: cancel, overrides: map[control.RevisionKey]control.EndpointOverride{}}
	g.server.Store(server)
	if dial == nil {
		dial = g.dial
	}
	go (&control.Client{Name: name, Dial: dial, Gateway: g}).Run(ctx)
	return g
}

func (g *fakeGateway) dial(ctx context.Context) (conn net.Conn, err error) {
	server := g.server.Load()
	if server == nil {
		return nil, errors.New("unreachable")
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.conn, err = server.DialLocal(ctx)
	return g.conn, err
}

// reconnectTo closes the connection without a final report. If server is nil, the gateway stays disconnected.
func (g *fakeGateway) reconnectTo(server *Server) {
	g.server.Store(server)
	g.mutateState(func() { _ = g.conn.Close() })
}

func (g *fakeGateway) mutateState(mutate func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	mutate()
	select {
	case g.flushRequests <- struct{}{}:
	default:
	}
}

func (g *fakeGateway) FlushRequests() <-chan struct{} { return g.flushRequests }

func (g *fakeGateway) BuildReport(bool) (report control.Report) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.load != (control.Load{}) {
		report.Loads = []control.RevisionLoad{{RevisionKey: ordersKey, Load: g.load}}
	}
	if g.generation != 0 {
		report.Routes = []control.RouteVersion{{Function: ordersKey.FunctionName(), Generation: g.generation}}
	}
	return report
}

func (g *fakeGateway) ApplyOverrides(overrides []control.EndpointOverride, isFullUpdate bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if isFullUpdate {
		clear(g.overrides)
	}
	for _, override := range overrides {
		g.overrides[override.RevisionKey] = override
	}
}

func (g *fakeGateway) getOverride() control.EndpointOverride {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.overrides[ordersKey]
}

func startServer(t *testing.T, options ServerOptions) (server *Server, enqueueCount *atomic.Int32) {
	t.Helper()
	enqueueCount = &atomic.Int32{}
	options.Enqueue = func(types.NamespacedName) { enqueueCount.Add(1) }
	server = NewServer(options)
	go func() { assert.NoError(t, server.Start(t.Context())) }()
	return server, enqueueCount
}

func advanceTime(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

func TestServer_ScalesFromZeroAndSendsEndpointsWithoutDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, _ := startServer(t, ServerOptions{ListGateways: NewStaticLister("a", "b")})
		server.OnScaleFromZero(func(key control.RevisionKey) { server.SetExtraEndpoints(key, []string{"192.0.2.1:8080"}) })
		gatewayA, gatewayB := startGateway(t, "a", server, nil), startGateway(t, "b", server, nil)
		advanceTime(time.Minute + time.Millisecond)
		gatewayA.mutateState(func() { gatewayA.load = control.Load{Open: 1, Queued: 1} })
		advanceTime(0)
		assert.Equal(t, []string{"192.0.2.1:8080"}, gatewayA.getOverride().Addresses)
		assert.Equal(t, gatewayA.getOverride(), gatewayB.getOverride())
	})
}

func TestSnapshot_IsCompleteOnlyWhenEveryRequestIsCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var expectedGateways atomic.Pointer[[]string]
		expectedGateways.Store(&[]string{"a", "b"})
		server, _ := startServer(t, ServerOptions{ListGateways: func(context.Context) ([]string, error) { return *expectedGateways.Load(), nil }})
		gatewayA := startGateway(t, "a", server, nil)
		advanceTime(time.Minute)
		assert.False(t, server.Snapshot().Complete, "b has never reported")

		gatewayB, drainingGateway := startGateway(t, "b", server, nil), startGateway(t, "draining", server, nil)
		for _, g := range []*fakeGateway{gatewayA, gatewayB, drainingGateway} {
			g.mutateState(func() { g.load = control.Load{Open: 2, Mean: 1.5} })
		}
		advanceTime(time.Second)
		assert.Equal(t, control.Load{Open: 6, Mean: 4.5}, server.Snapshot().Revisions[ordersKey].Load)
		drainingGateway.stop()
		advanceTime(0)
		assert.True(t, server.Snapshot().Complete, "the draining gateway sent a final report")

		gatewayB.reconnectTo(nil)
		advanceTime(time.Hour)
		assert.False(t, server.Snapshot().Complete, "b is expected but disconnected")
		gatewayB.server.Store(server)
		advanceTime(time.Second)
		assert.True(t, server.Snapshot().Complete)

		gatewayB.reconnectTo(nil)
		expectedGateways.Store(&[]string{"a"})
		advanceTime(disconnectGracePeriod - time.Second)
		assert.False(t, server.Snapshot().Complete, "b's clients may still retry through a")
		gatewayA.mutateState(func() { gatewayA.load = control.Load{} })
		advanceTime(activityRetention + time.Second)
		assert.Equal(t, Snapshot{Revisions: map[control.RevisionKey]Activity{}, Complete: true}, server.Snapshot())
	})
}

func TestServer_ReceivesQueuedRequestsAndReplacesOverridesAfterFailover(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		oldServer, _ := startServer(t, ServerOptions{ListGateways: NewStaticLister("a")})
		oldServer.SetFailure(ordersKey, "broken")
		gatewayA := startGateway(t, "a", oldServer, nil)
		advanceTime(0)
		assert.Equal(t, control.EndpointOverride{RevisionKey: ordersKey, Cause: "broken", FailFast: true}, gatewayA.getOverride())

		gatewayA.reconnectTo(nil)
		gatewayA.mutateState(func() { gatewayA.load = control.Load{Open: 1, Queued: 1} })
		advanceTime(time.Minute)
		newServer, _ := startServer(t, ServerOptions{ListGateways: NewStaticLister("a")})
		var scaleRequested atomic.Bool
		newServer.OnScaleFromZero(func(control.RevisionKey) { scaleRequested.Store(true) })
		gatewayA.server.Store(newServer)
		advanceTime(control.RedialInterval)
		assert.True(t, scaleRequested.Load())
		assert.Zero(t, gatewayA.getOverride())
	})
}

func TestServer_EnqueuesFunctionOnceWhenAcknowledgedOrDrained(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, enqueueCount := startServer(t, ServerOptions{ListGateways: NewStaticLister("a", "b")})
		gatewayA, gatewayB, function := startGateway(t, "a", server, nil), startGateway(t, "b", server, nil), ordersKey.FunctionName()
		gatewayA.mutateState(func() { gatewayA.generation, gatewayA.load = 3, control.Load{Open: 1} })
		gatewayB.mutateState(func() { gatewayB.generation = 1 })
		advanceTime(time.Minute)
		assert.True(t, server.IsAcknowledged(function, 1))
		assert.False(t, server.IsAcknowledged(function, 2))
		assert.False(t, server.IsDrained(function, "r1"))
		assert.True(t, server.IsDrained(function, "r2"))

		gatewayB.mutateState(func() { gatewayB.generation = 2 })
		advanceTime(time.Minute)
		assert.EqualValues(t, 1, enqueueCount.Load())
		assert.True(t, server.IsAcknowledged(function, 2))
		gatewayA.mutateState(func() { gatewayA.load = control.Load{} })
		advanceTime(0)
		assert.EqualValues(t, 2, enqueueCount.Load())
		assert.True(t, server.IsDrained(function, "r1"))
	})
}

func TestControlStream_RejectsPeerWithoutKey(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address := listener.Addr().String()
	require.NoError(t, listener.Close())
	server, _ := startServer(t, ServerOptions{Address: address, Key: []byte("trusted"), ListGateways: NewStaticLister("a")})
	server.SetDelayCause(ordersKey, "late")
	dial, err := control.NewDialer(address, []byte("trusted"))
	require.NoError(t, err)
	gatewayA := startGateway(t, "a", nil, dial)
	require.Eventually(t, func() bool { return gatewayA.getOverride().Cause == "late" }, time.Minute, time.Millisecond)

	dial, err = control.NewDialer(address, []byte("untrusted"))
	require.NoError(t, err)
	_, err = dial(t.Context())
	require.ErrorContains(t, err, "certificate", "a gateway rejects a server with another key")

	untrustedConfig, err := control.NewTLSConfig([]byte("untrusted"))
	require.NoError(t, err)
	for _, certificates := range [][]tls.Certificate{nil, untrustedConfig.Certificates} {
		dialer := tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true, Certificates: certificates}}
		conn, err := dialer.DialContext(t.Context(), "tcp", address)
		require.NoError(t, err)
		untrustedStream := control.NewStream(conn)
		_ = untrustedStream.Send(control.Report{Gateway: "a", Loads: []control.RevisionLoad{{RevisionKey: ordersKey, Open: 1}}})
		require.Error(t, untrustedStream.Receive(&control.Update{}))
		_ = conn.Close()
	}
	assert.Empty(t, server.Snapshot().Revisions)
}
