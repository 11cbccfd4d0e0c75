package gateway

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/core/protocol/control"
)

// maxReadyNotifications bounds the pending notifications. If one is dropped, its pod waits for the kubelet's probe.
const maxReadyNotifications = 256

// pendingReport accumulates the next report to the controller. It is the Gateway of the control.Client.
type pendingReport struct {
	gateway       *Gateway
	flushRequests chan struct{}

	mu sync.Mutex
	// routes is nil until the first report, which includes all routes.
	routes map[types.NamespacedName]struct{}
	// notifications is keyed by IP address, so that one sender cannot displace the others.
	notifications map[string]control.ReadyNotification
}

func newPendingReport(g *Gateway) *pendingReport {
	return &pendingReport{gateway: g, flushRequests: make(chan struct{}, 1), notifications: map[string]control.ReadyNotification{}}
}

func (n *pendingReport) requestFlush() {
	select {
	case n.flushRequests <- struct{}{}:
	default:
	}
}

func (n *pendingReport) markRouteChanged(name types.NamespacedName) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.routes != nil {
		n.routes[name] = struct{}{}
		n.requestFlush()
	}
}

func (n *pendingReport) notifyReady(notification control.ReadyNotification) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.notifications) < maxReadyNotifications {
		n.notifications[notification.IP] = notification
		n.requestFlush()
	}
}

func (n *pendingReport) FlushRequests() <-chan struct{} { return n.flushRequests }

func (n *pendingReport) ApplyOverrides(overrides []control.EndpointOverride, full bool) {
	n.gateway.balancer.SetOverride(overrides, full)
}

func (n *pendingReport) BuildReport(full bool) control.Report {
	n.mu.Lock()
	changedRoutes := slices.Collect(maps.Keys(n.routes))
	report := control.Report{ReadyNotifications: slices.Collect(maps.Values(n.notifications))}
	n.routes = map[types.NamespacedName]struct{}{}
	clear(n.notifications)
	n.mu.Unlock()

	if full {
		changedRoutes = n.gateway.routes.listNames()
	}
	for _, name := range changedRoutes {
		version := control.RouteVersion{Function: name}
		if r := n.gateway.routes.findByName(name); r != nil {
			version.Generation = r.generation
		}
		report.Routes = append(report.Routes, version)
	}
	// Loads are collected last, so that they include every request dispatched by an older route.
	report.Loads = n.gateway.balancer.CollectLoads()
	return report
}
