// Package scheduler runs builds in the background, caches their results and limits their concurrency.
package scheduler

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"
	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/core/build/runner"
	"github.com/polyfn/polyfn/core/driver"
)

const (
	// unusedResultTTL exceeds two resync periods, so only results that no reconciliation requests expire.
	unusedResultTTL = 25 * time.Minute

	initialRetryDelay = 2 * time.Second
	// MaxRetryDelay caps the backoff after an error that is cheap to retry, such as an unreachable registry.
	MaxRetryDelay = 30 * time.Second
	// These delays apply to errors that are marked by WithSlowRetry.
	initialSlowRetryDelay, maxSlowRetryDelay = 15 * time.Second, 15 * time.Minute
)

// slowRetryError wraps an error whose retry is expensive, because it starts a pod or an install.
type slowRetryError struct{ error }

func (e slowRetryError) Unwrap() error { return e.error }

// WithSlowRetry marks err as expensive to reproduce, so that the build is retried with longer delays.
func WithSlowRetry(err error) error { return slowRetryError{err} }

// itemState holds the build status, result and retry backoff of an Item.
type itemState struct {
	supersedeGroup, retryKey string
	artifact                 driver.Artifact
	err                      error
	// verifiedAt is when the artifact was last known to exist, and requestedAt when a reconciliation last requested it.
	verifiedAt, requestedAt, retryAt time.Time
	failureCount                     int
	backoff, slowBackoff             backoff.ExponentialBackOff
	running                          bool
	cancel                           context.CancelCauseFunc
}

// Scheduler builds artifacts in the background and caches them, so that a reconciliation never blocks. It retries a
// failed build only when the artifact is requested again.
type Scheduler struct {
	ctx     context.Context
	stop    context.CancelFunc
	enqueue driver.EnqueueFunc
	workers sync.WaitGroup

	mu     sync.Mutex
	states map[types.NamespacedName]map[string]*itemState
}

// New returns a Scheduler that calls enqueue whenever the state of a build changes.
func New(enqueue driver.EnqueueFunc) *Scheduler {
	ctx, stop := context.WithCancel(context.Background())
	return &Scheduler{ctx: ctx, stop: stop, enqueue: enqueue, states: map[types.NamespacedName]map[string]*itemState{}}
}

// Context returns a context that is canceled when Run returns.
func (s *Scheduler) Context() context.Context { return s.ctx }

// EnsureArtifact returns the item's artifact, or a classified error if it is not built yet. It starts the build if the
// item is new, its RetryKey has changed or its backoff has elapsed.
func (s *Scheduler) EnsureArtifact(function types.NamespacedName, item Item) (driver.Artifact, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.states[function] == nil {
		s.states[function] = map[string]*itemState{}
	}
	state, now := s.states[function][item.Key], time.Now()
	if state == nil {
		s.deleteStates(function, func(other *itemState) bool {
			return item.SupersedeGroup != "" && other.supersedeGroup == item.SupersedeGroup
		})
		state = &itemState{supersedeGroup: item.SupersedeGroup, err: item.PendingErr}
		if item.Recorded != nil {
			state.artifact, state.err, state.verifiedAt = *item.Recorded, nil, now
		}
		s.states[function][item.Key] = state
	}
	state.requestedAt = now
	classifiedErr, _ := driver.AsClassified(state.err)
	switch {
	case state.err == nil || s.ctx.Err() != nil || state.running && state.retryKey == item.RetryKey:
	case state.failureCount == 0 || state.retryKey != item.RetryKey:
		if state.running {
			state.cancel(runner.ErrCanceled)
		}
		state.failureCount = 0
		s.startBuild(function, state, item)
	case classifiedErr.Class == driver.ClassStalled:
	case now.Before(state.retryAt):
		return driver.Artifact{}, classifiedErr.WithRetryAfter(state.retryAt.Sub(now))
	default:
		s.startBuild(function, state, item)
	}
	return state.artifact, state.err
}

