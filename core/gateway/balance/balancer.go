// Package balance selects an instance for each request, queues requests while a revision has none, and measures load
// for the autoscaler.
package balance

import (
	"net"
	"slices"
	"sync"
	"time"

	"github.com/polyfn/polyfn/core/protocol/control"
)

// Balancer tracks the revisions that a route, a pod or an endpoint override references.
type Balancer struct {
	quota *quota
	// requestFlush triggers an immediate load report.
	requestFlush func()

	mu             sync.Mutex // Lock order: before any Revision.mu.
	revisions      map[control.RevisionKey]*Revision
	overriddenKeys map[control.RevisionKey]struct{}

	activeMu sync.Mutex // Lock order: after any Revision.mu.
	// activeRevisions lists the revisions that have had an open request since reportedAt.
	activeRevisions []*Revision
	reportedAt      time.Time
}

// New returns an empty Balancer. It calls requestFlush, which must not block, when a revision's queue becomes
// non-empty.
func New(limits Limits, requestFlush func()) *Balancer {
	return &Balancer{
		quota:          newQuota(limits),
		requestFlush:   requestFlush,
		revisions:      map[control.RevisionKey]*Revision{},
		overriddenKeys: map[control.RevisionKey]struct{}{},
		reportedAt:     time.Now(),
	}
}

// Upstream is a route's configuration of a revision's instances.
type Upstream struct {
	// PodPort is the port of the revision's pods. If it is 0, pods receive no requests.
	PodPort   int32
	Addresses []string
}

// SetRoute sets the upstream of the revision identified by key, and returns the revision.
func (b *Balancer) SetRoute(key control.RevisionKey, routeUpstream Upstream) *Revision {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.updateRevisionLocked(key, func(s *instanceSources) { s.routeUpstream = &routeUpstream })
}

// DeleteRoute records that no route references the revision identified by key.
func (b *Balancer) DeleteRoute(key control.RevisionKey) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.updateRevisionLocked(key, func(s *instanceSources) { s.routeUpstream = nil })
}

// Pod is a running pod of a revision.
type Pod struct {
	IP    string
	Ready bool
	// ListensWhenLoaded indicates that an open port implies readiness, before the kubelet first reports Ready.
	ListensWhenLoaded bool
}

// SetPod adds or updates the pod identified by id in the revision identified by key.
func (b *Balancer) SetPod(key control.RevisionKey, id string, pod Pod) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.updateRevisionLocked(key, func(s *instanceSources) {
		// After the first Ready, the kubelet is authoritative: a pod that becomes unready is not probed.
		if oldPod, known := s.pods[id]; known && (oldPod.Ready || !oldPod.ListensWhenLoaded) {
			pod.ListensWhenLoaded = false
		}
		if s.pods == nil {
			s.pods = map[string]Pod{}
		}
		s.pods[id] = pod
	})
}

// RemovePod stops routing new requests to the pod identified by id.
func (b *Balancer) RemovePod(key control.RevisionKey, id string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.updateRevisionLocked(key, func(s *instanceSources) { delete(s.pods, id) })
}

// SetOverride applies the controller's endpoint overrides. If full is set, it removes all other overrides.
func (b *Balancer) SetOverride(overrides []control.EndpointOverride, full bool) {
	overridesByKey := make(map[control.RevisionKey]control.EndpointOverride, len(overrides))
	b.mu.Lock()
	defer b.mu.Unlock()
	if full {
		for key := range b.overriddenKeys {
			overridesByKey[key] = control.EndpointOverride{}
		}
	}
	for _, entry := range overrides {
		overridesByKey[entry.RevisionKey] = entry
	}
	for key, entry := range overridesByKey {
		b.updateRevisionLocked(key, func(s *instanceSources) { s.override = entry })
	}
}

// ClearOverrides removes ip, the address of a terminating pod, from all overrides. The controller may be down, and ip
// may soon be reassigned to an untrusted pod.
func (b *Balancer) ClearOverrides(ip string) {
	hasIP := func(address string) bool {
		host, _, _ := net.SplitHostPort(address)
		return host == ip
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for key := range b.overriddenKeys {
		if slices.ContainsFunc(b.revisions[key].sources.override.Addresses, hasIP) {
			b.updateRevisionLocked(key, func(s *instanceSources) {
				s.override.Addresses = slices.DeleteFunc(slices.Clone(s.override.Addresses), hasIP)
			})
		}
	}
}

func (b *Balancer) updateRevisionLocked(key control.RevisionKey, mutate func(*instanceSources)) *Revision {
	revision := b.revisions[key]
	if revision == nil {
		revision = &Revision{key: key, balancer: b}
		b.revisions[key] = revision
	}
	revision.mu.Lock()
	defer revision.mu.Unlock()
	mutate(&revision.sources)
	revision.refreshInstancesLocked()

	if revision.sources.hasOverride() {
		b.overriddenKeys[key] = struct{}{}
		return revision
	}
	delete(b.overriddenKeys, key)
	if revision.sources.routeUpstream == nil && len(revision.sources.pods) == 0 {
		delete(b.revisions, key)
	}
	return revision
}

// CountQueued returns the number of requests waiting for an instance.
func (b *Balancer) CountQueued() int { return b.quota.countQueued() }

// CollectLoads returns the load of each revision that has had an open request since the previous call. A key appears
// twice if its requests outlive one route and another route references it again.
func (b *Balancer) CollectLoads() []control.RevisionLoad {
	b.activeMu.Lock()
	activeRevisions, window := b.activeRevisions, time.Since(b.reportedAt)
	b.activeRevisions, b.reportedAt = nil, time.Now()
	b.activeMu.Unlock()

	loads := make([]control.RevisionLoad, len(activeRevisions))
	for i, revision := range activeRevisions {
		loads[i] = control.RevisionLoad{RevisionKey: revision.key, Load: revision.collectLoad(window)}
	}
	return loads
}

func (b *Balancer) addActiveRevision(revision *Revision) {
	b.activeMu.Lock()
	defer b.activeMu.Unlock()
	b.activeRevisions = append(b.activeRevisions, revision)
}
