package resource

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/polyfn/polyfn/api/oci/v1beta1"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/core/kube/apply"
	"github.com/polyfn/polyfn/core/kube/refcache"
	"github.com/polyfn/polyfn/drivers/oci/cloud"
)

// +kubebuilder:rbac:groups=oci.oracle.com,resources=functionsapplications;functionsfunctions,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=oci.oracle.com,resources=functionsapplications/status;functionsfunctions/status,verbs=patch
// +kubebuilder:rbac:groups=oci.oracle.com,resources=functionsfunctions/finalizers,verbs=update
// +kubebuilder:rbac:groups=operator.kyma-project.io,resources=serverlesses,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

const (
	// indexApplicationRef indexes FunctionsFunctions by the name of the FunctionsApplication that they reference.
	indexApplicationRef = "spec.applicationRef.name"
	// indexApplicationID indexes FunctionsFunctions whose resource may exist by the OCID of their application.
	indexApplicationID = "status.applicationId"

	workerCount = 4 * maxConcurrency
)

// Options configure the controllers.
type Options struct {
	// InstallID is part of the owner tag of managed resources.
	InstallID  string
	Accounts   *cloud.Accounts
	References *refcache.Cache
	Writer     *apply.Writer
	// Resync is how often a resource is checked for drift. The default is ten minutes.
	Resync time.Duration
	// OrphanAfter is how long a failing deletion may block the deletion of a namespace. The default is two minutes.
	OrphanAfter time.Duration
}

// Setup adds the controllers to mgr, which must cache every FunctionsApplication and FunctionsFunction.
func Setup(ctx context.Context, mgr manager.Manager, options Options) error {
	options.Resync = cmp.Or(options.Resync, 10*time.Minute)
	options.OrphanAfter = cmp.Or(options.OrphanAfter, 2*time.Minute)
	managementLimiters := &limiterRegistry{} // OCI applies one rate limit to both kinds.
	return errors.Join(
		addIndex(ctx, mgr, indexApplicationRef, getApplicationName),
		addIndex(ctx, mgr, indexApplicationID, func(fn *v1beta1.FunctionsFunction) string {
			if !fn.Status.MayExist() {
				return ""
			}
			return string(fn.Status.ApplicationID)
		}),
		setUpApplications(mgr, options, managementLimiters),
		setUpFunctions(mgr, options, managementLimiters),
		setUpProber(mgr, options),
		setUpGarbageCollector(mgr),
	)
}

func setUpApplications(mgr manager.Manager, options Options, limiters *limiterRegistry) error {
	r := newReconciler[*v1beta1.FunctionsApplication](mgr, options, limiters)
	r.newObject = func() *v1beta1.FunctionsApplication { return &v1beta1.FunctionsApplication{} }
	r.newAdapter = func(obj *v1beta1.FunctionsApplication, account *cloud.Account) kindAdapter {
		return &applicationAdapter{FunctionsApplication: obj, api: &account.Management, cache: r.client}
	}
	return r.newBuilder(mgr, &v1beta1.FunctionsApplicationList{}).
		Watches(&v1beta1.FunctionsFunction{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, fn client.Object) []reconcile.Request {
			return listReconcileRequests(ctx, r.client, &v1beta1.FunctionsApplicationList{}, func(app object) bool {
				return app.GetDeletionTimestamp() != nil
			}, client.InNamespace(fn.GetNamespace()))
		}), deletionPredicate).
		Complete(r)
}

func setUpFunctions(mgr manager.Manager, options Options, limiters *limiterRegistry) error {
	r := newReconciler[*v1beta1.FunctionsFunction](mgr, options, limiters)
	r.newObject = func() *v1beta1.FunctionsFunction { return &v1beta1.FunctionsFunction{} }
	r.newAdapter = func(obj *v1beta1.FunctionsFunction, account *cloud.Account) kindAdapter {
		return &functionAdapter{FunctionsFunction: obj, api: &account.Management, cache: r.client, writer: options.Writer}
	}
	return r.newBuilder(mgr, &v1beta1.FunctionsFunctionList{}).
		// Only this controller creates the Secret, and reconciling on that event would cost an OCI request.
		Owns(&corev1.Secret{}, builder.WithPredicates(predicate.Funcs{CreateFunc: rejectEvent[event.CreateEvent]})).
		Watches(&v1beta1.FunctionsApplication{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, app client.Object) []reconcile.Request {
			return listReconcileRequests(ctx, r.client, &v1beta1.FunctionsFunctionList{}, func(fn object) bool {
				return !fn.ResourceStatus().MayExist()
			}, client.InNamespace(app.GetNamespace()), client.MatchingFields{indexApplicationRef: app.GetName()})
		})).
		Complete(r)
}

