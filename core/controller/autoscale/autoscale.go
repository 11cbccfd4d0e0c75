// Package autoscale adjusts the replica count of each revision to its in-flight requests. [Decide] implements the
// scaling policy. An [Autoscaler] passes it the gateways' reports and the drivers' observations, and applies its
// decisions through a [driver.Scaler].
package autoscale

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/polyfn/polyfn/core/controller/gatewaysync"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/protocol/control"
)

const (
	sampleInterval = 200 * time.Millisecond
	// retryInterval is the delay before a replica count that the backend rejected or lost is written again.
	retryInterval = time.Second
	scaleTimeout  = 10 * time.Second
)

// Gateways is the part of a *gatewaysync.Server that the Autoscaler uses.
type Gateways interface {
	Snapshot() gatewaysync.Snapshot
	OnScaleFromZero(func(control.RevisionKey))
	SetFailure(key control.RevisionKey, cause string)
	SetDelayCause(key control.RevisionKey, cause string)
}

// Autoscaler implements function.Autoscaler. Its state is in memory only, and a new leader rebuilds it.
type Autoscaler struct {
	gateways Gateways
	enqueue  driver.EnqueueFunc
	writers  sync.WaitGroup

	mu        sync.Mutex
	functions map[types.NamespacedName]map[string]*revision
}

// revision is the scaling state of a live revision whose driver is a driver.Scaler. Autoscaler.mu guards its fields.
type revision struct {
	key           control.RevisionKey
	scaler        driver.Scaler
	autoscaled    bool
	policy        Policy
	history       History
	lastRequestAt time.Time

	// desiredReplicas is the last result of Decide, and appliedReplicas is the count that the backend has accepted.
	desiredReplicas, appliedReplicas, readyReplicas int32
	isWriting                                       bool
	retryAt                                         time.Time
}

// New returns an Autoscaler to be started on the leader. It calls enqueue when requests are queued for a Function
// that it does not track yet.
func New(gateways Gateways, enqueue driver.EnqueueFunc) *Autoscaler {
	return &Autoscaler{
		gateways:  gateways,
		enqueue:   enqueue,
		functions: map[types.NamespacedName]map[string]*revision{},
	}
}

// Start samples the load every sampleInterval and scales the revisions, until ctx is canceled.
func (a *Autoscaler) Start(ctx context.Context) error {
	a.gateways.OnScaleFromZero(func(key control.RevisionKey) { a.scaleFromZero(ctx, key) })
	ticker := time.NewTicker(sampleInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			a.sampleLoad(ctx)
		case <-ctx.Done():
			a.mu.Lock() // Wait for a concurrent a.writers.Go call; later calls are skipped because ctx is canceled.
			a.gateways.OnScaleFromZero(func(control.RevisionKey) {})
			a.mu.Unlock()
			a.writers.Wait()
			return nil
		}
	}
}

// Track records o, the result of d.Apply for p, and updates the endpoint override of each revision.
func (a *Autoscaler) Track(d driver.Driver, p driver.Placement, o driver.Observed) {
	a.mu.Lock()
	defer a.mu.Unlock()
	previousRevisions, currentRevisions := a.functions[p.Function], map[string]*revision{}
	if scaler, ok := d.(driver.Scaler); ok {
		for id, state := range o.Revisions {
			r := previousRevisions[id]
			if r == nil || r.scaler != scaler || r.autoscaled != p.Scale.Autoscaled() {
				r = &revision{key: control.NewRevisionKey(p.Function, id), scaler: scaler, autoscaled: p.Scale.Autoscaled(), desiredReplicas: state.Desired}
			}
			r.policy = Policy{Min: p.Scale.Min, Max: p.Scale.Max, Target: p.Scale.TargetConcurrency, Idle: p.Scale.IdleTimeout}
			r.appliedReplicas, r.readyReplicas = state.Desired, state.Replicas
			currentRevisions[id] = r
			a.setOverride(r.key, p.Scale, state)
		}
	}
	a.replaceRevisions(p.Function, currentRevisions)
}

