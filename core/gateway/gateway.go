// Package gateway is the data plane. It matches a request to a Function, authenticates the caller, selects a revision
// and an instance, and proxies the request. All state is in memory, so running Functions are served while the
// controller and the API server are down.
package gateway

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/core/gateway/auth"
	"github.com/polyfn/polyfn/core/gateway/balance"
	"github.com/polyfn/polyfn/core/protocol/control"
)

// Transport returns the RoundTripper for one remote upstream. It is called on every route change, and must not block.
// The RoundTripper receives requests already rewritten for the handler.
type Transport func(remote routing.RemoteUpstream) http.RoundTripper

// Options configure a Gateway. Exactly one of Internal and Loopback is set.
type Options struct {
	// Name identifies the gateway among the controller's expected gateways.
	Name string
	// Namespace is the namespace of the Serverless resources.
	Namespace string
	// Cache provides FunctionRoutes, Serverless resources and, if Internal is set, Pods. It must outlive Start.
	Cache cache.Informers
	// CredentialKey is the key of the routes' credential hashes.
	CredentialKey []byte
	Controller    control.Dialer
	// Transports is keyed by RemoteUpstream.Transport.
	Transports map[string]Transport

	// Internal accepts in-cluster requests. The public listeners that routes specify bind to its IP address.
	Internal net.Listener
	// Loopback accepts all requests on a developer's machine.
	Loopback net.Listener

	// IdlePeriod is the duration without a new connection or request after which a draining gateway closes its
	// listeners. GracePeriod is the subsequent timeout for in-flight requests.
	IdlePeriod, GracePeriod time.Duration

	Log logr.Logger
}

// Gateway serves requests to Functions.
type Gateway struct {
	options       Options
	routes        *routeTable
	callers       *callerIndex
	balancer      *balance.Balancer
	checker       *auth.Checker
	pendingReport *pendingReport
	listeners     *listenerSet
	tunnels       *tunnelListener
	metrics       *metrics
	exporters     *exporterSet
	// defaultTransport is used for remote upstreams that specify no transport.
	defaultTransport http.RoundTripper
	ready            atomic.Bool
}

// limits holds the resource limits and timeouts of one gateway. Each queued request occupies a connection.
type limits struct {
	queued      balance.Limits
	connections int
	// headerMemory is shared by the requests whose headers exceed headerAllowance.
	headerMemory int64
	// headerTimeout bounds reading a request's header, and writeTimeout bounds each write of a response.
	headerTimeout, writeTimeout time.Duration
	// unknownCallerTimeout is how long a request from an unknown address waits for its pod to be observed.
	unknownCallerTimeout time.Duration
}

// New returns a Gateway that is ready to Start.
func New(options Options) *Gateway {
	return newGateway(options, limits{
		queued:               balance.Limits{PerFunction: 10_000, Total: 20_000},
		connections:          25_000,
		headerMemory:         128 << 20,
		headerTimeout:        10 * time.Second,
		writeTimeout:         time.Minute,
		unknownCallerTimeout: 20 * time.Second,
	})
}

func newGateway(options Options, limits limits) *Gateway {
	g := &Gateway{
		options:          options,
		routes:           newRouteTable(),
		callers:          newCallerIndex(limits.unknownCallerTimeout),
		checker:          auth.NewChecker(options.CredentialKey),
		tunnels:          newTunnelListener(),
		defaultTransport: &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 1024, IdleConnTimeout: 30 * time.Second},
	}
	g.pendingReport = newPendingReport(g)
	g.balancer = balance.New(limits.queued, g.pendingReport.requestFlush)
	g.listeners = newListenerSet(limits, options.Log)
	g.metrics = newMetrics(g)
	g.exporters = &exporterSet{metrics: g.metrics.registry, log: options.Log, byServerless: map[string]exporter{}}
	return g
}

// Start serves until ctx is canceled, and then drains in-flight requests.
func (g *Gateway) Start(ctx context.Context) error {
	if err := g.startWatches(ctx); err != nil {
		if errors.Is(err, context.Canceled) {
			return nil
		}
		return err
	}
	g.runServers(ctx)
	return nil
}

// NeedLeaderElection returns false because every replica serves requests.
func (*Gateway) NeedLeaderElection() bool { return false }

// Ready reports whether the gateway has synced all routes and is listening.
func (g *Gateway) Ready() bool { return g.ready.Load() }

// Metrics returns the gateway's Prometheus metrics.
func (g *Gateway) Metrics() prometheus.Gatherer { return g.metrics.registry }

func (g *Gateway) runServers(ctx context.Context) {
	// The control stream outlives ctx, because a draining gateway must keep reporting its load.
	controlCtx, stopControlClient := context.WithCancel(context.WithoutCancel(ctx))
	controlClient := control.Client{Name: g.options.Name, Dial: g.options.Controller, Gateway: g.pendingReport, Log: g.options.Log}
	var controlClientDone sync.WaitGroup
	controlClientDone.Go(func() { controlClient.Run(controlCtx) })

	if g.options.Loopback != nil {
		g.listeners.serveListener(g.options.Loopback, g.newHandler(g.admitLoopback))
	} else {
		g.listeners.serveListener(g.options.Internal, g.newHandler(g.admitInternal))
	}
	g.listeners.serveListener(g.tunnels, g.newHandler(g.admitByToken))
	g.listeners.start()
	g.ready.Store(true)

	<-ctx.Done()
	g.listeners.drain(func() { g.waitForEndpointRemoval(&controlClient) }, g.options.IdlePeriod, g.options.GracePeriod)
	g.ready.Store(false)
	stopControlClient()
	controlClientDone.Wait()
	g.exporters.close()
}

// waitForEndpointRemoval waits IdlePeriod plus delayPerService for each Service, so that the controller can remove this
// gateway from each Function's Service. An absence of traffic does not prove removal, since a Function may be invoked
// rarely. The wait restarts while the control stream is disconnected.
func (g *Gateway) waitForEndpointRemoval(controlClient *control.Client) {
	const delayPerService, timeout = 10 * time.Millisecond, 2 * time.Minute
	serviceCount := g.routes.countProxiedRoutes()
	if g.options.IdlePeriod == 0 || serviceCount == 0 {
		return
	}
	requiredDuration, connectedSince := g.options.IdlePeriod+time.Duration(serviceCount)*delayPerService, time.Now()
	waitUntil(timeout, func() bool {
		if !controlClient.Connected() {
			connectedSince = time.Now()
		}
		return time.Since(connectedSince) >= requiredDuration
	})
}
