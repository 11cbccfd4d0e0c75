package trigger

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
)

// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=pods,verbs=list

// The values of a schedule's lastResult.
const (
	ResultRunning   = "Running"
	ResultSucceeded = "Succeeded"
	ResultFailed    = "Failed"
)

const failureCacheSize = 8192

// resultReader reads the results of ticks from their Jobs.
type resultReader struct {
	cachedReader, liveReader client.Reader
	// causes caches failure messages, to avoid listing a failed Job's pods in every reconciliation.
	causes *lru.Cache[types.UID, string]
}

func newResultReader(cachedReader, liveReader client.Reader) *resultReader {
	causes, _ := lru.New[types.UID, string](failureCacheSize) // New fails only if the size is not positive.
	return &resultReader{cachedReader: cachedReader, liveReader: liveReader, causes: causes}
}

func (r *resultReader) getLastResult(ctx context.Context, name string, cronJob *batchv1.CronJob) (v1alpha2.ScheduleStatus, error) {
	status := v1alpha2.ScheduleStatus{Name: name}
	var jobs batchv1.JobList
	err := r.cachedReader.List(ctx, &jobs, client.InNamespace(cronJob.Namespace), client.MatchingLabels{
		meta.LabelFunction: cronJob.Labels[meta.LabelFunction], labelSchedule: name,
	})
	if err != nil {
		return status, fmt.Errorf("list Jobs: %w", err)
	}
	jobs.Items = slices.DeleteFunc(jobs.Items, func(job batchv1.Job) bool { return !metav1.IsControlledBy(&job, cronJob) })
	if len(jobs.Items) == 0 {
		return status, nil
	}
	job := slices.MaxFunc(jobs.Items, func(a, b batchv1.Job) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), strings.Compare(a.Name, b.Name))
	})

	status.LastScheduleTime, status.LastResult = &job.CreationTimestamp, ResultRunning
	if scheduledTime, ok := parseScheduledTime(cronJob.Name, job.Name); ok {
		status.LastScheduleTime = &metav1.Time{Time: scheduledTime}
	}
	for _, condition := range job.Status.Conditions {
		switch {
		case condition.Status != corev1.ConditionTrue:
		case condition.Type == batchv1.JobComplete:
			status.LastResult = ResultSucceeded
		case condition.Type == batchv1.JobFailed:
			status.LastResult = ResultFailed
			status.Message, err = r.getFailureCause(ctx, &job, condition)
		}
	}
	return status, err
}

// getFailureCause returns the termination message of the pod of job, or failedCondition.Message if there is none.
func (r *resultReader) getFailureCause(ctx context.Context, job *batchv1.Job, failedCondition batchv1.JobCondition) (string, error) {
	if cause, ok := r.causes.Get(job.UID); ok {
		return cause, nil
	}
	var pods corev1.PodList
	if err := r.liveReader.List(ctx, &pods, client.InNamespace(job.Namespace), client.MatchingLabels{batchv1.ControllerUidLabel: string(job.UID)}); err != nil {
		return "", fmt.Errorf("list the pods of the Job %s: %w", job.Name, err)
	}
	cause := failedCondition.Message
	for _, pod := range pods.Items {
		for _, container := range pod.Status.ContainerStatuses {
			if terminatedState := container.State.Terminated; container.Name == containerName && terminatedState != nil {
				cause = cmp.Or(strings.TrimSpace(terminatedState.Message), cause)
			}
		}
	}
	r.causes.Add(job.UID, cause)
	return cause, nil
}