// DeleteState stops tracking function, which has been deleted.
func (a *Autoscaler) DeleteState(function types.NamespacedName) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.replaceRevisions(function, nil)
	delete(a.functions, function)
}

func (a *Autoscaler) replaceRevisions(function types.NamespacedName, revisions map[string]*revision) {
	for id, r := range a.functions[function] {
		if revisions[id] == nil {
			a.gateways.SetFailure(r.key, "")
		}
	}
	a.functions[function] = revisions
}

// scaleFromZero scales up the revision key if it has no replicas, without waiting for the next sample.
func (a *Autoscaler) scaleFromZero(ctx context.Context, key control.RevisionKey) {
	a.mu.Lock()
	defer a.mu.Unlock()
	revisions, isTracked := a.functions[key.FunctionName()]
	if !isTracked {
		a.enqueue(key.FunctionName())
	}
	if r := revisions[key.Revision]; r != nil && r.autoscaled && r.desiredReplicas == 0 {
		a.updateReplicas(ctx, r, Sample{InFlight: 1})
	}
}

func (a *Autoscaler) sampleLoad(ctx context.Context) {
	snapshot := a.gateways.Snapshot()
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, revisions := range a.functions {
		for _, r := range revisions {
			activity, hasActivity := snapshot.Revisions[r.key]
			if scaledToZero := r.desiredReplicas == 0 && r.appliedReplicas == 0 && r.policy.Min == 0; !r.autoscaled || scaledToZero && !hasActivity {
				continue
			}
			a.updateReplicas(ctx, r, Sample{
				InFlight: max(activity.Mean, float64(activity.Queued)),
				Active:   activity.Open > 0 || activity.LastActive.After(r.lastRequestAt),
				Partial:  !snapshot.Complete,
			})
			r.lastRequestAt = activity.LastActive
		}
	}
}

func (a *Autoscaler) updateReplicas(ctx context.Context, r *revision, s Sample) {
	s.Time, s.Replicas, s.Ready = time.Now(), r.desiredReplicas, r.readyReplicas
	r.desiredReplicas, r.history = Decide(r.policy, r.history, s)
	r.readyReplicas = min(r.readyReplicas, r.desiredReplicas)

	hasChanged := r.desiredReplicas != s.Replicas
	isRetryDue := r.desiredReplicas != r.appliedReplicas && !s.Time.Before(r.retryAt)
	if (hasChanged || isRetryDue) && !r.isWriting && ctx.Err() == nil {
		r.isWriting = true
		a.writers.Go(func() { a.writeReplicas(ctx, r) })
	}
}

// writeReplicas applies r.desiredReplicas. Each revision has one writer at a time, so counts are applied in order and a
// slow backend delays no other revision.
func (a *Autoscaler) writeReplicas(ctx context.Context, r *revision) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for r.isWriting {
		replicas := r.desiredReplicas
		a.mu.Unlock()
		err := scaleRevision(ctx, r, replicas)
		a.mu.Lock()
		if err == nil {
			r.appliedReplicas = replicas
		}
		r.retryAt = time.Now().Add(retryInterval)
		r.isWriting = r.desiredReplicas != replicas
	}
}

func scaleRevision(ctx context.Context, r *revision, replicas int32) error {
	logger := log.FromContext(ctx).WithValues("function", r.key.FunctionName(), "revision", r.key.Revision, "replicas", replicas)
	scaleCtx, cancel := context.WithTimeout(ctx, scaleTimeout)
	defer cancel()
	err := r.scaler.Scale(scaleCtx, r.key.FunctionName(), r.key.Revision, replicas)
	if err == nil {
		logger.V(1).Info("Scaled")
	} else if ctx.Err() == nil {
		logger.Error(err, "Cannot scale")
	}
	return err
}
