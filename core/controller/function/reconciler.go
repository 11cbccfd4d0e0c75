// Package function reconciles Functions. It defines the order of the steps (reconcile.go) and the resulting status;
// other packages implement the steps.
package function

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/controller/envconfig"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/enqueue"
	"github.com/polyfn/polyfn/core/kube/revisionstore"
)

// cacheLag is the expected delay before the cache reflects a write.
const cacheLag = 5 * time.Millisecond

// Backend is a driver with the packager that builds its artifacts.
type Backend struct {
	Info     driver.Info
	Driver   driver.Driver
	Packager driver.Packager
}

// Options are the dependencies of a Reconciler.
type Options struct {
	Backends   []Backend
	Revisions  *revisionstore.Store
	EnvReader  *envconfig.Reader
	Publisher  Publisher
	Gateways   Gateways
	Autoscaler Autoscaler
	Scheduler  Scheduler
	Subscriber Subscriber
	// Enqueuer lets the dependencies above enqueue a Function.
	Enqueuer *enqueue.Enqueuer
	// Kinds are the kinds that Publisher and Scheduler create.
	Kinds []client.Object
	// StateCleaners are additional components whose per-Function state is deleted with the Function.
	StateCleaners []driver.StateCleaner
}

// Reconciler reconciles Functions.
type Reconciler struct {
	Options
	client         client.Client
	eventRecorder  events.EventRecorder
	kindWatcher    *kindWatcher
	restartLimiter *restartLimiter
	states         stateStore
}

// Reconcile runs one reconciliation of the Function in request. It does not wait for builds or rollouts.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var fn v1alpha2.Function
	if err := r.client.Get(ctx, request.NamespacedName, &fn); apierrors.IsNotFound(err) {
		r.deleteState(request.NamespacedName)
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	if !fn.DeletionTimestamp.IsZero() {
		return reconcile.Result{}, nil // The garbage collector deletes its objects by their owner references.
	}
	state := r.states.get(&fn)
	if state.isStale(&fn) {
		return reconcile.Result{RequeueAfter: cacheLag}, nil
	}
	writer, report := &statusWriter{client: r.client, eventRecorder: r.eventRecorder, state: state, storedFunction: &fn}, newReport(&fn)
	report.running.addErrors(r.reconcileFunction(ctx, &fn, state, writer, report))
	return finishReconcile(ctx, writer, report)
}

func (r *Reconciler) deleteState(function types.NamespacedName) {
	cleaners := append([]driver.StateCleaner{r.Autoscaler, r.Publisher, r.restartLimiter, &r.states}, r.StateCleaners...)
	for _, backend := range r.Backends {
		cleaners = append(cleaners, backend.Packager)
		if cleaner, ok := backend.Driver.(driver.StateCleaner); ok {
			cleaners = append(cleaners, cleaner)
		}
	}
	for _, cleaner := range cleaners {
		cleaner.DeleteState(function)
	}
}
