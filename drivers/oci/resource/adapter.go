// Package resource reconciles FunctionsApplication and FunctionsFunction objects. It is the only code
// that creates, changes or deletes anything in OCI.
package resource

import (
	"context"
	"slices"

	"github.com/oracle/oci-go-sdk/v65/common"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/oci/v1beta1"
)

// object is a FunctionsApplication or a FunctionsFunction.
type object interface {
	client.Object
	ResourceSpec() *v1beta1.ResourceSpec
	ResourceStatus() *v1beta1.ResourceStatus
}

// kindAdapter holds the operations that differ between applications and functions. An instance handles one object
// for one reconciliation.
type kindAdapter interface {
	// resolveParent records in status the compartment or application that the spec selects.
	resolveParent(ctx context.Context) error
	// hasParent reports whether status records a parent.
	hasParent() bool
	// list returns the resources in the parent that match filter.
	list(ctx context.Context, filter listFilter) ([]resourceSummary, error)
	// isParentDeleted reports whether the parent is confirmed deleted.
	isParentDeleted(ctx context.Context) (bool, error)

	create(ctx context.Context, tags tagSet) (*remoteResource, workRequestID, error)
	get(ctx context.Context, id string) (*remoteResource, error)
	delete(ctx context.Context, id, etag string) (workRequestID, error)

	// The remaining methods apply to the resource that create or get last returned.

	// listMismatches lists the identifying fields in which the resource differs from the spec.
	listMismatches() []string
	// updateStatus sets the kind-specific status fields.
	updateStatus()
	// update starts one write that applies the spec, or returns errUpToDate if none is needed.
	update(ctx context.Context, resource *remoteResource, tags tagSet) (workRequestID, error)
	// applyChildObjects applies the Kubernetes objects that describe the resource.
	applyChildObjects(ctx context.Context) error
}

// workRequestID identifies a work request. It is nil for a synchronous write.
type workRequestID = *string

// listFilter restricts a list request. An empty field matches every resource.
type listFilter struct{ id, displayName string }

// resourceSummary holds the fields of a resource that a list request returns.
type resourceSummary struct {
	id, displayName, state string
	tags                   tagSet
}

// remoteResource holds the fields that a get request returns for both kinds.
type remoteResource struct {
	resourceSummary
	compartment, etag    string
	createdAt, updatedAt *common.SDKTime
}

// These lifecycle states are common to applications and functions.
const (
	stateCreating = "CREATING"
	stateActive   = "ACTIVE"
	stateUpdating = "UPDATING"
	stateDeleting = "DELETING"
	stateDeleted  = "DELETED"
	stateFailed   = "FAILED"
)

// pageSize is OCI's maximum. No list needs a second page: either its filter matches at most one undeleted
// resource, or the caller needs only a few names.
const pageSize = 50

func excludeDeleted(summaries []resourceSummary) []resourceSummary {
	return slices.DeleteFunc(summaries, func(s resourceSummary) bool { return s.state == stateDeleted })
}

// nilIfZero returns a pointer to value, or nil for the zero value, so that the SDK omits the field.
func nilIfZero[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
