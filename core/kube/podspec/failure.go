package podspec

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/polyfn/polyfn/core/driver"
)

// These condition reasons report why a revision's pod does not run.
const (
	ReasonUnschedulable = "Unschedulable"
	ReasonQuotaExceeded = "QuotaExceeded"
	ReasonPodRejected   = "PodRefused"
	ReasonPullFailed    = "ImagePullFailed"
	ReasonStartFailed   = "ContainerStartFailed"
	ReasonOutOfMemory   = "OutOfMemory"
	ReasonHandlerFailed = "HandlerFailed"
	ReasonCrashed       = "Crashed"
)

const oomKilled = "OOMKilled"

// IsServing reports whether pod is Ready and not terminating.
func IsServing(pod *corev1.Pod) bool {
	return IsActive(pod) && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// IsActive reports whether pod is neither terminated nor terminating.
func IsActive(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodFailed && pod.Status.Phase != corev1.PodSucceeded
}

// CountRestarts returns how many times the function container has exited.
func CountRestarts(pod *corev1.Pod) int32 {
	status := getFunctionContainerStatus(pod)
	if status.State.Terminated != nil {
		return status.RestartCount + 1
	}
	return status.RestartCount
}

// FindFailure returns the error that prevents pod from serving, or nil if pod is serving or starting. The reason is
// stable across the kubelet's retries, and r's Secret values are redacted from the message.
func FindFailure(pod *corev1.Pod, r driver.Revision) *driver.Error {
	if pod.Status.Phase == corev1.PodFailed && pod.Status.Message != "" {
		return driver.Blocked(ReasonPodRejected, "the node rejected or evicted the pod: %s", pod.Status.Message)
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable {
			return driver.BlockedOnCapacity(ReasonUnschedulable, "the pod cannot be scheduled: %s", c.Message)
		}
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if failure := findContainerFailure(pod, status, r); failure != nil && !status.Ready {
			return failure
		}
	}
	return nil
}

// FindAdmissionError returns the error with which the API server rejects the pods of deployment, such as a quota or
// Pod Security violation, or nil if it admits them.
func FindAdmissionError(deployment *appsv1.Deployment) *driver.Error {
	for _, c := range deployment.Status.Conditions {
		if c.Type != appsv1.DeploymentReplicaFailure || c.Status != corev1.ConditionTrue {
			continue
		}
		if strings.Contains(c.Message, "exceeded quota") {
			return driver.BlockedOnCapacity(ReasonQuotaExceeded, "%s", c.Message)
		}
		return driver.Blocked(ReasonPodRejected, "%s", c.Message)
	}
	return nil
}

// FindOOMKill returns an OutOfMemory error if an OOM kill caused the last restart of the function container.
func FindOOMKill(pod *corev1.Pod) *driver.Error {
	if terminatedState := getFunctionContainerStatus(pod).LastTerminationState.Terminated; terminatedState != nil && terminatedState.Reason == oomKilled {
		return newOOMError(pod, ContainerName)
	}
	return nil
}

func findContainerFailure(pod *corev1.Pod, status corev1.ContainerStatus, r driver.Revision) *driver.Error {
	if waitingState := status.State.Waiting; waitingState != nil {
		switch waitingState.Reason {
		case "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError", "RegistryUnavailable":
			return driver.Blocked(ReasonPullFailed, "the image cannot be pulled: %s", waitingState.Message)
		case "CreateContainerConfigError", "CreateContainerError", "RunContainerError", "PostStartHookError":
			return driver.Blocked(ReasonStartFailed, "container %q cannot start: %s", status.Name, r.Redact(waitingState.Message))
		}
	}
	terminatedState := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
	if terminatedState == nil {
		return nil
	}
	isFunctionContainer, message := status.Name == ContainerName, r.Redact(strings.TrimSpace(terminatedState.Message))
	switch {
	case terminatedState.Reason == oomKilled:
		return newOOMError(pod, status.Name)
	case terminatedState.Reason == "StartError":
		return driver.Blocked(ReasonStartFailed, "container %q cannot start: %s", status.Name, message)
	case isFunctionContainer && message != "" && r.Template.HasShim():
		return driver.Blocked(ReasonHandlerFailed, "%s", message)
	case !isFunctionContainer && terminatedState.ExitCode == 0:
		return nil
	default:
		return driver.Blocked(ReasonCrashed, "container %q exited with status %d: %s",
			status.Name, terminatedState.ExitCode, cmp.Or(message, "see kubectl logs --previous "+pod.Name))
	}
}

func newOOMError(pod *corev1.Pod, container string) *driver.Error {
	for _, c := range pod.Spec.Containers {
		if limit := c.Resources.Limits.Memory(); c.Name == container && !limit.IsZero() {
			return driver.Blocked(ReasonOutOfMemory, "container %q was killed (OOMKilled) at its memory limit of %s", container, limit)
		}
	}
	return driver.Blocked(ReasonOutOfMemory, "container %q was killed (OOMKilled) for lack of memory", container)
}

func getFunctionContainerStatus(pod *corev1.Pod) corev1.ContainerStatus {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == ContainerName {
			return status
		}
	}
	return corev1.ContainerStatus{}
}
