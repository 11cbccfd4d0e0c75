package runner

import (
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

// getJobResult reports whether the task has finished, and its error. It prefers the container statuses, which are
// updated seconds before the Job's status and include the cause. pod may be nil.
func getJobResult(t Task, job *batchv1.Job, pod *corev1.Pod) (done bool, err error) {
	failedIndex := slices.IndexFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return (c.Type == batchv1.JobFailed || c.Type == batchv1.JobFailureTarget) && c.Status == corev1.ConditionTrue
	})
	if failedIndex >= 0 && job.Status.Conditions[failedIndex].Reason == batchv1.JobReasonDeadlineExceeded {
		return true, fmt.Errorf("the build did not finish within %s", TaskTimeout)
	}
	if pod != nil {
		if pod.Status.Phase == corev1.PodFailed && pod.Status.Message != "" {
			return true, fmt.Errorf("the node rejected or evicted the build pod: %s", pod.Status.Message)
		}
		lastStepName := job.Spec.Template.Spec.Containers[0].Name
		for _, step := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			if state := step.State.Terminated; state != nil && state.ExitCode != 0 {
				return true, t.NewStepError(step.Name, state, state.Message)
			} else if state != nil && step.Name == lastStepName {
				return true, nil
			}
		}
	}
	// If the pod has not failed yet, wait for its status, which has more detail.
	if failedIndex >= 0 && (pod == nil || pod.Status.Phase == corev1.PodFailed) {
		return true, fmt.Errorf("the build pod was lost: %s", job.Status.Conditions[failedIndex].Message)
	}
	return job.Status.Succeeded > 0, nil
}
