package runner_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/core/build/runner"
	"github.com/polyfn/polyfn/core/kube/apply"
	"github.com/polyfn/polyfn/test/apiserver"
	"github.com/polyfn/polyfn/test/testutil"
)

func TestMain(m *testing.M) { apiserver.Main(m) }

// jobFixture simulates the Job controller and the kubelet, which the test API server lacks.
type jobFixture struct {
	*testing.T
	admin client.Client
	task  runner.Task
}

func newJobFixture(t *testing.T) jobFixture {
	t.Helper()
	f := jobFixture{T: t, admin: apiserver.NewAdminClient(t)}
	f.task = runner.Task{Name: "task", App: "orders", Steps: []corev1.Container{{Name: "install", Image: "a"}, {Name: "push", Image: "b"}}}
	f.task.Function = types.NamespacedName{Namespace: apiserver.CreateNamespace(t), Name: "orders"}
	f.task.Owner = metav1.OwnerReference{APIVersion: "serverless.kyma-project.io/v1alpha2", Kind: "Function", Name: "orders", UID: "1", Controller: new(true)}
	return f
}

// startBuilder runs the task in a new JobBuilder, and returns a channel that receives its reports and then its result.
func (f jobFixture) startBuilder(ctx context.Context) <-chan error {
	c, events := apiserver.NewControllerClient(f), make(chan error, 10)
	go func() {
		events <- runner.NewJobBuilder(c, apply.NewWriter(c, c)).Run(ctx, f.task, func(err error) { events <- err })
	}()
	return events
}

func (f jobFixture) listJobs() []batchv1.Job {
	var jobs batchv1.JobList
	require.NoError(f, f.admin.List(f.Context(), &jobs, client.InNamespace(f.task.Function.Namespace)))
	return jobs.Items
}

// createPod waits until exactly one Job exists and it is not the owner of previous, and then creates the Job's pod.
func (f jobFixture) createPod(previous *corev1.Pod) *corev1.Pod {
	var jobs []batchv1.Job
	testutil.WaitUntilTrue(f, func() bool {
		jobs = f.listJobs()
		return len(jobs) == 1 && (previous == nil || previous.Name != jobs[0].Name)
	})
	pod := &corev1.Pod{ObjectMeta: jobs[0].Spec.Template.ObjectMeta, Spec: jobs[0].Spec.Template.Spec}
	pod.Namespace, pod.Name = jobs[0].Namespace, jobs[0].Name
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(&jobs[0], batchv1.SchemeGroupVersion.WithKind("Job"))}
	require.NoError(f, f.admin.Create(f.Context(), pod))
	return pod
}

func (f jobFixture) setContainerStates(pod *corev1.Pod, install, push corev1.ContainerState) {
	pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "install", State: install}}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "push", State: push}}
	require.NoError(f, f.admin.Status().Update(f.Context(), pod))
}

func newTerminatedState(code int32, log string) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Message: log}}
}

func TestJobBuilder_RetainsFailedJobUntilRetry(t *testing.T) {
	t.Parallel()
	f := newJobFixture(t)
	events := f.startBuilder(t.Context())
	pod := f.createPod(nil)
	f.setContainerStates(pod, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: "no such image"}}, corev1.ContainerState{})
	require.ErrorContains(t, <-events, "no such image")
	f.setContainerStates(pod, newTerminatedState(1, "npm error 404"), corev1.ContainerState{})
	require.Equal(t, &runner.StepError{Step: "install", ExitCode: 1, Log: "npm error 404"}, <-events)
	assert.Len(t, f.listJobs(), 1)

	events = f.startBuilder(t.Context())
	f.setContainerStates(f.createPod(pod), newTerminatedState(0, ""), newTerminatedState(0, ""))
	require.NoError(t, <-events)
}

func TestJobBuilder_AdoptsJobAfterShutdownAndDeletesItOnCancel(t *testing.T) {
	t.Parallel()
	f := newJobFixture(t)
	ctx, shutDown := context.WithCancel(t.Context())
	events := f.startBuilder(ctx)
	pod := f.createPod(nil)
	shutDown()
	require.ErrorIs(t, <-events, context.Canceled)

	ctx, cancelBuild := context.WithCancelCause(t.Context())
	events = f.startBuilder(ctx)
	f.setContainerStates(pod, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull"}}, corev1.ContainerState{})
	require.ErrorContains(t, <-events, "cannot be pulled", "the next controller must adopt the existing Job")
	assert.Len(t, f.listJobs(), 1)
	cancelBuild(runner.ErrCanceled)
	require.ErrorIs(t, <-events, runner.ErrCanceled)
	assert.Empty(t, f.listJobs())
}

func TestJobBuilder_FailsWhenJobIsDeleted(t *testing.T) {
	t.Parallel()
	f := newJobFixture(t)
	events := f.startBuilder(t.Context())
	f.setContainerStates(f.createPod(nil), corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull"}}, corev1.ContainerState{})
	require.Error(t, <-events)
	require.NoError(t, f.admin.Delete(t.Context(), &f.listJobs()[0], client.PropagationPolicy(metav1.DeletePropagationBackground)))
	require.ErrorContains(t, <-events, "was deleted")
}
