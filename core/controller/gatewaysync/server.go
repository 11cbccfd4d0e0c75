// Package gatewaysync is the server of the control stream. It aggregates the load that the gateways
// report, tracks the route generations they acknowledge, and sends them endpoint overrides.
package gatewaysync

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/core/protocol/control"
)

const (
	// maxReportAge is the age after which a gateway's report is stale.
	maxReportAge = 3 * control.HeartbeatInterval
	// startGracePeriod is the time allowed for draining gateways, which ListGateways omits, to connect to a new Server.
	startGracePeriod = 2 * time.Second
	// disconnectGracePeriod is the time allowed for the clients of a disconnected gateway to retry through another
	// gateway.
	disconnectGracePeriod = 10 * time.Second
	// activityRetention is how long a revision remains in snapshots after its last request.
	activityRetention = 10 * time.Second
	refreshInterval   = 250 * time.Millisecond
)

// ServerOptions configure a Server.
type ServerOptions struct {
	// Address is the listen address, and Key authenticates the gateways. If Address is empty, only
	// DialLocal connects to the Server.
	Address      string
	Key          []byte
	ListGateways GatewayLister
	// Enqueue is called for a Function when an IsAcknowledged or IsDrained result changes to true.
	Enqueue func(function types.NamespacedName)
	Log     logr.Logger
}

// Server accepts the control streams of the gateways.
type Server struct {
	options ServerOptions

	mu              sync.Mutex
	onScaleFromZero func(control.RevisionKey)
	onPodReady      func(control.ReadyNotification)
	sessions        map[*session]struct{}
	overrides       map[control.RevisionKey]control.EndpointOverride
	lastActive      map[control.RevisionKey]time.Time
	// expectedGateways is valid only if gatewaysListed is true.
	expectedGateways []string
	gatewaysListed   bool
	// Before incompleteUntil a disconnected gateway may have open requests, so Snapshot.Complete is false.
	incompleteUntil    time.Time
	pendingGenerations map[types.NamespacedName]int64
	pendingDrains      map[control.RevisionKey]struct{}
}

// NewServer returns a Server. Start it only on the leading controller.
func NewServer(options ServerOptions) *Server {
	return &Server{
		options:            options,
		onScaleFromZero:    func(control.RevisionKey) {},
		onPodReady:         func(control.ReadyNotification) {},
		sessions:           map[*session]struct{}{},
		overrides:          map[control.RevisionKey]control.EndpointOverride{},
		lastActive:         map[control.RevisionKey]time.Time{},
		pendingGenerations: map[types.NamespacedName]int64{},
		pendingDrains:      map[control.RevisionKey]struct{}{},
	}
}

// Start serves the gateways until ctx is canceled.
func (s *Server) Start(ctx context.Context) error {
	s.mu.Lock()
	s.incompleteUntil = time.Now().Add(startGracePeriod)
	s.mu.Unlock()
	if s.options.Address != "" {
		listener, err := s.createListener(ctx)
		if err != nil {
			return err
		}
		defer listener.Close()
		go s.acceptConnections(ctx, listener)
	}
	ticker := time.NewTicker(refreshInterval)
	defer ticker.Stop()
	for {
		s.refreshState(ctx)
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
	}
}

// refreshState lists the expected gateways and deletes idle revisions from lastActive.
func (s *Server) refreshState(ctx context.Context) {
	names, err := s.options.ListGateways(ctx)
	if err != nil && ctx.Err() == nil {
		s.options.Log.Error(err, "Cannot list the expected gateways")
	}
	s.mu.Lock()
	s.expectedGateways, s.gatewaysListed = names, err == nil
	for key, activeAt := range s.lastActive {
		if time.Since(activeAt) > activityRetention {
			delete(s.lastActive, key)
		}
	}
	s.mu.Unlock()
	s.enqueueUnblockedFunctions()
}

// OnScaleFromZero sets callback, which is called for each revision with queued requests in every report. It must not
// block.
func (s *Server) OnScaleFromZero(callback func(control.RevisionKey)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onScaleFromZero = callback
}

// OnPodReady sets the callback for readiness notifications. It must not block.
func (s *Server) OnPodReady(callback func(control.ReadyNotification)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onPodReady = callback
}

// Activity is a revision's load, summed over the gateways.
type Activity struct {
	control.Load
	// LastActive is when a gateway last reported a request of any duration.
	LastActive time.Time
}

// Snapshot is the load of all gateways at one time.
type Snapshot struct {
	// Revisions has an entry for each revision that had a request within activityRetention.
	Revisions map[control.RevisionKey]Activity
	// Complete is true if every request is counted. Otherwise the counts are lower bounds.
	Complete bool
}

// Snapshot aggregates the latest report of each gateway.
func (s *Server) Snapshot() Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	revisions := make(map[control.RevisionKey]Activity, len(s.lastActive))
	for key, activeAt := range s.lastActive {
		activity := Activity{LastActive: activeAt}
		for gateway := range s.sessions {
			activity.Load = activity.Add(gateway.loads[key])
		}
		revisions[key] = activity
	}
	return Snapshot{Revisions: revisions, Complete: s.isCompleteLocked()}
}

func (s *Server) isCompleteLocked() bool {
	return s.hasAllReportsLocked() && time.Now().After(s.incompleteUntil)
}

// hasAllReportsLocked reports whether every expected or connected gateway has reported within maxReportAge.
func (s *Server) hasAllReportsLocked() bool {
	connectedNames := make([]string, 0, len(s.sessions))
	for gateway := range s.sessions {
		if time.Since(gateway.reportedAt) > maxReportAge {
			return false
		}
		connectedNames = append(connectedNames, gateway.name)
	}
	return s.gatewaysListed && !slices.ContainsFunc(s.expectedGateways, func(name string) bool { return !slices.Contains(connectedNames, name) })
}

// SetExtraEndpoints replaces the addresses that serve a revision in addition to its route's endpoints.
func (s *Server) SetExtraEndpoints(key control.RevisionKey, addresses []string) {
	s.updateOverride(key, func(o *control.EndpointOverride) { o.Addresses = slices.Clone(addresses) })
}

// SetFailure makes the gateways reject, with cause, requests for which the revision has no instance. An
// empty cause clears the failure. Rejected requests still count as activity and trigger a scale from zero.
func (s *Server) SetFailure(key control.RevisionKey, cause string) {
	s.updateOverride(key, func(o *control.EndpointOverride) { o.Cause, o.FailFast = cause, cause != "" })
}

// SetDelayCause sets a transient cause, such as insufficient cluster capacity, for the revision key. Unlike with
// SetFailure, requests are queued, and their response includes cause only if they time out.
func (s *Server) SetDelayCause(key control.RevisionKey, cause string) {
	s.updateOverride(key, func(o *control.EndpointOverride) { o.Cause, o.FailFast = cause, false })
}

func (s *Server) updateOverride(key control.RevisionKey, mutate func(*control.EndpointOverride)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	previousOverride := s.overrides[key]
	override := previousOverride
	override.RevisionKey = key
	mutate(&override)
	if slices.Equal(previousOverride.Addresses, override.Addresses) && previousOverride.Cause == override.Cause && previousOverride.FailFast == override.FailFast {
		return
	}
	if override.IsEmpty() {
		delete(s.overrides, key)
	} else {
		s.overrides[key] = override
	}
	for gateway := range s.sessions {
		gateway.unsentOverrides[key] = override
		gateway.requestFlush()
	}
}
