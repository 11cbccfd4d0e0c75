package serverless

import (
	"context"
	"fmt"
	"slices"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/placement"
)

const usageIndexName = "polyfn.uses"

func newFunctionDependent() driver.Dependent {
	return driver.Dependent{Kind: &v1alpha2.Function{}, NewList: func() client.ObjectList { return &v1alpha2.FunctionList{} }, Uses: listUsedServerlesses}
}

// listUsedServerlesses returns the Serverless names of a Function's current and previous placements. It ignores
// spec.serverlessName; otherwise a Function in a namespace that a Serverless does not admit could block its deletion.
func listUsedServerlesses(obj client.Object) []string {
	function, ok := obj.(*v1alpha2.Function)
	if !ok {
		return nil
	}
	names := []string{function.Status.ServerlessName}
	for _, previousPlacement := range function.Status.PreviousPlacements {
		names = append(names, previousPlacement.ServerlessName)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

// listDependents returns the number of Functions that use serverless, and the names of all objects that use it.
func (r *reconciler) listDependents(ctx context.Context, serverless string) (functionCount int32, names []string, err error) {
	for _, dependent := range r.Dependents {
		gvk, err := r.client.GroupVersionKindFor(dependent.Kind)
		if err != nil {
			return 0, nil, err
		}
		list := dependent.NewList()
		if err := r.client.List(ctx, list, client.MatchingFields{usageIndexName: serverless}, client.UnsafeDisableDeepCopy); err != nil {
			return 0, nil, fmt.Errorf("list %s objects: %w", gvk.Kind, err)
		}
		err = apimeta.EachListItem(list, func(item runtime.Object) error {
			objectMeta, err := apimeta.Accessor(item)
			if err != nil {
				return err
			}
			if _, ok := item.(*v1alpha2.Function); ok {
				functionCount++
			}
			names = append(names, gvk.Kind+" "+objectMeta.GetNamespace()+"/"+objectMeta.GetName())
			return nil
		})
		if err != nil {
			return 0, nil, err
		}
	}
	return functionCount, names, nil
}

// reconcileFinalizer keeps the finalizer only while inUse is true, so that an unused Serverless can be deleted when no
// controller is running.
func (r *reconciler) reconcileFinalizer(ctx context.Context, serverless *v1alpha1.Serverless, inUse bool) (deleted bool, err error) {
	systemNamespace := placement.NewNamespaceMetadata()
	if err := r.client.Get(ctx, client.ObjectKey{Name: meta.SystemNamespace}, systemNamespace); err != nil {
		return false, fmt.Errorf("read the namespace %s: %w", meta.SystemNamespace, err)
	}
	// This controller is deleted with its namespace, after which nothing would remove the finalizer.
	needsFinalizer := inUse && systemNamespace.DeletionTimestamp == nil
	isDeleting := serverless.DeletionTimestamp != nil

	patch := client.MergeFromWithOptions(serverless.DeepCopy(), client.MergeFromWithOptimisticLock{})
	if needsFinalizer && !isDeleting && controllerutil.AddFinalizer(serverless, v1alpha1.InUseFinalizer) ||
		!needsFinalizer && controllerutil.RemoveFinalizer(serverless, v1alpha1.InUseFinalizer) {
		if err := r.client.Patch(ctx, serverless, patch); err != nil {
			return true, client.IgnoreNotFound(err)
		}
	}
	return isDeleting && !needsFinalizer, nil
}
