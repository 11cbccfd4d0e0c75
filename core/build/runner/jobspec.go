package runner

import (
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// finishedJobTTL is how long a finished Job and its pod's log are retained.
const finishedJobTTL = time.Hour

// newJob returns a Job that runs t without retries. All steps except the last are init containers.
func newJob(t Task) *batchv1.Job {
	steps := slices.Clone(t.Steps)
	for i := range steps {
		steps[i].TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
	}
	pod := t.BuildPodSpec()
	pod.InitContainers, pod.Containers = steps[:len(steps)-1], steps[len(steps)-1:]
	pod.RestartPolicy, pod.TerminationGracePeriodSeconds = corev1.RestartPolicyNever, new(int64(1))
	objectMeta := t.ObjectMeta(t.GenerateObjectName(), t.PodLabels())
	return &batchv1.Job{ObjectMeta: objectMeta, Spec: batchv1.JobSpec{
		Template:                corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: objectMeta.Labels, Annotations: PodAnnotations(t.MainStep)}, Spec: pod},
		BackoffLimit:            new(int32(0)),
		ActiveDeadlineSeconds:   new(int64(TaskTimeout.Seconds())),
		TTLSecondsAfterFinished: new(int32(finishedJobTTL.Seconds())),
	}}
}
