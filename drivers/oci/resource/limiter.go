package resource

import (
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"
)

const (
	// maxConcurrency bounds the concurrent reconciliations for one Serverless. It is a fraction of workerCount, so that
	// a slow tenancy cannot starve other tenancies.
	maxConcurrency = 16
	minBackoff     = 100 * time.Millisecond
	maxBackoff     = 30 * time.Second
)

// concurrencyLimiter limits the reconciliations that use one Serverless's credentials. It never blocks: a rejected
// caller registers a callback and releases its worker.
//
// OCI does not publish its rate limit, so the window adapts as in TCP congestion control (AIMD): each success
// increases it, and each 429 halves it and pauses the limiter for a backoff interval.
type concurrencyLimiter struct {
	mu       sync.Mutex
	window   float64
	inFlight int
	backoff  backoff.ExponentialBackOff
	isPaused bool
	queue    []waiter
	isQueued map[any]bool
}

type waiter struct {
	key        any
	onSlotFree func()
}

// tryAcquire acquires a slot, which the caller must release. If no slot is free, it returns false and calls onSlotFree
// when a slot becomes free.
func (l *concurrencyLimiter) tryAcquire(key any, onSlotFree func()) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.countFreeSlots() > 0 {
		l.inFlight++
		return true
	}
	if !l.isQueued[key] {
		l.isQueued[key] = true
		l.queue = append(l.queue, waiter{key, onSlotFree})
	}
	return false
}

func (l *concurrencyLimiter) release(wasThrottled bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inFlight--
	switch {
	case l.isPaused: // This reconciliation started before the pause, so its result is stale.
	case wasThrottled:
		l.window = max(1, l.window/2)
		l.isPaused = true
		time.AfterFunc(l.backoff.NextBackOff(), l.resume)
	default:
		l.window = min(maxConcurrency, l.window+1/l.window)
		l.backoff.Reset()
	}
	l.notifyWaiters()
}

func (l *concurrencyLimiter) resume() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.isPaused = false
	l.notifyWaiters()
}

func (l *concurrencyLimiter) countFreeSlots() int {
	if l.isPaused {
		return 0
	}
	return max(0, int(l.window)-l.inFlight)
}

func (l *concurrencyLimiter) notifyWaiters() {
	notifiedWaiters := l.queue[:min(l.countFreeSlots(), len(l.queue))]
	for _, w := range notifiedWaiters {
		delete(l.isQueued, w.key)
		w.onSlotFree()
	}
	l.queue = l.queue[len(notifiedWaiters):]
	if len(notifiedWaiters) > 0 && len(l.queue) > 0 && l.inFlight == 0 {
		time.AfterFunc(minBackoff, l.notifyIfIdle)
	}
}

// notifyIfIdle advances the queue if all notified objects were deleted before they acquired a slot.
func (l *concurrencyLimiter) notifyIfIdle() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.inFlight == 0 {
		l.notifyWaiters()
	}
}

// limiterRegistry holds one concurrencyLimiter per Serverless.
type limiterRegistry struct {
	mu     sync.Mutex
	byName map[string]*concurrencyLimiter
}

func (r *limiterRegistry) getOrCreate(serverless string) *concurrencyLimiter {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byName == nil {
		r.byName = map[string]*concurrencyLimiter{}
	}
	if r.byName[serverless] == nil {
		r.byName[serverless] = &concurrencyLimiter{
			window:   maxConcurrency,
			backoff:  backoff.ExponentialBackOff{InitialInterval: minBackoff, Multiplier: 2, MaxInterval: maxBackoff},
			isQueued: map[any]bool{},
		}
	}
	return r.byName[serverless]
}
