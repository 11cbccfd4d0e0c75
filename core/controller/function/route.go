package function

import (
	"context"
	"sync"

	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/model/publish"
	"github.com/polyfn/polyfn/core/model/resolve"
	"github.com/polyfn/polyfn/core/model/revision"
)

// publishedRoute is the result of Publisher.Publish and the assignment that it applied.
type publishedRoute struct {
	publish.Result
	assignment revision.Assignment
	// failure is the classified error from Publish, or nil. The route is applied in both cases.
	failure error
	// isAcknowledged reports whether every gateway uses this route. The first call subscribes to a change
	// of the result, so it is evaluated lazily.
	isAcknowledged func() bool
}

// isSwitched reports whether every gateway and the Service use this route.
func (p publishedRoute) isSwitched() bool { return p.RecheckAfter == 0 && p.isAcknowledged() }

func (p publishedRoute) checkAcknowledged() error {
	if p.isAcknowledged() {
		return nil
	}
	return driver.InProgress("AwaitingGateways", "not all gateways have acknowledged FunctionRoute generation %d", p.Generation)
}

// publishRoute advances the applied assignment toward the requested one, limited to the revisions that are ready in d,
// and publishes it.
func (r *Reconciler) publishRoute(ctx context.Context, d deployment, plan rollout, history revision.History) (publishedRoute, error) {
	hasRevision := func(id string) bool { _, found := history.Find(id); return found }
	nextAssignment := plan.appliedAssignment.AdvanceToward(revision.ResolveAssignment(plan.spec.Triggers, plan.latestID), hasRevision, d.isReady)
	publishResult, err := r.Publisher.Publish(ctx, d.Placement, buildRouting(d, plan, nextAssignment))
	if driver.IsTransient(err) {
		return publishedRoute{}, err
	}
	return publishedRoute{
		Result: publishResult, assignment: nextAssignment, failure: err,
		isAcknowledged: sync.OnceValue(func() bool {
			return publishResult.Generation > 0 && r.Gateways.IsAcknowledged(d.Function, publishResult.Generation)
		}),
	}, nil
}

func buildRouting(d deployment, plan rollout, assignment revision.Assignment) publish.Routing {
	newTarget := func(id string, percent int32) publish.Target {
		return publish.Target{
			Revision: id, Percent: percent, State: d.observed.Revisions[id],
			Timeout: d.Settings.ResolveTimeout(d.revisions[id]), MaxBodyBytes: d.Settings.ResolveBodyLimit(d.revisions[id]),
		}
	}
	routing := publish.Routing{Triggers: plan.spec.Triggers, Stages: map[string]publish.Target{}, SecretNames: resolve.ListSecretNames(plan.spec)}
	for _, share := range assignment.Traffic {
		if share.Percent > 0 {
			routing.Traffic = append(routing.Traffic, newTarget(share.Revision, share.Percent))
		}
	}
	for stage, id := range assignment.Stages {
		routing.Stages[stage] = newTarget(id, 100)
	}
	if len(assignment.Traffic) == 0 && plan.targetID != "" {
		routing.Candidate = new(newTarget(plan.targetID, 100))
	}
	return routing
}

// findMissingRevisions returns an error for each pinned revision that is not in history. It returns nil until the
// target revision is built, because a manifest may pin the revision that it creates.
func findMissingRevisions(plan rollout, history revision.History) (errs []error) {
	if plan.targetID == "" {
		return nil
	}
	for _, id := range plan.listRequestedIDs() {
		if _, found := history.Find(id); !found {
			errs = append(errs, driver.Stalled("RevisionNotFound",
				"spec.traffic or spec.stages names revision %q, which does not exist; the current one is %s", id, plan.targetID))
		}
	}
	return errs
}
