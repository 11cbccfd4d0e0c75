package function

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/model/revision"
)

const deletePollInterval = time.Second

// addPreviousPlacement returns status.PreviousPlacements after a move from previousPlacement to status.Driver. At most
// one entry has Serving set, and none if the Function returns to the placement that still receives its requests.
func addPreviousPlacement(status *v1alpha2.FunctionStatus, previousPlacement v1alpha2.PlacementStatus) []v1alpha2.PlacementStatus {
	previousPlacement.Serving = status.ServingRevision != "" && findServingPlacement(status.PreviousPlacements) < 0
	previousPlacements := append(slices.Clone(status.PreviousPlacements), previousPlacement)
	return slices.DeleteFunc(previousPlacements, func(p v1alpha2.PlacementStatus) bool { return p.Driver == status.Driver })
}

// findServingPlacement returns the index of the previous placement that receives requests, or -1.
func findServingPlacement(previousPlacements []v1alpha2.PlacementStatus) int {
	return slices.IndexFunc(previousPlacements, func(p v1alpha2.PlacementStatus) bool { return p.Serving })
}

// findRevisionBlockingMove returns the id of a revision that the route needs and that is not ready in
// desiredDeployment, or "". If plan.targetID is ready it replaces "latest", so that a spec change can unblock the move.
func findRevisionBlockingMove(plan rollout, desiredDeployment deployment) string {
	requiredIDs := plan.appliedAssignment.IDs()
	if desiredDeployment.isReady(plan.targetID) {
		requiredIDs = plan.listRequestedIDs()
	}
	if index := slices.IndexFunc(requiredIDs, func(id string) bool { return !desiredDeployment.isReady(id) }); index >= 0 {
		return requiredIDs[index]
	}
	return ""
}

// observePreviousPlacement returns the state of the serving revisions on previousPlacement, and keeps them running
// without updates.
func (r *Reconciler) observePreviousPlacement(
	ctx context.Context, fn *v1alpha2.Function, previousPlacement v1alpha2.PlacementStatus, plan rollout, history revision.History,
) (deployment, error) {
	resolvedPlacement, err := r.resolveRecordedPlacement(ctx, fn, previousPlacement)
	if err != nil {
		return deployment{}, err
	}
	var servingRevisions []driver.Revision
	for _, id := range plan.listServingIDs() {
		if record, found := history.Find(id); found {
			resolvedRevision, _ := r.resolveEnv(ctx, resolvedPlacement.Function, record) // packageRevisions has already reported this error.
			servingRevisions = append(servingRevisions, resolvedRevision)
		}
	}
	return applyRevisions(ctx, resolvedPlacement, packagedRevisions{liveRevisions: pauseRevisions(servingRevisions)})
}

// deletePreviousPlacements deletes the entries of previousPlacements that no longer receive requests, and returns the
// remaining entries.
func (r *Reconciler) deletePreviousPlacements(
	ctx context.Context, fn *v1alpha2.Function, previousPlacements []v1alpha2.PlacementStatus, route publishedRoute,
) (remainingPlacements []v1alpha2.PlacementStatus, err error) {
	for _, entry := range previousPlacements {
		isDeleted := false
		if !entry.Serving && route.isSwitched() {
			resolvedPlacement, err := r.newPlacement(fn, entry.Driver)
			if err == nil {
				isDeleted, err = resolvedPlacement.Driver.Delete(ctx, resolvedPlacement.Placement)
			}
			if err != nil {
				return nil, fmt.Errorf("delete the resources of the %s driver: %w", entry.Driver, err)
			}
		}
		if !isDeleted {
			remainingPlacements = append(remainingPlacements, entry)
		}
	}
	return remainingPlacements, nil
}