func (s *Scheduler) startBuild(function types.NamespacedName, state *itemState, item Item) {
	var ctx context.Context
	ctx, state.cancel = context.WithCancelCause(s.ctx)
	state.running, state.retryKey = true, item.RetryKey
	updateState := func(mutate func()) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if ctx.Err() == nil {
			mutate()
			s.enqueue(function)
		}
	}
	s.workers.Go(func() {
		artifact, err := item.Build(ctx, func(progress error) {
			updateState(func() {
				// During a retry, keep the last error, which is more informative than a progress message.
				if reportedErr, _ := driver.AsClassified(progress); state.failureCount == 0 || reportedErr.Class != driver.ClassInProgress {
					state.err = progress
				}
			})
		})
		updateState(func() { state.recordResult(artifact, err) })
	})
}

func (state *itemState) recordResult(artifact driver.Artifact, err error) {
	state.cancel(nil)
	state.running = false
	if err == nil {
		state.artifact, state.err, state.verifiedAt, state.failureCount = artifact, nil, time.Now(), 0
		return
	}
	if state.failureCount == 0 {
		state.backoff = backoff.ExponentialBackOff{InitialInterval: initialRetryDelay, Multiplier: 2, MaxInterval: MaxRetryDelay}
		state.slowBackoff = backoff.ExponentialBackOff{InitialInterval: initialSlowRetryDelay, Multiplier: 2, MaxInterval: maxSlowRetryDelay}
	}
	// Both backoffs advance on every failure, so delay depends only on failureCount and the type of err.
	delay, slowDelay := state.backoff.NextBackOff(), state.slowBackoff.NextBackOff()
	if _, isSlow := errors.AsType[slowRetryError](err); isSlow {
		delay = slowDelay
	}
	state.retryAt = time.Now().Add(delay)
	state.failureCount++
	if state.err = err; !IsClassified(err) {
		state.err = driver.Blocked(runner.ReasonBuildFailed, "%w", err)
	}
}

// IsClassified reports whether err wraps a [driver.Error].
func IsClassified(err error) bool {
	_, ok := driver.AsClassified(err)
	return ok
}

// deleteStates deletes the states of function that match shouldDelete, and cancels their builds. The caller must hold
// mu.
func (s *Scheduler) deleteStates(function types.NamespacedName, shouldDelete func(*itemState) bool) {
	maps.DeleteFunc(s.states[function], func(_ string, state *itemState) bool {
		isMatch := shouldDelete(state)
		if isMatch && state.running {
			state.cancel(runner.ErrCanceled)
		}
		return isMatch
	})
}

// DeleteState cancels the builds of a Function and discards their results.
func (s *Scheduler) DeleteState(function types.NamespacedName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deleteStates(function, func(*itemState) bool { return true })
	delete(s.states, function)
}

// ListArtifacts returns all built artifacts, by namespace.
func (s *Scheduler) ListArtifacts() map[string][]driver.Artifact {
	s.mu.Lock()
	defer s.mu.Unlock()
	artifacts := map[string][]driver.Artifact{}
	for function, states := range s.states {
		for _, state := range states {
			if state.err == nil {
				artifacts[function.Namespace] = append(artifacts[function.Namespace], state.artifact)
			}
		}
	}
	return artifacts
}

// InvalidateMissing schedules a rebuild of each artifact that matches isMissing and was built before checkStartedAt.
func (s *Scheduler) InvalidateMissing(checkStartedAt time.Time, isMissing func(driver.Artifact) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for function, states := range s.states {
		for _, state := range states {
			if state.err == nil && state.verifiedAt.Before(checkStartedAt) && isMissing(state.artifact) {
				state.artifact, state.err = driver.Artifact{}, driver.InProgress(runner.ReasonBuilding, "rebuilding a missing artifact")
				s.enqueue(function)
			}
		}
	}
}

// Run deletes results unused for unusedResultTTL and calls runCheck every interval. When ctx is done, it cancels all
// builds and waits for them to return.
func (s *Scheduler) Run(ctx context.Context, interval time.Duration, runCheck func()) {
	defer s.workers.Wait()
	defer s.stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
		s.mu.Lock()
		for function := range s.states {
			s.deleteStates(function, func(state *itemState) bool { return time.Since(state.requestedAt) > unusedResultTTL })
		}
		s.mu.Unlock()
		runCheck()
	}
}
