package function

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
)

// functionState is the in-memory state that is kept between the reconciliations of a Function. It need not survive a
// controller restart.
type functionState struct {
	uid types.UID
	// writtenResourceVersion is the resourceVersion that the last status write returned.
	writtenResourceVersion string
	// progressPendingSince is the time at which the write of a status with Ready=Unknown was first deferred.
	progressPendingSince time.Time
	// drainingSince maps the id of each revision that may have in-flight requests to the time of its removal from the
	// route.
	drainingSince map[string]time.Time
}

// isStale reports whether fn predates the last status write. Reconciling it could undo a step.
func (s *functionState) isStale(fn *v1alpha2.Function) bool {
	order, err := resourceversion.CompareResourceVersion(fn.ResourceVersion, s.writtenResourceVersion)
	return err == nil && order < 0
}

type stateStore struct {
	mu     sync.Mutex
	states map[types.NamespacedName]*functionState
}

// get returns the state of fn. It creates a new state if there is none or fn.UID has changed.
func (s *stateStore) get(fn *v1alpha2.Function) *functionState {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := client.ObjectKeyFromObject(fn)
	if state := s.states[key]; state == nil || state.uid != fn.UID {
		s.states[key] = &functionState{uid: fn.UID}
	}
	return s.states[key]
}

func (s *stateStore) DeleteState(function types.NamespacedName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.states, function)
}
