// Package enqueue lets code outside a controller request a reconciliation.
package enqueue

import (
	"context"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Enqueuer is a controller source for events that no watch delivers. Its zero value is ready to use.
type Enqueuer struct {
	queue atomic.Pointer[queue]
}

// Enqueue requests a reconciliation of key. Before the controller starts it is a no-op, because a
// starting controller reconciles every object.
func (e *Enqueuer) Enqueue(key types.NamespacedName) {
	if q := e.queue.Load(); q != nil {
		(*q).Add(reconcile.Request{NamespacedName: key})
	}
}

// Start implements source.Source.
func (e *Enqueuer) Start(_ context.Context, q queue) error {
	e.queue.Store(&q)
	return nil
}
