package serverless

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/core/driver"
)

// maxListedDependents is the maximum number of object names in a condition message.
const maxListedDependents = 10

// statusReport converts the result of each step to a condition, and tracks the requeue delay.
type statusReport struct {
	serverless   *v1alpha1.Serverless
	recheckAfter time.Duration
	// transientErr holds the errors that are retried with backoff.
	transientErr error
	// classifiedErrs holds the errors that have a driver error class.
	classifiedErrs []error
}

func (r *statusReport) recordResult(conditionType, successMessage string, err error) {
	if err == nil {
		r.setCondition(conditionType, metav1.ConditionTrue, conditionType, successMessage)
		return
	}
	if classifiedErr, ok := driver.AsClassified(err); ok {
		r.requestRecheck(classifiedErr.RetryAfter)
		r.classifiedErrs = append(r.classifiedErrs, err)
	} else {
		r.transientErr = errors.Join(r.transientErr, err)
	}
	c := driver.NewErrorCondition(conditionType, err)
	r.setCondition(conditionType, c.Status, c.Reason, c.Message)
}

func (r *statusReport) setCondition(conditionType string, status metav1.ConditionStatus, reason, message string) {
	apimeta.SetStatusCondition(&r.serverless.Status.Conditions, metav1.Condition{
		Type: conditionType, Status: status, Reason: reason, Message: message, ObservedGeneration: r.serverless.Generation,
	})
}

// requestRecheck lowers r.recheckAfter to delay. A zero delay is ignored.
func (r *statusReport) requestRecheck(delay time.Duration) {
	if delay > 0 && (r.recheckAfter == 0 || delay < r.recheckAfter) {
		r.recheckAfter = delay
	}
}

func (r *statusReport) recordDependents(functionCount int32, names []string) {
	r.serverless.Status.Functions = functionCount
	if r.serverless.DeletionTimestamp == nil {
		return
	}
	slices.Sort(names)
	nameList := strings.Join(names[:min(len(names), maxListedDependents)], ", ")
	if len(names) > maxListedDependents {
		nameList += fmt.Sprintf(" and %d more", len(names)-maxListedDependents)
	}
	r.setCondition(v1alpha1.ConditionDeleted, metav1.ConditionFalse, "InUse", "deletion waits until these are deleted or moved: "+nameList)
}

// summarizeConditions derives Ready, Stalled and the state from the other conditions.
func (r *statusReport) summarizeConditions() {
	status := &r.serverless.Status
	driver.SetStalledCondition(&status.Conditions, r.serverless.Generation, r.classifiedErrs)
	for _, rule := range []struct {
		state string
		match func(metav1.Condition) bool
	}{
		{v1alpha1.StateDeleting, func(c metav1.Condition) bool { return c.Type == v1alpha1.ConditionDeleted }},
		// A failed exposure is only a warning, because Functions still run without their public URLs.
		{v1alpha1.StateError, func(c metav1.Condition) bool {
			return c.Status == metav1.ConditionFalse && c.Type != v1alpha1.ConditionExposed
		}},
		{v1alpha1.StateWarning, func(c metav1.Condition) bool { return c.Status == metav1.ConditionFalse }},
		{v1alpha1.StateProcessing, func(c metav1.Condition) bool { return c.Status == metav1.ConditionUnknown }},
	} {
		for _, c := range status.Conditions {
			if c.Type != v1alpha1.ConditionReady && rule.match(c) {
				status.State = rule.state
				r.setCondition(v1alpha1.ConditionReady, c.Status, c.Reason, c.Message)
				return
			}
		}
	}
	status.State = v1alpha1.StateReady
	r.setCondition(v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ConditionReady, "Functions can use this Serverless.")
}

func reportUnserved(serverless *v1alpha1.Serverless) {
	r := statusReport{serverless: serverless}
	err := driver.Stalled("WrongNamespace", "a Serverless has effect only in the namespace %s", meta.SystemNamespace)
	for _, conditionType := range []string{v1alpha1.ConditionConfigured, v1alpha1.ConditionReady} {
		r.recordResult(conditionType, "", err)
	}
	driver.SetStalledCondition(&serverless.Status.Conditions, serverless.Generation, r.classifiedErrs)
	serverless.Status.Served = metav1.ConditionFalse
	serverless.Status.State = v1alpha1.StateWarning
}
