package resource

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/oracle/oci-go-sdk/v65/common"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polyfn/polyfn/api/oci/v1beta1"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/apply"
	"github.com/polyfn/polyfn/drivers/oci/cloud"
)

const (
	reasonMismatch     = "Mismatch"
	reasonHasFunctions = "HasFunctions"
	reasonInProgress   = "InProgress"
)

// reconciliation holds the state of one Reconcile call. It starts at most one write in OCI and never waits for it
// to complete.
type reconciliation struct {
	adapter kindAdapter
	account *cloud.Account
	spec    *v1beta1.ResourceSpec
	status  *v1beta1.ResourceStatus
	// owner is the value of ownerTag. It is empty for a bound resource, which is not tagged.
	owner string
	// ensureFinalizer adds the finalizer unless the resource is retained.
	ensureFinalizer func(context.Context) error
}

// syncResource reconciles the resource with the spec, and returns nil once they match.
func (r *reconciliation) syncResource(ctx context.Context) error {
	if err := validateTags(r.spec); err != nil {
		return err
	}
	if _, err := r.pollWorkRequest(ctx); err != nil {
		return err
	}
	resource, err := r.getOrCreateResource(ctx)
	if err != nil {
		return err
	}
	if err := r.verifyIdentity(resource); err != nil {
		return err
	}
	r.updateStatus(resource)
	if err := r.ensureFinalizer(ctx); err != nil {
		return err
	}
	if err := checkStableState(resource); err != nil {
		return err
	}
	r.status.WorkRequestID = ""

	if resource.state == stateFailed && !r.spec.IsBound() && !r.status.Lifecycle.HasReached(v1beta1.PhaseActive) {
		workID, err := r.adapter.delete(ctx, resource.id, resource.etag)
		return r.handleWriteResult(workID, err, "OCI failed to create the resource; deleting it to retry")
	}
	if err := r.updateResource(ctx, resource); !errors.Is(err, errUpToDate) {
		return err
	}
	if resource.state != stateActive {
		return driver.Stalled("NotActive", "OCI reports %s as %s", resource.id, resource.state)
	}
	return r.adapter.applyChildObjects(ctx)
}

// getOrCreateResource returns the OCI resource. It creates the resource if it is confirmed absent and the spec is not
// bound.
func (r *reconciliation) getOrCreateResource(ctx context.Context) (*remoteResource, error) {
	if r.status.MayExist() {
		if resource, err := r.findResource(ctx); resource != nil || err != nil {
			return resource, err
		}
		if r.spec.IsBound() {
			return nil, r.newBoundNotFoundError()
		}
		*r.status = clearResourceStatus(*r.status)
	}
	if err := r.adapter.resolveParent(ctx); err != nil {
		return nil, err
	}
	if !r.spec.IsBound() {
		return r.createResource(ctx)
	}
	resource, err := r.findResource(ctx)
	if resource == nil && err == nil {
		err = r.newBoundNotFoundError()
	}
	return resource, err
}

func (r *reconciliation) newBoundNotFoundError() error {
	return driver.Stalled("NotFound", "%s was not found in the spec's compartment or application, and a bound resource is never created", r.spec.ID)
}

func clearResourceStatus(status v1beta1.ResourceStatus) v1beta1.ResourceStatus {
	status.Lifecycle = v1beta1.Lifecycle{}
	status.ManagedTags = nil
	return status
}

// createResource creates the resource without checking first whether it exists. OCI rejects a duplicate display name,
// and an extra request would halve the throughput under a rate limit.
func (r *reconciliation) createResource(ctx context.Context) (*remoteResource, error) {
	if err := r.ensureFinalizer(ctx); err != nil {
		return nil, err
	}
	resource, workID, err := r.adapter.create(ctx, tagSet{}.mergeSpec(r.spec, r.owner, nil))
	switch status := cloud.GetStatusCode(err); {
	case err == nil:
		r.status.Lifecycle.RequestedAt = new(metav1.Now())
		r.trackWorkRequest(workID)
		return resource, nil
	case status == 0 || status >= http.StatusInternalServerError:
		r.status.Lifecycle.RequestedAt = new(metav1.Now()) // The create may have succeeded.
		return nil, err
	case status != http.StatusBadRequest && status != http.StatusConflict:
		return nil, err
	}

	// A resource created for this object before a crash or a restore may hold the name or the remaining quota.
	existingResource, lookupErr := r.findByDisplayName(ctx)
	switch {
	case lookupErr != nil && cloud.GetStatusCode(lookupErr) != http.StatusNotFound:
		return nil, lookupErr
	case existingResource == nil:
		return nil, err
	case existingResource.tags.freeform[ownerTag] != r.owner:
		return nil, driver.Stalled(apply.ReasonNotOwned, "%s already has the name %q and was not created for this object; to manage it, bind it with spec.id", existingResource.id, r.spec.DisplayName)
	}
	return r.adapter.get(ctx, existingResource.id)
}

