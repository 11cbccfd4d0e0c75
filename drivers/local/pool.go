package local

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v7"

	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/core/driver"
)

const (
	firstRestartDelay = 100 * time.Millisecond
	maxRestartDelay   = time.Minute
)

func newRestartBackoff() backoff.ExponentialBackOff {
	return backoff.ExponentialBackOff{InitialInterval: firstRestartDelay, Multiplier: 2, MaxInterval: maxRestartDelay}
}

// pool manages the processes of one revision. Driver.mu guards it.
type pool struct {
	driver   *Driver
	function types.NamespacedName
	log      *logFile

	// launch configures new replicas. It is nil if the revision's env has never been resolved.
	launch          *launchConfig
	desiredReplicas int32
	isAutoscaled    bool
	isConfigured    bool
	replicas        []*replica

	// hasLoaded is true once any replica has loaded the handler. failure is the exit error of the last replica, and
	// is cleared when a replica loads the handler.
	hasLoaded    bool
	failure      error
	backoff      backoff.ExponentialBackOff
	restartTimer *time.Timer
	notes        []string
}

type replica struct {
	launch *launchConfig
	// address is empty until the replica accepts requests.
	address    string
	startDrain context.CancelFunc
}

func (p *pool) configure(placement driver.Placement, r driver.Revision) {
	if r.Update.AllowsWrite(p.launch != nil) {
		if newConfig := newLaunchConfig(placement, r); !reflect.DeepEqual(newConfig, p.launch) {
			p.launch, p.failure = newConfig, nil
			p.backoff.Reset()
			p.cancelRestart()
		}
	}
	p.isAutoscaled = placement.Scale.Autoscaled()
	desiredReplicas := min(max(p.desiredReplicas, placement.Scale.Min), placement.Scale.Max)
	if !p.isConfigured && p.isAutoscaled {
		desiredReplicas = max(desiredReplicas, 1)
	}
	p.isConfigured = true
	p.resize(desiredReplicas)
}

func (p *pool) resize(desiredReplicas int32) {
	p.desiredReplicas = desiredReplicas
	if desiredReplicas == 0 {
		p.cancelRestart()
	}
	p.reconcileReplicas()
}

// reconcileReplicas starts and stops replicas to match desiredReplicas. Ready replicas with an outdated launchConfig
// keep running until their replacements are ready.
func (p *pool) reconcileReplicas() {
	var upToDateCount, readyCount int32
	for _, r := range slices.Clone(p.replicas) {
		switch {
		case r.launch != p.launch:
		case upToDateCount == p.desiredReplicas:
			p.removeReplica(r)
		default:
			if upToDateCount++; r.address != "" {
				readyCount++
			}
		}
	}
	for _, r := range slices.Clone(p.replicas) {
		if r.launch != p.launch && (readyCount == p.desiredReplicas || r.address == "") {
			p.removeReplica(r)
		}
	}
	for ; upToDateCount < p.desiredReplicas && p.launch != nil && p.restartTimer == nil && p.driver.lifetimeCtx.Err() == nil; upToDateCount++ {
		p.startReplica()
	}
}

func (p *pool) removeReplica(r *replica) (wasMember bool) {
	r.startDrain()
	previousCount := len(p.replicas)
	p.replicas = slices.DeleteFunc(p.replicas, func(other *replica) bool { return other == r })
	return len(p.replicas) < previousCount
}

func (p *pool) startReplica() {
	drainCtx, startDrain := context.WithCancel(context.Background())
	r := &replica{launch: p.launch, startDrain: startDrain}
	p.replicas = append(p.replicas, r)
	p.driver.processes.Go(func() {
		err := p.driver.runShim(drainCtx, r.launch, p.log, func(address string, notes []string) {
			p.applyMutation(func() {
				r.address, p.notes = address, notes
				p.hasLoaded, p.failure = true, nil
				p.backoff.Reset()
			})
		})
		p.applyMutation(func() {
			if p.removeReplica(r) {
				p.failure = err
				p.scheduleRestart()
			}
		})
	})
}

func (p *pool) scheduleRestart() {
	p.cancelRestart()
	p.restartTimer = time.AfterFunc(p.backoff.NextBackOff(), func() { p.applyMutation(p.cancelRestart) })
}

func (p *pool) cancelRestart() {
	if p.restartTimer != nil {
		p.restartTimer.Stop()
		p.restartTimer = nil
	}
}

// applyMutation calls mutate under Driver.mu, reconciles the replicas and enqueues the Function. The caller must not
// hold Driver.mu.
func (p *pool) applyMutation(mutate func()) {
	p.driver.mu.Lock()
	defer p.driver.mu.Unlock()
	mutate()
	p.reconcileReplicas()
	p.driver.options.Enqueue(p.function)
}

func (p *pool) computeState() driver.RevisionState {
	s := driver.RevisionState{Desired: p.desiredReplicas, RolloutComplete: true, Cause: p.failure}
	for _, r := range p.replicas {
		s.RolloutComplete = s.RolloutComplete && r.launch == p.launch
		if r.address != "" {
			s.Replicas++
			s.Upstream.Addresses = append(s.Upstream.Addresses, r.address)
		}
	}
	canScaleFromZero := p.isAutoscaled && p.hasLoaded && p.failure == nil
	s.Ready = s.Replicas > 0 || canScaleFromZero || !p.isAutoscaled && p.desiredReplicas == 0
	return s
}
