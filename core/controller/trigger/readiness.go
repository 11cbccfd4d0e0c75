package trigger

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/polyfn/polyfn/core/driver"
)

// subscriptionStatus holds the status fields of a Knative Trigger or a Kyma Subscription.
type subscriptionStatus struct {
	ObservedGeneration int64              `json:"observedGeneration"`
	Ready              bool               `json:"ready"`
	Conditions         []metav1.Condition `json:"conditions"`
}

// parseStatus returns the status of obj, or an empty status if it cannot be decoded.
func parseStatus(obj *unstructured.Unstructured) (status subscriptionStatus) {
	content, _ := obj.Object["status"].(map[string]any)
	if runtime.DefaultUnstructuredConverter.FromUnstructured(content, &status) != nil {
		return subscriptionStatus{}
	}
	return status
}

// newNotReadyError converts condition, which may be nil, to an error. Its reason becomes part of the message: it is
// free text, which the API server would reject as the reason of a Function's condition.
func newNotReadyError(obj *unstructured.Unstructured, condition *metav1.Condition) error {
	if condition == nil {
		return driver.InProgress(ReasonSubscribing, "the %s %s is not ready yet", obj.GetKind(), obj.GetName())
	}
	cause := strings.Trim(condition.Reason+": "+condition.Message, ": ")
	if condition.Status == metav1.ConditionFalse {
		return driver.Blocked(ReasonNotSubscribed, "the %s %s has failed: %s", obj.GetKind(), obj.GetName(), cause)
	}
	return driver.InProgress(ReasonSubscribing, "the %s %s is not ready yet: %s", obj.GetKind(), obj.GetName(), cause)
}
