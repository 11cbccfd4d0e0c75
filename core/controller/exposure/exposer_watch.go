package exposure

import (
	"context"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
)

type requestQueue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// listenerNamespace is a namespace with a route on a listener. The zero value represents a route that is not public.
type listenerNamespace struct {
	port      int32
	namespace string
}

func getListenerNamespace(obj client.Object) listenerNamespace {
	if route, ok := obj.(*routing.FunctionRoute); ok && route.Spec.Public != nil {
		return listenerNamespace{port: route.Spec.Public.Port, namespace: route.Namespace}
	}
	return listenerNamespace{}
}

func (e *Exposer) newListenerHandler() handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, obj client.Object) []reconcile.Request {
		if obj.GetNamespace() != meta.SystemNamespace || obj.GetLabels()[labelExposure] == "" {
			return nil
		}
		return e.listReconcileRequests(ctx)
	})
}

// newRouteHandler enqueues only for a namespace's first and last route on a listener. Each reconciliation lists all
// routes, so enqueuing for every route would make creating many Functions quadratic.
func (e *Exposer) newRouteHandler() handler.EventHandler {
	routeCounts := map[listenerNamespace]int{} // An informer calls a handler from one goroutine.
	updateCounts := func(ctx context.Context, q requestQueue, oldKey, newKey listenerNamespace) {
		if oldKey == newKey {
			return
		}
		routeCounts[oldKey]--
		routeCounts[newKey]++
		wasLastRoute, isFirstRoute := oldKey != listenerNamespace{} && routeCounts[oldKey] == 0, newKey != listenerNamespace{} && routeCounts[newKey] == 1
		if wasLastRoute {
			delete(routeCounts, oldKey)
		}
		if wasLastRoute || isFirstRoute {
			for _, request := range e.listReconcileRequests(ctx) {
				q.Add(request)
			}
		}
	}
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, ev event.CreateEvent, q requestQueue) {
			updateCounts(ctx, q, listenerNamespace{}, getListenerNamespace(ev.Object))
		},
		UpdateFunc: func(ctx context.Context, ev event.UpdateEvent, q requestQueue) {
			updateCounts(ctx, q, getListenerNamespace(ev.ObjectOld), getListenerNamespace(ev.ObjectNew))
		},
		DeleteFunc: func(ctx context.Context, ev event.DeleteEvent, q requestQueue) {
			updateCounts(ctx, q, getListenerNamespace(ev.Object), listenerNamespace{})
		},
	}
}

// listReconcileRequests returns a request for each Serverless. It always includes v1alpha1.DefaultName, so that Prune
// runs after the last Serverless is deleted.
func (e *Exposer) listReconcileRequests(ctx context.Context) []reconcile.Request {
	requests := []reconcile.Request{{Namespace: meta.SystemNamespace, Name: v1alpha1.DefaultName}}
	serverlesses, err := e.listServerlesses(ctx)
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot list the Serverless resources to enqueue")
	}
	for i := range serverlesses {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&serverlesses[i])})
	}
	return requests
}
