package driver

import (
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
)

// messageLimit is the maximum length of a condition message, in bytes. It is well below the API's limit, and
// sufficient for the tail of a log.
const messageLimit = 8000

// NewErrorCondition returns the condition that reports err. Its status is False if IsFailure(err), else Unknown.
func NewErrorCondition(conditionType string, err error) metav1.Condition {
	c := metav1.Condition{Type: conditionType, Status: metav1.ConditionUnknown, Reason: "Retrying", Message: TruncateMiddle(err.Error(), messageLimit)}
	if IsFailure(err) {
		c.Status, c.Reason = metav1.ConditionFalse, "Refused"
	}
	if classifiedErr, ok := AsClassified(err); ok {
		c.Reason = classifiedErr.Reason
	}
	return c
}

// IsFailure reports whether err is a failure, as opposed to a transient error or an operation in progress.
func IsFailure(err error) bool {
	if classifiedErr, ok := AsClassified(err); ok {
		return classifiedErr.Class != ClassInProgress
	}
	return apierrors.IsInvalid(err) || apierrors.IsForbidden(err)
}

// SetStalledCondition adds the condition of the kstatus convention, Stalled=True, for the first of errs that
// has ClassStalled. If there is none, it removes the condition.
func SetStalledCondition(conditions *[]metav1.Condition, generation int64, errs []error) {
	for _, err := range errs {
		if classifiedErr, ok := AsClassified(err); ok && classifiedErr.Class == ClassStalled {
			stalledCondition := NewErrorCondition(v1alpha2.ConditionStalled, err)
			stalledCondition.Status, stalledCondition.ObservedGeneration = metav1.ConditionTrue, generation
			apimeta.SetStatusCondition(conditions, stalledCondition)
			return
		}
	}
	apimeta.RemoveStatusCondition(conditions, v1alpha2.ConditionStalled)
}

// TruncateMiddle shortens text to limit bytes. It keeps both ends, since an error starts with the operation and
// ends with the cause.
func TruncateMiddle(text string, limit int) string {
	const ellipsis = " … "
	if halfLength := (limit - len(ellipsis)) / 2; len(text) > limit {
		text = text[:halfLength] + ellipsis + text[len(text)-halfLength:]
	}
	return strings.ToValidUTF8(text, "")
}
