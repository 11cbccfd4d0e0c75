package function

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/model/revision"
)

// drainGracePeriod is added to a revision's request timeout to give the maximum drain time, which applies if the
// gateways do not report the revision as drained.
const drainGracePeriod = 30 * time.Second

// rollout holds the ids of the target, latest, routed and draining revisions of one reconciliation.
type rollout struct {
	spec driver.Spec
	// targetID is the revision of the current spec, and latestID is the newest revision that has been ready. Either may
	// be empty.
	targetID, latestID string
	// appliedAssignment is the assignment that the route had when the reconciliation began.
	appliedAssignment revision.Assignment
	// drainingSince is functionState.drainingSince, and must not be modified.
	drainingSince map[string]time.Time
}

func newRollout(spec driver.Spec, target string, history revision.History, status *v1alpha2.FunctionStatus, drainingSince map[string]time.Time) rollout {
	latestRecord, _ := history.Find(cmp.Or(history.LastServed().ID, status.ServingRevision))
	return rollout{spec: spec, targetID: target, latestID: latestRecord.ID, appliedAssignment: revision.ReadAssignment(status), drainingSince: drainingSince}
}

// listServingIDs returns the ids of the revisions that may have in-flight requests.
func (r rollout) listServingIDs() []string {
	return mergeIDs(r.appliedAssignment.IDs(), slices.Collect(maps.Keys(r.drainingSince)), []string{r.latestID})
}

// listLiveIDs returns the ids of the revisions that must run.
func (r rollout) listLiveIDs() []string {
	return mergeIDs(r.listServingIDs(), revision.ResolveAssignment(r.spec.Triggers, cmp.Or(r.targetID, r.latestID)).IDs(), []string{r.targetID})
}

// listRequestedIDs returns the revision ids in spec.traffic and spec.stages, with "latest" resolved to r.targetID.
func (r rollout) listRequestedIDs() []string {
	return revision.ResolveAssignment(r.spec.Triggers, r.targetID).IDs()
}

// mergeIDs returns the sorted ids of all lists, without duplicates and the empty id.
func mergeIDs(lists ...[]string) []string {
	ids := slices.DeleteFunc(slices.Concat(lists...), func(id string) bool { return id == "" })
	slices.Sort(ids)
	return slices.Compact(ids)
}

// markRevisionServed records the revision id as the most recently served one, and returns the updated history.
func (r *Reconciler) markRevisionServed(ctx context.Context, p driver.Placement, history revision.History, id string) (revision.History, error) {
	record, found := history.Find(id)
	lastServed := history.LastServed()
	// If history has one record, Served is not needed. Omitting it saves one write for each new Function.
	if !found || lastServed.ID == id || len(history) == 1 {
		return history, nil
	}
	record.Served = lastServed.Served + 1
	err := r.Revisions.Save(ctx, p, &history, record)
	return history, err
}

// updateDrainingRevisions returns the drain start time of each revision that was removed from the route but must run
// until its last request ends, and the delay after which to check them again.
func (r *Reconciler) updateDrainingRevisions(d deployment, plan rollout, route publishedRoute) (drainingSince map[string]time.Time, delay time.Duration) {
	drainingSince = map[string]time.Time{}
	for _, id := range plan.appliedAssignment.IDs() {
		drainingSince[id] = time.Now()
	}
	maps.Copy(drainingSince, plan.drainingSince)
	routedIDs := route.assignment.IDs()
	for id, drainStart := range drainingSince {
		remainingTime := d.Settings.ResolveTimeout(d.revisions[id]) + drainGracePeriod - time.Since(drainStart)
		switch {
		case slices.Contains(routedIDs, id):
			delete(drainingSince, id)
		case remainingTime <= 0 || route.isSwitched() && r.Gateways.IsDrained(d.Function, id):
			delete(drainingSince, id)
			delay = selectShorterDelay(delay, cacheLag)
		default:
			delay = selectShorterDelay(delay, remainingTime)
		}
	}
	return drainingSince, delay
}
