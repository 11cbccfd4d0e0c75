package worker

import (
	"slices"
	"time"
)

const (
	// pingThreshold is how long a worker with in-flight invocations may send no frame before it is pinged. An
	// invocation sent to a blocked worker cannot be reassigned, while one queued in the shim can.
	pingThreshold = 20 * time.Millisecond
	// overflowDelay is how long a worker may be blocked before an overflow worker is started.
	overflowDelay = time.Second
	// maxOverflowWorkers is the maximum number of workers in addition to App.Workers. Unneeded overflow workers
	// are drained every overflowCheckInterval.
	maxOverflowWorkers    = 2
	overflowCheckInterval = 30 * time.Second

	crashBackoff       = time.Second
	loadFailureBackoff = 10 * time.Second
)

// Every function in this file except removeWorker requires that the caller hold Pool.mu.

func (w *worker) isAvailable() bool {
	return w.loaded && !w.pinged && !w.draining
}

// selectWorker returns the least loaded worker, or nil. Overflow workers are last, so that they receive
// invocations only while another worker is blocked.
func (p *Pool) selectWorker(now time.Time) *worker {
	var leastLoadedWorker *worker
	candidateCount := 0
	for _, w := range p.workers {
		if !w.isAvailable() {
			continue
		}
		if len(w.invocations) > 0 && now.Sub(w.lastActivity) > pingThreshold {
			w.pinged = true
			w.writer.Send(0, kindPing)
			p.watchPing(w, w.lastID)
			continue
		}
		if leastLoadedWorker == nil || len(w.invocations) < len(leastLoadedWorker.invocations) {
			leastLoadedWorker = w
		}
		if candidateCount++; candidateCount == p.app.Workers {
			break
		}
	}
	return leastLoadedWorker
}

// watchPing starts an overflow worker if w does not respond to the ping sent after invocation lastID.
func (p *Pool) watchPing(w *worker, lastID uint32) {
	p.runAfter(overflowDelay, func() {
		if !w.pinged || w.draining || w.lastID != lastID {
			return
		}
		inactiveTime := time.Since(w.lastActivity)
		if len(w.invocations) == 0 && inactiveTime.Seconds() > p.app.Function.TimeoutSeconds {
			w.stuck = true // w is blocked outside any invocation, so no invocation timeout would stop it.
			w.drain()
			return
		}
		if inactiveTime >= overflowDelay {
			p.startOverflowWorker()
		}
		p.watchPing(w, lastID)
	})
}

func (p *Pool) startOverflowWorker() {
	responsiveCount := p.countWorkers(func(w *worker) bool { return !w.draining && !w.pinged })
	if responsiveCount > 0 || p.paused || len(p.workers) >= p.app.Workers+maxOverflowWorkers || !p.hasMemoryForWorker() {
		return
	}
	p.log.Info("Starting an extra worker, because the handler blocks the others")
	if w := p.addWorker(); w != nil {
		p.scheduleOverflowCheck(w)
	}
}

func (p *Pool) scheduleOverflowCheck(overflowWorker *worker) {
	p.runAfter(overflowCheckInterval, func() {
		if p.countWorkers((*worker).isAvailable) > p.app.Workers {
			overflowWorker.drain()
		} else if !overflowWorker.draining && len(p.workers) > p.app.Workers {
			p.scheduleOverflowCheck(overflowWorker)
		}
	})
}

// startMissingWorkers starts workers until there are p.app.Workers.
func (p *Pool) startMissingWorkers() {
	for p.err == nil && !p.paused && p.countWorkers(func(w *worker) bool { return !w.draining }) < p.app.Workers {
		if !p.hasMemoryForWorker() || p.addWorker() == nil {
			return
		}
	}
}

func (p *Pool) addWorker() *worker {
	w, err := startWorker(p)
	if err != nil {
		p.onLoadFailure(err)
		return nil
	}
	p.workers = append(p.workers, w)
	return w
}

// hasMemoryForWorker reports whether the workers, plus a copy of the largest, fit in 3/4 of MemoryBytes.
func (p *Pool) hasMemoryForWorker() bool {
	limit := p.app.Function.MemoryBytes
	if limit == 0 {
		return true
	}
	var totalBytes, maxWorkerBytes int64
	for _, w := range p.workers {
		size := w.process.readPrivateBytes()
		totalBytes, maxWorkerBytes = totalBytes+size, max(maxWorkerBytes, size)
	}
	return totalBytes+maxWorkerBytes <= limit*3/4
}

// removeWorker deletes an exited worker, fails its invocations and replaces it.
func (p *Pool) removeWorker(w *worker) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.workers = slices.DeleteFunc(p.workers, func(other *worker) bool { return other == w })
	w.loadTimer.Stop()
	for _, invocation := range w.invocations {
		invocation.timer.Stop()
		invocation.fail(w.process.exitError())
	}
	w.invocations = nil

	switch {
	case w.stuck:
		p.app.Services.RecordWorkerRestart()
	case w.draining:
	case !w.loaded:
		p.onLoadFailure(w.loadError())
	default:
		p.log.Warn("Replacing a worker", "cause", w.process.exitError())
		p.app.Services.RecordWorkerRestart()
		if w.lastID == 0 && time.Since(w.startTime) < loadFailureBackoff {
			p.pauseStarts(crashBackoff) // w crashed before its first invocation, so back off to avoid a crash loop.
		} else if len(p.workers) == 0 {
			p.paused = false
		}
	}
	w.draining = true
	p.startMissingWorkers()
	p.broadcast()
}

func (p *Pool) onLoadFailure(err error) {
	if p.countWorkers(func(w *worker) bool { return !w.draining }) > 0 {
		p.log.Warn("A worker failed to start", "cause", err)
		p.pauseStarts(loadFailureBackoff)
		return
	}
	if p.err == nil {
		p.err = err
		p.failed <- err
		p.broadcast()
	}
}

func (p *Pool) pauseStarts(delay time.Duration) {
	p.paused = true
	p.runAfter(delay, func() {
		p.paused = false
		p.startMissingWorkers()
	})
}

// runAfter runs action with p.mu held after delay, unless the pool has failed or is closed.
func (p *Pool) runAfter(delay time.Duration, action func()) {
	time.AfterFunc(delay, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.err == nil {
			action()
		}
	})
}

func (p *Pool) countWorkers(predicate func(*worker) bool) int {
	n := 0
	for _, w := range p.workers {
		if predicate(w) {
			n++
		}
	}
	return n
}
