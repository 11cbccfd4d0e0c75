package function

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/kube/placement"
	"github.com/polyfn/polyfn/core/model/resolve"
)

type requestQueue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// workerCount exceeds the core count, because workers mostly wait for the API server.
const workerCount = 16

// Setup adds the Function controller to a manager.
func Setup(mgr manager.Manager, options Options) error {
	r := &Reconciler{
		Options:        options,
		client:         mgr.GetClient(),
		eventRecorder:  mgr.GetEventRecorder("polyfn"),
		restartLimiter: newRestartLimiter(options.Enqueuer.Enqueue, time.Now),
		states:         stateStore{states: map[types.NamespacedName]*functionState{}},
	}
	metadataChanged := predicate.Or(predicate.LabelChangedPredicate{}, predicate.AnnotationChangedPredicate{})
	b := builder.ControllerManagedBy(mgr).
		For(&v1alpha2.Function{}, builder.WithPredicates(predicate.Or(predicate.GenerationChangedPredicate{}, metadataChanged, uidChanged))).
		Watches(&v1alpha1.Serverless{}, handler.Funcs{
			CreateFunc: func(ctx context.Context, _ event.CreateEvent, q requestQueue) { r.enqueueFunctions(ctx, q) },
			DeleteFunc: func(ctx context.Context, _ event.DeleteEvent, q requestQueue) { r.enqueueFunctions(ctx, q) },
			UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q requestQueue) {
				if !equality.Semantic.DeepEqual(extractFunctionInputs(e.ObjectOld), extractFunctionInputs(e.ObjectNew)) {
					r.enqueueFunctions(ctx, q)
				}
			},
		}).
		Watches(placement.NewNamespaceMetadata(), handler.Funcs{
			UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q requestQueue) {
				r.enqueueFunctions(ctx, q, client.InNamespace(e.ObjectNew.GetName()))
			},
		}, builder.WithPredicates(metadataChanged)).
		WatchesRawSource(options.Enqueuer).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workerCount,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](20*time.Millisecond, time.Minute),
		})
	labelHandler := handler.EnqueueRequestsFromMapFunc(mapToFunction)
	for _, kind := range append([]client.Object{&appsv1.ControllerRevision{}}, options.Kinds...) {
		b = b.Watches(kind, labelHandler)
	}
	c, err := b.Build(r)
	if err != nil {
		return err
	}
	r.kindWatcher = newKindWatcher(mgr.GetClient(), func(kind client.Object) error {
		return c.Watch(source.Kind(mgr.GetCache(), kind, labelHandler))
	})
	return nil
}

// uidChanged detects a Function that was deleted and recreated while the watch was disconnected.
var uidChanged = predicate.Funcs{
	UpdateFunc: func(e event.UpdateEvent) bool { return e.ObjectOld.GetUID() != e.ObjectNew.GetUID() },
}

func mapToFunction(_ context.Context, obj client.Object) []reconcile.Request {
	name := obj.GetLabels()[meta.LabelFunction]
	if name == "" {
		return nil
	}
	return []reconcile.Request{{Namespace: obj.GetNamespace(), Name: name}}
}

// extractFunctionInputs returns the parts of a Serverless that Functions depend on. It omits usage counts and
// health, which change often and affect no Function.
func extractFunctionInputs(obj client.Object) []any {
	serverless, ok := obj.(*v1alpha1.Serverless)
	if !ok {
		return nil
	}
	settings, _ := resolve.Settings(serverless)
	return []any{settings, serverless.Generation, serverless.Status.ObservedGeneration}
}

// enqueueFunctions enqueues the Functions that match opts at low priority, so that they do not delay a Function whose
// spec has changed.
func (r *Reconciler) enqueueFunctions(ctx context.Context, q requestQueue, opts ...client.ListOption) {
	var functions v1alpha2.FunctionList
	if err := r.client.List(ctx, &functions, append(opts, client.UnsafeDisableDeepCopy)...); err != nil {
		log.FromContext(ctx).Error(err, "Cannot list Functions")
		return
	}
	for i := range functions.Items {
		request := reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&functions.Items[i])}
		if priorityQueue, ok := q.(priorityqueue.PriorityQueue[reconcile.Request]); ok {
			priorityQueue.AddWithOpts(priorityqueue.AddOpts{Priority: new(handler.LowPriority)}, request)
		} else {
			q.Add(request)
		}
	}
}
