package resource

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/polyfn/polyfn/api/oci/v1beta1"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/drivers/oci/cloud"
)

const (
	// maxPollInterval bounds the delay between reconciliations while an operation is in progress.
	maxPollInterval = 30 * time.Second
	// resyncJitter spreads the resyncs of objects that were created at the same time.
	resyncJitter = 0.2
)

// reconciler reconciles the objects of one kind.
type reconciler[O object] struct {
	Options
	*accountProvider
	client client.Client
	// apiReader bypasses the cache, because each reconciliation depends on the status that the previous one wrote.
	apiReader  client.Reader
	events     events.EventRecorder
	newObject  func() O
	newAdapter func(O, *cloud.Account) kindAdapter
}

func (r *reconciler[O]) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	obj := r.newObject()
	if err := r.apiReader.Get(ctx, request.NamespacedName, obj); err != nil {
		if apierrors.IsNotFound(err) {
			r.deleteState(request.NamespacedName)
		}
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	storedObject, _ := obj.DeepCopyObject().(O)
	isDeleting := obj.GetDeletionTimestamp() != nil
	if isDeleting && (obj.ResourceSpec().IsRetained() || !controllerutil.ContainsFinalizer(obj, v1beta1.Finalizer)) {
		return reconcile.Result{}, r.setFinalizer(ctx, storedObject, controllerutil.RemoveFinalizer)
	}

	resultErr := r.runWithAccount(ctx, obj, func(account *cloud.Account, serverless string) error {
		rec := r.newReconciliation(obj, storedObject, account)
		if isDeleting {
			return rec.deleteResource(ctx)
		}
		rec.status.ServerlessName, rec.status.Region = serverless, account.Region
		return rec.syncResource(ctx)
	})
	if isDeleting && r.releaseAfterDeletion(ctx, obj, resultErr) {
		return reconcile.Result{}, r.setFinalizer(ctx, storedObject, controllerutil.RemoveFinalizer)
	}
	if errors.Is(resultErr, errQueued) {
		return reconcile.Result{RequeueAfter: maxRetryDelay}, nil
	}
	if isDeleting && driver.IsFailure(resultErr) {
		resultErr = fmt.Errorf("%w; to leave the resource in OCI, set spec.deletionPolicy to Retain", resultErr)
	}
	if obj.ResourceStatus().ObservedGeneration != obj.GetGeneration() {
		r.backoff.Forget(request.NamespacedName)
	}
	updateConditions(obj, resultErr)
	return reconcile.Result{RequeueAfter: r.computeRequeueDelay(obj, resultErr)}, r.writeStatus(ctx, obj, storedObject)
}

func (r *reconciler[O]) newReconciliation(obj, storedObject O, account *cloud.Account) *reconciliation {
	rec := &reconciliation{adapter: r.newAdapter(obj, account), account: account, spec: obj.ResourceSpec(), status: obj.ResourceStatus()}
	if !rec.spec.IsBound() {
		rec.owner = computeOwnerTag(r.InstallID, obj)
	}
	rec.ensureFinalizer = func(ctx context.Context) error {
		if rec.spec.IsRetained() {
			return nil
		}
		return r.setFinalizer(ctx, storedObject, controllerutil.AddFinalizer)
	}
	return rec
}

// computeRequeueDelay returns the delay until the next reconciliation. Stalled objects are retried too, because no
// event signals that a missing image was pushed or a permission granted.
func (r *reconciler[O]) computeRequeueDelay(obj O, resultErr error) time.Duration {
	key := client.ObjectKeyFromObject(obj)
	if resultErr == nil {
		r.backoff.Forget(key)
		return wait.Jitter(r.Resync, resyncJitter)
	}
	delay := min(r.backoff.When(key), r.Resync)
	if !driver.IsFailure(resultErr) || obj.GetDeletionTimestamp() != nil {
		delay = min(delay, maxPollInterval)
	}
	return delay
}

func (r *reconciler[O]) setFinalizer(ctx context.Context, storedObject O, mutate func(client.Object, string) bool) error {
	updatedObject, _ := storedObject.DeepCopyObject().(O)
	if !mutate(updatedObject, v1beta1.Finalizer) {
		return nil
	}
	if err := r.client.Patch(ctx, updatedObject, client.MergeFromWithOptions(storedObject, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("write the finalizer: %w", err)
	}
	storedObject.SetFinalizers(updatedObject.GetFinalizers())
	return nil
}

// writeStatus patches the status of obj if it differs from storedObject. It uses no optimistic lock, because a
// completed OCI operation must be recorded even if the spec has changed.
func (r *reconciler[O]) writeStatus(ctx context.Context, obj, storedObject O) error {
	obj.SetFinalizers(storedObject.GetFinalizers())
	if equality.Semantic.DeepEqual(obj, storedObject) {
		return nil
	}
	return client.IgnoreNotFound(r.client.Status().Patch(ctx, obj, client.MergeFrom(storedObject)))
}
