package balance

import (
	"context"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/polyfn/polyfn/core/gateway/upstream"
	"github.com/polyfn/polyfn/core/protocol/control"
)

// Intervals between probes of an instance that does not accept connections.
const (
	probeIntervalQueued = 2 * time.Millisecond
	probeInterval       = 25 * time.Millisecond
)

// Revision tracks the instances and open requests of one revision.
type Revision struct {
	key      control.RevisionKey
	balancer *Balancer

	mu        sync.Mutex
	sources   instanceSources // Writes also require Balancer.mu.
	instances []*instance
	// nextIndex rotates the start of each search, so that equally busy instances are selected round-robin.
	nextIndex int
	// changed, if non-nil, is closed to notify queued requests of a state change.
	changed chan struct{}

	openCount, queuedCount int
	// hasRejected indicates that a request was rejected for lack of an instance, which is reported as demand.
	hasRejected bool
	// requestTime is the integral of openCount from the last report until countedAt.
	requestTime time.Duration
	countedAt   time.Time
	isActive    bool
}

// instanceSources holds the inputs from which a revision's instances are computed.
type instanceSources struct {
	routeUpstream *Upstream
	pods          map[string]Pod
	override      control.EndpointOverride
}

func (s *instanceSources) hasOverride() bool {
	return len(s.override.Addresses) > 0 || s.override.Cause != ""
}

// listAddresses maps each candidate address to whether it is reported ready.
func (s *instanceSources) listAddresses() map[string]bool {
	if s.routeUpstream == nil {
		return nil
	}
	readyByAddress := map[string]bool{}
	for _, pod := range s.pods {
		if s.routeUpstream.PodPort != 0 && (pod.Ready || pod.ListensWhenLoaded) {
			readyByAddress[net.JoinHostPort(pod.IP, strconv.Itoa(int(s.routeUpstream.PodPort)))] = pod.Ready
		}
	}
	for _, address := range slices.Concat(s.routeUpstream.Addresses, s.override.Addresses) {
		readyByAddress[address] = true
	}
	return readyByAddress
}

// instance is one upstream address of a revision. Revision.mu guards its fields.
type instance struct {
	address       string
	pool          *upstream.Pool
	inFlightCount int
	ready         bool
	// A down instance receives no requests until a probe succeeds.
	down, probing, removed bool
}

func (r *Revision) refreshInstancesLocked() {
	desiredAddresses := r.sources.listAddresses()
	r.instances = slices.DeleteFunc(r.instances, func(i *instance) bool {
		ready, isDesired := desiredAddresses[i.address]
		delete(desiredAddresses, i.address)
		if ready && !i.ready {
			i.down = false
		}
		i.ready, i.removed = ready, !isDesired
		return i.removed
	})
	for _, address := range slices.Sorted(maps.Keys(desiredAddresses)) {
		ready := desiredAddresses[address]
		r.instances = append(r.instances, &instance{address: address, pool: upstream.NewPool(address), ready: ready, down: !ready})
	}
	r.broadcastLocked()
}

func (r *Revision) broadcastLocked() {
	if r.changed != nil {
		close(r.changed)
		r.changed = nil
	}
}

// pickInstanceLocked returns the least busy instance that is up, if any, and starts probing the instances that are down.
func (r *Revision) pickInstanceLocked() *instance {
	var bestInstance *instance
	r.nextIndex++
	for n := range r.instances {
		candidate := r.instances[(r.nextIndex+n)%len(r.instances)]
		switch {
		case candidate.down && !candidate.probing:
			candidate.probing = true
			go r.probeInstance(candidate)
		case !candidate.down && (bestInstance == nil || candidate.inFlightCount < bestInstance.inFlightCount):
			bestInstance = candidate
		}
	}
	return bestInstance
}

// probeInstance dials i until it connects. It stops when the revision has no open requests.
func (r *Revision) probeInstance(i *instance) {
	for {
		err := i.pool.Probe(context.Background())
		r.mu.Lock()
		interval := probeInterval
		if r.queuedCount > 0 {
			interval = probeIntervalQueued
		}
		if err == nil {
			i.down = false
			r.broadcastLocked()
		}
		shouldRetry := i.down && !i.removed && r.openCount > 0
		i.probing = shouldRetry
		r.mu.Unlock()
		if !shouldRetry {
			return
		}
		time.Sleep(interval)
	}
}

// addOpenLocked updates requestTime, and adds delta to openCount.
func (r *Revision) addOpenLocked(delta int) {
	now := time.Now()
	r.requestTime += time.Duration(r.openCount) * now.Sub(r.countedAt)
	r.countedAt = now
	r.openCount += delta
	if !r.isActive && r.openCount > 0 {
		r.isActive = true
		r.balancer.addActiveRevision(r)
	}
}

func (r *Revision) collectLoad(window time.Duration) control.Load {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.isActive = false
	r.addOpenLocked(0)
	load := control.Load{Open: r.openCount, Queued: r.queuedCount, Mean: r.requestTime.Seconds() / max(window, time.Microsecond).Seconds()}
	if r.hasRejected {
		load.Queued = max(load.Queued, 1)
	}
	r.requestTime, r.hasRejected = 0, false
	return load
}
