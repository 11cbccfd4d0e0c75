package resource

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/oci/v1beta1"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/placement"
)

const (
	// ReasonOrphaned is the reason of the event that reports a resource orphaned in OCI.
	ReasonOrphaned = "Orphaned"

	// slowDeletionFactor multiplies OrphanAfter for a deletion that is slow but has not failed.
	slowDeletionFactor = 5
	// maxEventCauseLength keeps an event within the API server's limit of 1 KB.
	maxEventCauseLength = 300
)

// releaseAfterDeletion reports whether the finalizer of obj can be removed, given resultErr, the result of the
// deletion. It records an event if the removal orphans the resource.
func (r *reconciler[O]) releaseAfterDeletion(ctx context.Context, obj O, resultErr error) bool {
	status := obj.ResourceStatus()
	switch {
	case resultErr == nil:
		return true
	case driver.IsFailure(resultErr) && status.ServerlessName != "" && !status.MayExist():
		return true // OCI rejected every create request, so an object with an invalid ID can be deleted.
	case r.isDeletionOverdue(obj, resultErr) && r.isNamespaceTerminating(ctx, obj):
		r.reportOrphan(ctx, obj, resultErr)
		return true
	default:
		return false
	}
}

func (r *reconciler[O]) isDeletionOverdue(obj O, resultErr error) bool {
	timeSinceDeletion := time.Since(obj.GetDeletionTimestamp().Time)
	phase := obj.ResourceStatus().Lifecycle.Current()
	isFailing := driver.IsFailure(resultErr) && phase.Type == v1beta1.PhaseFailed
	return isFailing && min(timeSinceDeletion, time.Since(phase.LastTransitionTime.Time)) > r.OrphanAfter || timeSinceDeletion > slowDeletionFactor*r.OrphanAfter
}

func (r *reconciler[O]) isNamespaceTerminating(ctx context.Context, obj O) bool {
	namespace := placement.NewNamespaceMetadata()
	return r.client.Get(ctx, client.ObjectKey{Name: obj.GetNamespace()}, namespace) == nil && namespace.DeletionTimestamp != nil
}

// reportOrphan logs the orphan and records an event on the Serverless, because an event on obj would be deleted
// with its namespace.
func (r *reconciler[O]) reportOrphan(ctx context.Context, obj O, cause error) {
	status := obj.ResourceStatus()
	id := cmp.Or(string(status.Lifecycle.OCID), fmt.Sprintf("anything tagged %s=%s", ownerTag, computeOwnerTag(r.InstallID, obj)))
	log.FromContext(ctx).Error(cause, "Orphaning an OCI resource because its namespace is being deleted", "orphan", id, "region", status.Region)

	serverless := &corev1.ObjectReference{
		APIVersion: v1alpha1.GroupVersion.String(), Kind: "Serverless",
		Namespace: meta.SystemNamespace, Name: cmp.Or(status.ServerlessName, obj.ResourceSpec().ServerlessName, "default"),
	}
	// Passing obj as the related object prevents the events of several orphans from being merged.
	r.events.Eventf(serverless, obj, corev1.EventTypeWarning, ReasonOrphaned, "Delete",
		"%s, of %s/%s, is left in OCI: %.*s", id, obj.GetNamespace(), obj.GetName(), maxEventCauseLength, cause.Error())
}