// verifyIdentity returns an error if resource has a different ownerTag, or identifying fields that differ from the
// spec.
func (r *reconciliation) verifyIdentity(resource *remoteResource) error {
	// A missing owner tag is drift. A different value means that the status was copied, for example to another
	// cluster.
	if actualOwner := resource.tags.freeform[ownerTag]; !r.spec.IsBound() && actualOwner != "" && actualOwner != r.owner {
		return driver.Stalled(apply.ReasonNotOwned, "%s is owned by %s", resource.id, actualOwner)
	}
	mismatches := r.adapter.listMismatches()
	if resource.displayName != r.spec.DisplayName {
		mismatches = append(mismatches, "its displayName is "+resource.displayName)
	}
	if len(mismatches) > 0 {
		return driver.Stalled(reasonMismatch, "%s is not the resource that the spec describes: %s", resource.id, strings.Join(mismatches, "; "))
	}
	return nil
}

func (r *reconciliation) updateStatus(resource *remoteResource) {
	r.status.Lifecycle.OCID, r.status.CompartmentID = v1beta1.OCID(resource.id), v1beta1.OCID(resource.compartment)
	r.status.Lifecycle.CreatedAt, r.status.Lifecycle.UpdatedAt = toAPITime(resource.createdAt), toAPITime(resource.updatedAt)
	r.adapter.updateStatus()
}

// toAPITime truncates t to the API server's precision, so that an unchanged time compares equal.
func toAPITime(t *common.SDKTime) *metav1.Time {
	if t == nil {
		return nil
	}
	return new(metav1.NewTime(t.Time).Rfc3339Copy())
}

func checkStableState(resource *remoteResource) error {
	if resource.state == stateCreating || resource.state == stateUpdating || resource.state == stateDeleting {
		return driver.InProgress(reasonInProgress, "OCI reports the resource as %s", resource.state)
	}
	return nil
}

func (r *reconciliation) updateResource(ctx context.Context, resource *remoteResource) error {
	desiredTags, managedTags := listTagNames(r.spec), r.status.ManagedTags
	workID, err := r.adapter.update(ctx, resource, resource.tags.mergeSpec(r.spec, r.owner, managedTags).omitUnchanged(resource.tags))
	if errors.Is(err, errUpToDate) {
		r.status.ManagedTags = desiredTags
		return err
	}
	// Until the update is confirmed, the resource may have either the old or the new tags.
	r.status.ManagedTags = slices.Compact(slices.Sorted(slices.Values(slices.Concat(managedTags, desiredTags))))
	return r.handleWriteResult(workID, err, "OCI is applying a change")
}

// deleteResource deletes the resource, and returns nil once no owned resource remains.
func (r *reconciliation) deleteResource(ctx context.Context) error {
	hasSucceeded, err := r.pollWorkRequest(ctx)
	if err != nil || hasSucceeded && r.status.Lifecycle.DeletedAt != nil {
		return err
	}
	if !r.adapter.hasParent() {
		if err := r.adapter.resolveParent(ctx); err != nil {
			return err
		}
	}
	resource, err := r.findResource(ctx)
	if resource == nil || r.verifyIdentity(resource) != nil {
		return err
	}
	r.updateStatus(resource)
	if err := checkStableState(resource); err != nil {
		return err
	}
	workID, err := r.adapter.delete(ctx, resource.id, resource.etag)
	if err == nil {
		r.status.Lifecycle.DeletedAt = new(metav1.Now())
	}
	return r.handleWriteResult(workID, err, "OCI is deleting the resource")
}
