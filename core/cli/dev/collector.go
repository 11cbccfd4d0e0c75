package dev

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/polyfn/polyfn/api/meta"
	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
)

// garbageCollector replaces two controllers of kube-controller-manager: it garbage-collects the objects of a deleted
// Function, and deletes the contents of a terminating namespace.
type garbageCollector struct {
	cache client.Reader
	admin client.Client
}

func addCollectors(mgr manager.Manager, admin client.Client) error {
	c := garbageCollector{cache: mgr.GetClient(), admin: admin}
	return errors.Join(
		builder.ControllerManagedBy(mgr).Named("garbage").For(&v1alpha2.Function{}).
			Owns(&routing.FunctionRoute{}).Owns(&corev1.Service{}).Owns(&corev1.Secret{}).Owns(&appsv1.ControllerRevision{}).
			Complete(reconcile.Func(c.collectOrphans)),
		builder.ControllerManagedBy(mgr).Named("namespaces").For(&corev1.Namespace{}, builder.OnlyMetadata).
			Complete(reconcile.Func(c.finalizeNamespace)),
	)
}

func (c garbageCollector) collectOrphans(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var fn v1alpha2.Function
	if err := c.cache.Get(ctx, request.NamespacedName, &fn); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	for _, list := range []client.ObjectList{&routing.FunctionRouteList{}, &corev1.ServiceList{}, &corev1.SecretList{}, &appsv1.ControllerRevisionList{}} {
		if err := c.cache.List(ctx, list, client.InNamespace(request.Namespace), client.MatchingLabels{meta.LabelFunction: request.Name}); err != nil {
			return reconcile.Result{}, err
		}
		err := apimeta.EachListItem(list, func(item runtime.Object) error {
			child, _ := item.(client.Object)
			if owner := metav1.GetControllerOf(child); owner != nil && owner.UID != fn.UID {
				return c.deleteIfOrphan(ctx, child, owner)
			}
			return nil
		})
		if err != nil {
			return reconcile.Result{}, err
		}
	}
	return reconcile.Result{}, nil
}

// deleteIfOrphan reads owner from the API server, since the cache may not contain a new owner yet.
func (c garbageCollector) deleteIfOrphan(ctx context.Context, child client.Object, owner *metav1.OwnerReference) error {
	var fn v1alpha2.Function
	err := c.admin.Get(ctx, client.ObjectKey{Namespace: child.GetNamespace(), Name: owner.Name}, &fn)
	if client.IgnoreNotFound(err) != nil || fn.UID == owner.UID {
		return err
	}
	return client.IgnoreNotFound(c.admin.Delete(ctx, child, client.Preconditions{UID: new(child.GetUID())}))
}

func (c garbageCollector) finalizeNamespace(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var namespace corev1.Namespace
	if err := c.admin.Get(ctx, request.NamespacedName, &namespace); err != nil || namespace.DeletionTimestamp.IsZero() {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	for _, kind := range []client.Object{&v1alpha2.Function{}, &corev1.Service{}, &corev1.Secret{}, &corev1.ConfigMap{}, &corev1.ServiceAccount{}, &corev1.Event{}} {
		if err := c.admin.DeleteAllOf(ctx, kind, client.InNamespace(namespace.Name)); err != nil {
			return reconcile.Result{}, err
		}
	}
	namespace.Spec.Finalizers = nil
	return reconcile.Result{}, client.IgnoreNotFound(c.admin.SubResource("finalize").Update(ctx, &namespace))
}
