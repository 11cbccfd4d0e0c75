package resource

import (
	"cmp"
	"context"
	"net/http"

	"github.com/polyfn/polyfn/drivers/oci/cloud"
)

// findResource reads the resource. It returns nil, nil only if the resource is confirmed absent.
func (r *reconciliation) findResource(ctx context.Context) (*remoteResource, error) {
	id := string(cmp.Or(r.spec.ID, r.status.Lifecycle.OCID))
	if id == "" {
		summary, err := r.findByDisplayName(ctx)
		if summary == nil || summary.tags.freeform[ownerTag] != r.owner {
			return nil, err
		}
		id = summary.id
	}

	resource, err := r.adapter.get(ctx, id)
	switch {
	case err == nil && resource.state != stateDeleted:
		return resource, nil
	case cloud.GetStatusCode(err) != http.StatusNotFound:
		return nil, err
	}
	// OCI also returns 404 for a forbidden request. Only a successful list without the resource confirms its deletion.
	summaries, listErr := r.listResources(ctx, listFilter{id: id})
	if len(summaries) > 0 {
		return nil, err
	}
	return nil, listErr
}

// findByDisplayName returns the resource named spec.displayName, regardless of its owner, or nil.
func (r *reconciliation) findByDisplayName(ctx context.Context) (*resourceSummary, error) {
	summaries, err := r.listResources(ctx, listFilter{displayName: r.spec.DisplayName})
	if len(summaries) == 0 {
		return nil, err
	}
	return &summaries[0], nil
}

// listResources returns the resources that match filter. It treats a 404 for a deleted parent as an empty list.
func (r *reconciliation) listResources(ctx context.Context, filter listFilter) ([]resourceSummary, error) {
	summaries, err := r.adapter.list(ctx, filter)
	if cloud.GetStatusCode(err) == http.StatusNotFound {
		if isDeleted, err := r.adapter.isParentDeleted(ctx); isDeleted || err != nil {
			return nil, err
		}
	}
	return summaries, err
}
