package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/apply"
	"github.com/polyfn/polyfn/core/kube/podspec"
)

// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=get;list;watch;create;delete
// +kubebuilder:rbac:groups="",resources=pods,verbs=get;list;watch;create

// podCreationTimeout is how long a Job may have no pod before the builder checks for an admission error.
const podCreationTimeout = 5 * time.Second

// JobBuilder is the [Builder] that runs tasks as Jobs.
type JobBuilder struct {
	client client.Client
	writer *apply.Writer
}

// NewJobBuilder returns a JobBuilder. c should read from a cache.
func NewJobBuilder(c client.Client, writer *apply.Writer) *JobBuilder {
	return &JobBuilder{client: c, writer: writer}
}

// Run implements [Builder].
func (b *JobBuilder) Run(ctx context.Context, t Task, report func(error)) error {
	job, err := b.ensureJob(ctx, t)
	if err != nil {
		return err
	}
	admissionCheckedAt := time.Now()
	return Execution{
		Object: job,
		Kind:   "build Job",
		CheckResult: func(ctx context.Context, setBlocker func(*driver.Error)) (bool, error) {
			pod, err := b.findPod(ctx, t, job)
			if err != nil {
				return false, err
			}
			if done, err := getJobResult(t, job, pod); done {
				return true, err
			}
			if pod != nil {
				setBlocker(podspec.FindFailure(pod, driver.Revision{}))
			} else if time.Since(admissionCheckedAt) > podCreationTimeout {
				setBlocker(b.checkAdmission(ctx, job))
				admissionCheckedAt = time.Now()
			}
			return false, nil
		},
		Stop: func(ctx context.Context) error { return b.deleteJob(ctx, job) },
	}.Wait(ctx, b.client, report)
}

// ensureJob returns the task's running Job, or creates one. It deletes finished Jobs, which were retained for their logs.
func (b *JobBuilder) ensureJob(ctx context.Context, t Task) (*batchv1.Job, error) {
	var jobs batchv1.JobList
	if err := b.writer.List(ctx, t.Placement, &jobs); err != nil {
		return nil, err
	}
	for i := range jobs.Items {
		job := &jobs.Items[i]
		if job.Labels[meta.LabelBuild] == "" || job.DeletionTimestamp != nil {
			continue
		}
		pod, err := b.findPod(ctx, t, job)
		if err != nil {
			return nil, err
		}
		if done, _ := getJobResult(t, job, pod); !done && job.Labels[meta.LabelBuild] == t.Name {
			return job, nil
		} else if done {
			if err := b.deleteJob(ctx, job); err != nil {
				return nil, err
			}
		}
	}
	job := newJob(t)
	if err := b.client.Create(ctx, job); err != nil {
		return nil, fmt.Errorf("create the build Job: %w", err)
	}
	return job, nil
}

// checkAdmission creates the Job's pod as a dry run to get the admission error, which a Job's status omits.
func (b *JobBuilder) checkAdmission(ctx context.Context, job *batchv1.Job) *driver.Error {
	pod := &corev1.Pod{ObjectMeta: *job.Spec.Template.ObjectMeta.DeepCopy(), Spec: *job.Spec.Template.Spec.DeepCopy()}
	pod.Namespace, pod.Name = job.Namespace, job.Name
	if err := b.client.Create(ctx, pod, client.DryRunAll); apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		return driver.Blocked(podspec.ReasonPodRejected, "%w", err)
	}
	return nil
}

func (b *JobBuilder) findPod(ctx context.Context, t Task, job *batchv1.Job) (*corev1.Pod, error) {
	var pods corev1.PodList
	err := b.client.List(ctx, &pods, client.InNamespace(job.Namespace),
		client.MatchingLabels{meta.LabelFunction: t.Function.Name, meta.LabelBuild: job.Labels[meta.LabelBuild]})
	if i := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool { return metav1.IsControlledBy(&pod, job) }); i >= 0 {
		return &pods.Items[i], nil
	}
	return nil, err
}

func (b *JobBuilder) deleteJob(ctx context.Context, job *batchv1.Job) error {
	return client.IgnoreNotFound(b.client.Delete(ctx, job, client.PropagationPolicy(metav1.DeletePropagationBackground)))
}
