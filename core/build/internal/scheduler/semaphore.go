package scheduler

import (
	"context"
	"slices"
	"sync"
)

// SlotRequest requests one slot of a pool.
type SlotRequest struct {
	// Pool is the name of the pool, and Limit its number of slots.
	Pool  string
	Limit int
	// Tenant is the unit of fairness. One tenant holds at most max(Limit-1, 1) slots.
	Tenant string
	// Key identifies the operation. Requests with the same Key run sequentially, so later requests can reuse the result.
	Key string
}

type waiter struct {
	SlotRequest
	admitted chan struct{}
}

// FairSemaphore grants a free slot to the tenant that holds the fewest slots, and breaks ties in favor of the least
// recently admitted tenant. The zero value is ready to use.
type FairSemaphore struct {
	mu    sync.Mutex
	pools map[string]*pool
}

type pool struct {
	limit            int
	waiting, running []*waiter
	admissionCount   int
	lastAdmission    map[string]int
}

// Acquire blocks until a slot is granted or ctx is done. It calls onQueued if no slot is available immediately.
func (s *FairSemaphore) Acquire(ctx context.Context, request SlotRequest, onQueued func()) (release func(), err error) {
	w := &waiter{SlotRequest: request, admitted: make(chan struct{})}
	s.updatePool(request.Pool, func(p *pool) { p.limit, p.waiting = request.Limit, append(p.waiting, w) })
	release = func() {
		s.updatePool(request.Pool, func(p *pool) {
			isCurrent := func(other *waiter) bool { return other == w }
			p.waiting, p.running = slices.DeleteFunc(p.waiting, isCurrent), slices.DeleteFunc(p.running, isCurrent)
		})
	}
	select {
	case <-w.admitted:
		return release, nil
	default:
		onQueued()
	}
	select {
	case <-w.admitted:
		return release, nil
	case <-ctx.Done():
		release()
		return nil, context.Cause(ctx)
	}
}

func (s *FairSemaphore) updatePool(name string, mutate func(*pool)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pools == nil {
		s.pools = map[string]*pool{}
	}
	if s.pools[name] == nil {
		s.pools[name] = &pool{lastAdmission: map[string]int{}}
	}
	p := s.pools[name]
	mutate(p)
	for nextIndex := p.selectNextWaiter(); nextIndex >= 0; nextIndex = p.selectNextWaiter() {
		w := p.waiting[nextIndex]
		p.waiting, p.running = slices.Delete(p.waiting, nextIndex, nextIndex+1), append(p.running, w)
		p.admissionCount++
		p.lastAdmission[w.Tenant] = p.admissionCount
		close(w.admitted)
	}
	if len(p.running) == 0 && len(p.waiting) == 0 {
		delete(s.pools, name)
	}
}

// selectNextWaiter returns the index of the waiter to admit, or -1.
func (p *pool) selectNextWaiter() int {
	if len(p.running) >= p.limit {
		return -1
	}
	runningCounts, runningKeys := map[string]int{}, map[string]bool{}
	for _, w := range p.running {
		runningCounts[w.Tenant]++
		runningKeys[w.Key] = true
	}
	bestIndex := -1
	computeRank := func(w *waiter) []int { return []int{runningCounts[w.Tenant], p.lastAdmission[w.Tenant]} }
	for i, w := range p.waiting {
		if !runningKeys[w.Key] && runningCounts[w.Tenant] < max(p.limit-1, 1) && (bestIndex < 0 || slices.Compare(computeRank(w), computeRank(p.waiting[bestIndex])) < 0) {
			bestIndex = i
		}
	}
	return bestIndex
}
