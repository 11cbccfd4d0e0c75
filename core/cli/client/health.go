package client

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
)

// describeHealth returns a one-line summary of object's health, or "" for a kind without a status. kstatus
// computes the health. Ready counts, schedules and root causes, which it omits, are read from object.
func describeHealth(object *unstructured.Unstructured) string {
	result, err := kstatus.Compute(object)
	if err != nil {
		return appendMessage(kstatus.UnknownStatus.String(), err.Error())
	}
	if result.Status == kstatus.TerminatingStatus {
		return result.Status.String()
	}
	if desiredReplicas, found, _ := unstructured.NestedInt64(object.Object, "spec", "replicas"); found {
		counts := fmt.Sprintf("%d/%d ready", kstatus.GetIntField(object.Object, ".status.readyReplicas", 0), desiredReplicas)
		if result.Status == kstatus.FailedStatus {
			return appendMessage(counts, result.Message)
		}
		return counts
	}
	typedObject, err := kstatus.GetObjectWithConditions(object.Object)
	if err != nil {
		return appendMessage(kstatus.UnknownStatus.String(), err.Error())
	}
	conditions := typedObject.Status.Conditions
	return cmp.Or(
		kstatus.GetStringField(object.Object, ".spec.schedule", ""),
		findContainerCause(object),
		findConditionCause(conditions),
		formatResult(result, conditions),
	)
}

// formatResult formats the result that kstatus computed for an object with the given conditions.
func formatResult(result *kstatus.Result, conditions []kstatus.BasicCondition) string {
	switch {
	case len(result.Conditions) > 0: // kstatus set a Reconciling or Stalled condition.
		return appendMessage(cmp.Or(result.Conditions[0].Reason, result.Status.String()), result.Message)
	case slices.ContainsFunc(conditions, func(c kstatus.BasicCondition) bool { return c.Type == "Ready" && c.Status == corev1.ConditionTrue }):
		return "Ready"
	case len(conditions) == 0:
		return ""
	default:
		return result.Message
	}
}

// findContainerCause describes the first container of a pod that is waiting or has failed, or returns "".
func findContainerCause(object *unstructured.Unstructured) string {
	var pod corev1.Pod
	if object.GetKind() != "Pod" || runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &pod) != nil {
		return ""
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		switch waiting, terminated := container.State.Waiting, container.State.Terminated; {
		case terminated != nil && terminated.ExitCode != 0:
			return fmt.Sprintf("%s: %s exited with %d", terminated.Reason, container.Name, terminated.ExitCode)
		case waiting != nil && container.RestartCount > 0:
			return fmt.Sprintf("%s after %d restarts", waiting.Reason, container.RestartCount)
		case waiting != nil:
			return appendMessage(waiting.Reason, waiting.Message)
		}
	}
	return ""
}

// findConditionCause returns the reason and message of an unscheduled pod or a failed Job, or "" otherwise.
func findConditionCause(conditions []kstatus.BasicCondition) string {
	failureStatuses := map[string]corev1.ConditionStatus{
		string(corev1.PodScheduled):      corev1.ConditionFalse,
		string(batchv1.JobFailed):        corev1.ConditionTrue,
		string(batchv1.JobFailureTarget): corev1.ConditionTrue,
	}
	for _, condition := range conditions {
		if status, found := failureStatuses[condition.Type]; found && condition.Status == status {
			return appendMessage(cmp.Or(condition.Reason, "NotReady"), condition.Message)
		}
	}
	return ""
}

// appendMessage returns reason followed by the first line of message, if there is one.
func appendMessage(reason, message string) string {
	if firstLine, _, _ := strings.Cut(message, "\n"); firstLine != "" {
		return reason + ": " + firstLine
	}
	return reason
}
