package function

import (
	"fmt"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
)

// findUnreadyCauses returns an error for each target or requested revision of plan that is not running in d. If
// wasRunning is false, an incomplete rollout is also an error.
func findUnreadyCauses(d deployment, plan rollout, wasRunning bool) (causes []error) {
	for _, id := range mergeIDs(plan.listRequestedIDs(), []string{plan.targetID}) {
		state := d.observed.Revisions[id]
		if !state.Ready || driver.IsFailure(state.Cause) || !state.RolloutComplete && !wasRunning {
			causes = append(causes, d.getCause(id))
		}
	}
	return causes
}

// isRunning reports whether the status of fn has Running=True for its generation and the revision id.
func isRunning(fn *v1alpha2.Function, id string) bool {
	c := apimeta.FindStatusCondition(fn.Status.Conditions, v1alpha2.ConditionRunning)
	return c != nil && c.Status == metav1.ConditionTrue && c.ObservedGeneration == fn.Generation && fn.Status.ServingRevision == id
}

// listNotes returns the status notes, which describe how the running Function differs from spec.
func listNotes(fn *v1alpha2.Function, d deployment, spec driver.Spec) (notes []string) {
	if count := fn.Spec.ScaleOverride; count != nil {
		notes = append(notes, fmt.Sprintf("spec.scaleOverride fixes the replicas at %d", *count))
	}
	notes = append(notes, spec.Notes...)
	for _, feature := range d.Info.ListInactiveFeatures(spec) {
		notes = append(notes, fmt.Sprintf("%s is inactive on the %s driver", feature, d.Settings.Driver))
	}
	return notes
}
