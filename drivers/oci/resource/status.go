package resource

import (
	"net/http"
	"slices"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polyfn/polyfn/api/oci/v1beta1"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/drivers/oci/cloud"
)

// IsReady reports whether obj has Ready=True for its current generation.
func IsReady(obj object) bool {
	status := obj.ResourceStatus()
	return status.ObservedGeneration == obj.GetGeneration() && apimeta.IsStatusConditionTrue(status.Conditions, v1beta1.ConditionReady)
}

func isRateLimited(err error) bool { return cloud.GetStatusCode(err) == http.StatusTooManyRequests }

// updateConditions sets the conditions and the lifecycle phase of obj from the result of a reconciliation.
func updateConditions(obj object, resultErr error) {
	if isRateLimited(resultErr) && IsReady(obj) {
		return // Rate limiting is expected during a large resync.
	}
	status := obj.ResourceStatus()
	readyCondition := metav1.Condition{Type: v1beta1.ConditionReady, Status: metav1.ConditionTrue, Reason: "Active", Message: "the resource is active and up to date"}
	phase, causeCondition := v1beta1.PhaseActive, metav1.Condition{}

	if resultErr != nil {
		errorCondition := driver.NewErrorCondition(v1beta1.ConditionReady, resultErr)
		if isRateLimited(resultErr) {
			errorCondition.Reason = "Throttled"
		}
		causeCondition = metav1.Condition{Type: v1beta1.ConditionReconciling, Status: metav1.ConditionTrue, Reason: errorCondition.Reason, Message: errorCondition.Message}
		classifiedErr, isClassified := driver.AsClassified(resultErr)
		if isClassified && classifiedErr.Class == driver.ClassStalled {
			causeCondition.Type = v1beta1.ConditionStalled
		}
		switch {
		case driver.IsFailure(resultErr):
			readyCondition, phase = errorCondition, v1beta1.PhaseFailed
		case isClassified || !IsReady(obj): // A transient read error leaves a healthy resource Ready.
			readyCondition, phase = errorCondition, getInProgressPhase(obj)
		}
	}

	status.ObservedGeneration = obj.GetGeneration()
	status.Conditions = slices.DeleteFunc(status.Conditions, func(c metav1.Condition) bool { return c.Type != readyCondition.Type && c.Type != causeCondition.Type })
	for _, c := range []metav1.Condition{readyCondition, causeCondition} {
		if c.Type != "" {
			c.ObservedGeneration = obj.GetGeneration()
			apimeta.SetStatusCondition(&status.Conditions, c)
		}
	}
	setPhase(&status.Lifecycle, phase, readyCondition.Reason, readyCondition.Message)
}

func getInProgressPhase(obj object) v1beta1.Phase {
	switch {
	case obj.GetDeletionTimestamp() != nil:
		return v1beta1.PhaseTerminating
	case obj.ResourceStatus().Lifecycle.HasReached(v1beta1.PhaseActive):
		return v1beta1.PhaseUpdating
	default:
		return v1beta1.PhaseProvisioning
	}
}

// setPhase makes phase the last lifecycle condition, which the Status printer column reads.
func setPhase(lifecycle *v1beta1.Lifecycle, phase v1beta1.Phase, reason, message string) {
	currentPhase := v1beta1.PhaseCondition{Type: phase, Status: metav1.ConditionTrue, Reason: reason, Message: message, LastTransitionTime: metav1.Now()}
	if previousPhase := lifecycle.Current(); previousPhase.Type == phase {
		currentPhase.LastTransitionTime = previousPhase.LastTransitionTime
	} else if previousPhase.Type != "" {
		lifecycle.Conditions[len(lifecycle.Conditions)-1] = v1beta1.PhaseCondition{Type: previousPhase.Type, Status: metav1.ConditionFalse, LastTransitionTime: currentPhase.LastTransitionTime}
	}
	lifecycle.Conditions = append(slices.DeleteFunc(lifecycle.Conditions, func(c v1beta1.PhaseCondition) bool { return c.Type == phase }), currentPhase)
	lifecycle.Reason, lifecycle.Message = reason, message
}
