package resource

import (
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/polyfn/polyfn/api/oci/v1beta1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
)

// LabelShared is "true" on a FunctionsApplication that is deleted once no function references it.
const LabelShared = "polyfn.io/shared"

// gcGracePeriod is the time allowed for the first function of a new application to be created.
const gcGracePeriod = 5 * time.Second

// garbageCollector deletes unreferenced shared applications. Owner references are not used, because every new Function
// would update the application to add one.
type garbageCollector struct{ client client.Client }

func (s garbageCollector) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var app v1beta1.FunctionsApplication
	if err := s.client.Get(ctx, request.NamespacedName, &app); err != nil || app.Labels[LabelShared] != "true" || app.DeletionTimestamp != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	var childFunctions v1beta1.FunctionsFunctionList
	err := s.client.List(ctx, &childFunctions, client.InNamespace(app.Namespace), client.MatchingFields{indexApplicationRef: app.Name}, client.Limit(1))
	if err != nil || len(childFunctions.Items) > 0 {
		return reconcile.Result{}, err
	}
	if remaining := gcGracePeriod - time.Since(app.CreationTimestamp.Time); remaining > 0 {
		return reconcile.Result{RequeueAfter: remaining}, nil
	}
	var functions v1alpha2.FunctionList
	if err := s.client.List(ctx, &functions, client.InNamespace(app.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.Result{}, err
	}
	if slices.ContainsFunc(functions.Items, isAwaitingDeployment) {
		return reconcile.Result{RequeueAfter: gcGracePeriod}, nil
	}
	return reconcile.Result{}, client.IgnoreNotFound(s.client.Delete(ctx, &app, client.Preconditions{UID: &app.UID}))
}

// isAwaitingDeployment reports whether fn may still need an application: either it has not been reconciled, which can
// be slow after a large restore, or it has no serving revision on OCI.
func isAwaitingDeployment(fn v1alpha2.Function) bool {
	return fn.Status.ObservedGeneration <= 0 || fn.Status.Driver == "oci" && fn.Status.ServingRevision == ""
}