func setUpProber(mgr manager.Manager, options Options) error {
	p := &prober{accountProvider: newAccountProvider(mgr.GetClient(), options, &limiterRegistry{}), client: mgr.GetClient(), apiReader: mgr.GetAPIReader()}
	probeTargetPredicate := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return getProbeTarget(e.ObjectOld) != getProbeTarget(e.ObjectNew) }}
	return builder.ControllerManagedBy(mgr).
		Named("functionsfunction-probe").
		For(&v1beta1.FunctionsFunction{}, builder.WithPredicates(predicate.NewPredicateFuncs(isRevision), probeTargetPredicate)).
		WatchesRawSource(p.enqueuer).
		WithOptions(controller.Options{MaxConcurrentReconciles: workerCount}).
		Complete(p)
}

func setUpGarbageCollector(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).
		Named("functionsapplication-sweep").
		For(&v1beta1.FunctionsApplication{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&v1beta1.FunctionsFunction{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) []reconcile.Request {
			fn, ok := obj.(*v1beta1.FunctionsFunction)
			if !ok || getApplicationName(fn) == "" {
				return nil
			}
			return []reconcile.Request{{Namespace: fn.Namespace, Name: getApplicationName(fn)}}
		}), deletionPredicate).
		Complete(garbageCollector{mgr.GetClient()})
}

// getProbeTarget returns the generation and OCID to probe, or the zero value if obj is not ready.
func getProbeTarget(obj client.Object) v1beta1.Probe {
	if fn, ok := obj.(*v1beta1.FunctionsFunction); ok && IsReady(fn) {
		return v1beta1.Probe{ObservedGeneration: fn.Generation, OCID: fn.Status.Lifecycle.OCID}
	}
	return v1beta1.Probe{}
}

func newReconciler[O object](mgr manager.Manager, options Options, limiters *limiterRegistry) *reconciler[O] {
	return &reconciler[O]{
		Options: options, accountProvider: newAccountProvider(mgr.GetClient(), options, limiters),
		client: mgr.GetClient(), apiReader: mgr.GetAPIReader(), events: mgr.GetEventRecorder("polyfn"),
	}
}

// newBuilder returns a controller builder with the watches common to both kinds.
func (r *reconciler[O]) newBuilder(mgr manager.Manager, emptyList client.ObjectList) *builder.Builder {
	generationPredicate := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	return builder.ControllerManagedBy(mgr).
		For(r.newObject(), generationPredicate).
		Watches(&v1alpha1.Serverless{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, serverless client.Object) []reconcile.Request {
			list, _ := emptyList.DeepCopyObject().(client.ObjectList)
			return listReconcileRequests(ctx, r.client, list, func(obj object) bool {
				serverlessName := cmp.Or(obj.ResourceSpec().ServerlessName, obj.ResourceStatus().ServerlessName)
				return serverlessName == "" || serverlessName == serverless.GetName()
			})
		}), generationPredicate).
		WatchesRawSource(r.enqueuer).
		WithOptions(controller.Options{MaxConcurrentReconciles: workerCount})
}

var deletionPredicate = builder.WithPredicates(predicate.Funcs{CreateFunc: rejectEvent[event.CreateEvent], UpdateFunc: rejectEvent[event.UpdateEvent]})

func rejectEvent[E any](E) bool { return false }

func listReconcileRequests(ctx context.Context, c client.Reader, list client.ObjectList, isMatch func(object) bool, opts ...client.ListOption) (requests []reconcile.Request) {
	err := c.List(ctx, list, append(opts, client.UnsafeDisableDeepCopy)...)
	if err == nil {
		err = apimeta.EachListItem(list, func(item runtime.Object) error {
			if obj, ok := item.(object); ok && isMatch(obj) {
				requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(obj)})
			}
			return nil
		})
	}
	if err != nil {
		log.FromContext(ctx).Error(err, "Failed to list the objects to reconcile")
	}
	return requests
}

func getApplicationName(fn *v1beta1.FunctionsFunction) string {
	if fn.Spec.ApplicationRef == nil {
		return ""
	}
	return fn.Spec.ApplicationRef.Name
}

func addIndex(ctx context.Context, mgr manager.Manager, name string, extractValue func(*v1beta1.FunctionsFunction) string) error {
	return mgr.GetFieldIndexer().IndexField(ctx, &v1beta1.FunctionsFunction{}, name, func(obj client.Object) []string {
		if fn, ok := obj.(*v1beta1.FunctionsFunction); ok {
			return []string{extractValue(fn)}
		}
		return nil
	})
}
