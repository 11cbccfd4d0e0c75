package balance

import (
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// Limits bound the number of requests that one gateway queues.
type Limits struct {
	PerFunction int
	// Total is the limit across all namespaces. A namespace is rejected once it uses as many slots as remain free, so
	// it gets at most Total/2, which leaves capacity for the others.
	Total int
}

// LimitError indicates that the queue is full.
type LimitError struct {
	// Scope is "Function" or "namespace".
	Scope  string
	Queued int
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("%d requests to this %s are already queued, which is the limit", e.Queued, e.Scope)
}

type quota struct {
	limits Limits

	mu          sync.Mutex
	total       int
	byNamespace map[string]int
	byFunction  map[types.NamespacedName]int
}

func newQuota(limits Limits) *quota {
	return &quota{limits: limits, byNamespace: map[string]int{}, byFunction: map[types.NamespacedName]int{}}
}

func (q *quota) acquire(function types.NamespacedName) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if queued := q.byFunction[function]; queued >= q.limits.PerFunction {
		return &LimitError{Scope: "Function", Queued: queued}
	}
	if queued := q.byNamespace[function.Namespace]; queued >= q.limits.Total-q.total {
		return &LimitError{Scope: "namespace", Queued: queued}
	}
	q.total++
	q.byNamespace[function.Namespace]++
	q.byFunction[function]++
	return nil
}

func (q *quota) release(function types.NamespacedName) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.total--
	decrementCount(q.byNamespace, function.Namespace)
	decrementCount(q.byFunction, function)
}

func (q *quota) countQueued() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.total
}

func decrementCount[K comparable](counts map[K]int, key K) {
	if counts[key]--; counts[key] == 0 {
		delete(counts, key)
	}
}
