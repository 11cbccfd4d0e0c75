package function

import (
	"cmp"
	"slices"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
)

// buildStatus returns a copy of r.status with its conditions. Every reconciliation derives all conditions here, even if
// it ends early.
func (r *report) buildStatus() *v1alpha2.FunctionStatus {
	status := r.status.DeepCopy()
	status.ObservedGeneration = r.generation
	runningReason, runningMessage := "Serving", "revision "+status.ServingRevision+" is serving"
	if r.scaledToZero {
		runningReason, runningMessage = "Sleeping", "revision "+status.ServingRevision+" is scaled to zero until the next request"
	}
	conditions := []metav1.Condition{
		r.configuration.buildCondition(v1alpha2.ConditionConfigurationReady, "FunctionSpecValidated", "the spec is valid"),
		r.build.buildCondition(v1alpha2.ConditionBuildReady, "Built", "revision "+status.Revision+" is built"),
		r.running.buildCondition(v1alpha2.ConditionRunning, runningReason, runningMessage),
	}
	for _, c := range append(conditions, buildReadyCondition(conditions, status)) {
		c.ObservedGeneration = r.generation
		apimeta.SetStatusCondition(&status.Conditions, c)
	}
	driver.SetStalledCondition(&status.Conditions, r.generation, r.listErrors())
	return status
}

// buildCondition returns the condition conditionType. A failure in c.errs takes precedence over an in-progress error.
// reason and message are used if the step succeeded.
func (c *conditionInput) buildCondition(conditionType, reason, message string) metav1.Condition {
	switch {
	case c.hasErrors():
		return driver.NewErrorCondition(conditionType, c.errs[max(slices.IndexFunc(c.errs, driver.IsFailure), 0)])
	case c.isEvaluated:
		return metav1.Condition{Type: conditionType, Status: metav1.ConditionTrue, Reason: reason, Message: message}
	default:
		return metav1.Condition{Type: conditionType, Status: metav1.ConditionUnknown, Reason: "Pending", Message: "an earlier step has not finished"}
	}
}

// buildReadyCondition derives Ready from the first False entry of conditions, otherwise from the first Unknown entry,
// otherwise from the last entry.
func buildReadyCondition(conditions []metav1.Condition, status *v1alpha2.FunctionStatus) metav1.Condition {
	statusRanks := map[metav1.ConditionStatus]int{metav1.ConditionFalse: 0, metav1.ConditionUnknown: 1, metav1.ConditionTrue: 2}
	readyCondition := slices.MinFunc(conditions, func(a, b metav1.Condition) int { return cmp.Compare(statusRanks[a.Status], statusRanks[b.Status]) })
	if readyCondition.Status == metav1.ConditionTrue {
		readyCondition = conditions[len(conditions)-1]
	} else if status.ServingRevision != "" && status.ServingRevision != status.Revision {
		readyCondition.Message += "\n(revision " + status.ServingRevision + " is still serving)"
	}
	readyCondition.Type = v1alpha2.ConditionReady
	return readyCondition
}
