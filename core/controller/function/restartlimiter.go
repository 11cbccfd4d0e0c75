package function

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/core/driver"
)

const (
	// maxParallelRestarts is the maximum number of Functions that restart concurrently without a change to their spec.
	maxParallelRestarts = 5
	// restartSlotTimeout is the time after which a slot expires, so that a stalled restart cannot block other
	// Functions.
	restartSlotTimeout = time.Minute
)

// restartLimiter assigns a bounded number of restart slots in FIFO order.
type restartLimiter struct {
	enqueue driver.EnqueueFunc
	now     func() time.Time

	mu              sync.Mutex
	slots           map[types.NamespacedName]time.Time
	queue           []types.NamespacedName
	queuedFunctions map[types.NamespacedName]bool
}

func newRestartLimiter(enqueue driver.EnqueueFunc, now func() time.Time) *restartLimiter {
	return &restartLimiter{enqueue: enqueue, now: now, slots: map[types.NamespacedName]time.Time{}, queuedFunctions: map[types.NamespacedName]bool{}}
}

// acquireSlot requests a slot for function and reports whether it has one. If not, function is enqueued when a slot is
// assigned, and the caller should retry after restartSlotTimeout.
func (l *restartLimiter) acquireSlot(function types.NamespacedName) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, hasSlot := l.slots[function]; !hasSlot && !l.queuedFunctions[function] {
		l.queuedFunctions[function] = true
		l.queue = append(l.queue, function)
	}
	l.assignSlots()
	_, hasSlot := l.slots[function]
	return hasSlot
}

// DeleteState releases the slot of function, or removes it from the queue.
func (l *restartLimiter) DeleteState(function types.NamespacedName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.slots, function)
	if l.queuedFunctions[function] {
		delete(l.queuedFunctions, function)
		l.queue = slices.DeleteFunc(l.queue, func(other types.NamespacedName) bool { return other == function })
	}
	l.assignSlots()
}

func (l *restartLimiter) assignSlots() {
	maps.DeleteFunc(l.slots, func(_ types.NamespacedName, startedAt time.Time) bool {
		return l.now().Sub(startedAt) >= restartSlotTimeout
	})
	for len(l.slots) < maxParallelRestarts && len(l.queue) > 0 {
		nextFunction := l.queue[0]
		l.queue = l.queue[1:]
		delete(l.queuedFunctions, nextFunction)
		l.slots[nextFunction] = l.now()
		l.enqueue(nextFunction)
	}
}
