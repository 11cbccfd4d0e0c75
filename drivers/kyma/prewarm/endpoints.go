package prewarm

import (
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/polyfn/polyfn/core/protocol/control"
	"github.com/polyfn/polyfn/core/protocol/shimenv"
)

const (
	// pollInterval is the period at which the pod of an extra endpoint is read from the cache.
	pollInterval = 50 * time.Millisecond
	// endpointOverlap is how long an extra endpoint remains after a pod is ready, so that every gateway observes
	// that pod first.
	endpointOverlap = 500 * time.Millisecond
)

// extraEndpoints merges, per revision, the addresses of warm pods and of pods that sent a readiness notification.
type extraEndpoints struct {
	gateways Gateways

	mu        sync.Mutex
	addresses map[control.RevisionKey][]string
}

// add publishes ip as an extra endpoint of key, and returns a function that removes it. It returns nil if ip is
// already published.
func (e *extraEndpoints) add(key control.RevisionKey, ip string) (removeEndpoint func()) {
	address := joinHostPort(ip, shimenv.DefaultPort)
	e.mu.Lock()
	defer e.mu.Unlock()
	if slices.Contains(e.addresses[key], address) {
		return nil
	}
	e.setAddresses(key, append(e.addresses[key], address))
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.setAddresses(key, slices.DeleteFunc(e.addresses[key], func(other string) bool { return other == address }))
	}
}

func (e *extraEndpoints) setAddresses(key control.RevisionKey, addresses []string) {
	if e.addresses[key] = addresses; len(addresses) == 0 {
		delete(e.addresses, key)
	}
	e.gateways.SetExtraEndpoints(key, addresses)
}

func joinHostPort(ip string, port int32) string { return net.JoinHostPort(ip, strconv.Itoa(int(port))) }

// conditionTimer measures how long a condition has been continuously true.
type conditionTimer struct{ since time.Time }

func (c *conditionTimer) hasBeenTrueFor(isTrue bool, duration time.Duration) bool {
	if !isTrue {
		c.since = time.Time{}
	} else if c.since.IsZero() {
		c.since = time.Now()
	}
	return isTrue && time.Since(c.since) >= duration
}
