package gatewaysync

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/core/protocol/control"
)

// IsAcknowledged reports whether every gateway has applied generation, or a later one, of the route
// of function. If it returns false, function is enqueued when the condition becomes true.
func (s *Server) IsAcknowledged(function types.NamespacedName, generation int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hasAllReportsLocked() && s.isAcknowledgedLocked(function, generation) {
		return true
	}
	s.pendingGenerations[function] = generation
	return false
}

// IsDrained reports whether no gateway has an in-flight or queued request for revision. If it returns
// false, function is enqueued when the condition becomes true.
func (s *Server) IsDrained(function types.NamespacedName, revision string) bool {
	key := control.NewRevisionKey(function, revision)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isCompleteLocked() && s.isIdleLocked(key) {
		return true
	}
	s.pendingDrains[key] = struct{}{}
	return false
}

func (s *Server) isAcknowledgedLocked(function types.NamespacedName, generation int64) bool {
	for gateway := range s.sessions {
		if gateway.routeGenerations[function] < generation {
			return false
		}
	}
	return true
}

func (s *Server) isIdleLocked(key control.RevisionKey) bool {
	for gateway := range s.sessions {
		if gateway.loads[key].Open > 0 {
			return false
		}
	}
	return true
}

// enqueueUnblockedFunctions enqueues the Functions whose pending acknowledgement or drain has completed.
func (s *Server) enqueueUnblockedFunctions() {
	var unblockedFunctions []types.NamespacedName
	s.mu.Lock()
	if s.hasAllReportsLocked() {
		for function, generation := range s.pendingGenerations {
			if s.isAcknowledgedLocked(function, generation) {
				delete(s.pendingGenerations, function)
				unblockedFunctions = append(unblockedFunctions, function)
			}
		}
	}
	if s.isCompleteLocked() {
		for key := range s.pendingDrains {
			if s.isIdleLocked(key) {
				delete(s.pendingDrains, key)
				unblockedFunctions = append(unblockedFunctions, key.FunctionName())
			}
		}
	}
	s.mu.Unlock()
	for _, function := range unblockedFunctions {
		s.options.Enqueue(function)
	}
}
