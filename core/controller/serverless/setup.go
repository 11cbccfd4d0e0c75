package serverless

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/apply"
	"github.com/polyfn/polyfn/core/kube/placement"
)

// countUpdateDelay is the reconcile delay that batches the creation of many Functions into one update of
// status.functions.
const countUpdateDelay = time.Second

type requestQueue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Setup adds the reconciler to a manager, whose cache must hold every Serverless and Function, and
// the metadata of every namespace and CRD.
func Setup(ctx context.Context, mgr manager.Manager, options Options) error {
	options.Dependents = append([]driver.Dependent{newFunctionDependent()}, options.Dependents...)
	coreClient, err := corev1client.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	uncachedClient, err := client.New(mgr.GetConfig(), client.Options{HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return err
	}
	// enqueue is called only for objects that a reconciliation has read, so requests is initialized before the first
	// call.
	var requests requestQueue
	enqueue := func(serverless types.NamespacedName) { requests.Add(reconcile.Request{NamespacedName: serverless}) }
	r := &reconciler{
		Options:     options,
		client:      mgr.GetClient(),
		secrets:     options.References.NewReader(enqueue),
		services:    newServiceWatcher(coreClient.RESTClient(), enqueue),
		nodes:       &nodeLister{reader: mgr.GetAPIReader()},
		istioClient: uncachedClient,
		istioWriter: apply.NewWriter(uncachedClient, uncachedClient),
	}
	if err := mgr.Add(r.services); err != nil {
		return err
	}

	allServerlessesHandler := handler.EnqueueRequestsFromMapFunc(r.mapToAllServerlesses)
	inSystemNamespace := builder.WithPredicates(predicate.NewPredicateFuncs(func(obj client.Object) bool {
		return obj.GetNamespace() == meta.SystemNamespace || obj.GetNamespace() == "" && obj.GetName() == meta.SystemNamespace
	}))
	b := builder.ControllerManagedBy(mgr).
		For(&v1alpha1.Serverless{}, builder.WithPredicates(predicate.Funcs{UpdateFunc: isNotCountUpdate})).
		Watches(&appsv1.Deployment{}, allServerlessesHandler, inSystemNamespace).
		Watches(&appsv1.DaemonSet{}, allServerlessesHandler).
		Watches(&corev1.Service{}, allServerlessesHandler, inSystemNamespace).
		Watches(placement.NewNamespaceMetadata(), allServerlessesHandler, inSystemNamespace).
		Watches(newCRDMetadata(), allServerlessesHandler).
		WatchesRawSource(source.Func(func(_ context.Context, q requestQueue) error {
			requests = q
			return nil
		}))
	for _, dependent := range options.Dependents {
		if err := mgr.GetFieldIndexer().IndexField(ctx, dependent.Kind, usageIndexName, dependent.Uses); err != nil {
			return err
		}
		b = b.Watches(dependent.Kind, r.newUsageHandler(dependent.Uses))
	}
	return options.Exposer.Watch(b).Complete(r)
}

// isNotCountUpdate filters out updates of status.functions, which would trigger each other while many Functions are
// created or deleted.
func isNotCountUpdate(e event.UpdateEvent) bool {
	oldServerless, _ := e.ObjectOld.(*v1alpha1.Serverless)
	newServerless, _ := e.ObjectNew.(*v1alpha1.Serverless)
	return oldServerless.Status.Functions == newServerless.Status.Functions || oldServerless.Generation != newServerless.Generation
}

func (r *reconciler) mapToAllServerlesses(ctx context.Context, _ client.Object) []reconcile.Request {
	var list v1alpha1.ServerlessList
	if err := r.client.List(ctx, &list, client.InNamespace(meta.SystemNamespace), client.UnsafeDisableDeepCopy); err != nil {
		log.FromContext(ctx).Error(err, "Cannot list the Serverless resources")
	}
	requests := make([]reconcile.Request, len(list.Items))
	for i := range list.Items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&list.Items[i])
	}
	return requests
}

// newUsageHandler enqueues a Serverless when an object starts or stops using it.
func (r *reconciler) newUsageHandler(listServerlessNames func(client.Object) []string) handler.EventHandler {
	enqueueRecount := func(ctx context.Context, q requestQueue, names []string) {
		for _, name := range names {
			serverless, err := placement.GetServerless(ctx, r.client, name)
			if err != nil {
				continue // The Functions of a missing Serverless are counted when it is created.
			}
			delay := countUpdateDelay
			if !slices.Contains(serverless.Finalizers, v1alpha1.InUseFinalizer) {
				delay = 0 // Without the finalizer, serverless could be deleted during the delay.
			}
			q.AddAfter(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(serverless)}, delay)
		}
	}
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q requestQueue) {
			enqueueRecount(ctx, q, listServerlessNames(e.Object))
		},
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q requestQueue) {
			enqueueRecount(ctx, q, listServerlessNames(e.Object))
		},
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q requestQueue) {
			if oldNames, newNames := listServerlessNames(e.ObjectOld), listServerlessNames(e.ObjectNew); !slices.Equal(oldNames, newNames) {
				enqueueRecount(ctx, q, append(oldNames, newNames...))
			}
		},
	}
}
