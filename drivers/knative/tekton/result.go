package tekton

import (
	"context"
	"fmt"
	"io"

	pipeline "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"knative.dev/pkg/apis"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/core/build/runner"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/podspec"
)

const (
	maxLogLines = 80
	// maxLogBytes limits the bytes read from a step's log, because maxLogLines does not limit the line length.
	maxLogBytes = 1 << 20
)

// runState is a PipelineRun with its TaskRun and pod, which are zero until Tekton creates them.
type runState struct {
	run  *pipeline.PipelineRun
	task pipeline.TaskRun
	pod  corev1.Pod
}

func (b *Builder) getRunState(ctx context.Context, run *pipeline.PipelineRun) (*runState, error) {
	s := &runState{run: run}
	getChild := func(name string, obj client.Object) error {
		if name == "" {
			return nil
		}
		return client.IgnoreNotFound(b.client.Get(ctx, client.ObjectKey{Namespace: run.Namespace, Name: name}, obj))
	}
	for _, child := range run.Status.ChildReferences {
		if err := getChild(child.Name, &s.task); err != nil {
			return nil, err
		}
	}
	return s, getChild(s.task.Status.PodName, &s.pod)
}

// getResult reports whether the task has finished, and its error. It prefers the TaskRun's status, because the
// PipelineRun's does not identify the failed step.
func (b *Builder) getResult(ctx context.Context, t runner.Task, s *runState) (isFinished bool, err error) {
	runCondition, taskCondition := s.run.Status.GetCondition(apis.ConditionSucceeded), s.task.Status.GetCondition(apis.ConditionSucceeded)
	switch {
	case runCondition.IsTrue() || taskCondition.IsTrue():
		return true, nil
	case taskCondition.IsFalse():
		if step := findFailedStep(&s.task); step != nil {
			return true, t.NewStepError(step.Name, step.Terminated, b.readLogTail(ctx, &s.task, step.Container))
		}
		return true, fmt.Errorf("TaskRun %s: %s: %s", s.task.Name, taskCondition.Reason, taskCondition.Message)
	case runCondition.IsFalse() && (runCondition.Reason != pipeline.PipelineRunReasonFailed.String() || s.task.Name == ""):
		return true, fmt.Errorf("PipelineRun %s: %s: %s", s.run.Name, runCondition.Reason, runCondition.Message)
	}
	return false, nil
}

// findFailedStep returns the first step of task that ran and failed, or nil. Tekton also marks skipped and stopped
// steps as failed, but they have no ContainerID.
func findFailedStep(task *pipeline.TaskRun) *pipeline.StepState {
	for i, step := range task.Status.Steps {
		if state := step.Terminated; state != nil && state.ExitCode != 0 && state.ContainerID != "" {
			return &task.Status.Steps[i]
		}
	}
	return nil
}

func (b *Builder) readLogTail(ctx context.Context, task *pipeline.TaskRun, container string) string {
	options := &corev1.PodLogOptions{Container: container, TailLines: new(int64(maxLogLines)), LimitBytes: new(int64(maxLogBytes))}
	log, err := b.pods.Pods(task.Namespace).GetLogs(task.Status.PodName, options).Stream(ctx)
	if err != nil {
		return "cannot read the step's log: " + err.Error()
	}
	defer log.Close()
	var tail runner.LogTail
	_, _ = io.Copy(&tail, log) // After a read error, return the partial log.
	return tail.String()
}

// findBlocker returns the error that prevents the task from starting, or nil. getResult handles terminated steps.
func (s *runState) findBlocker() *driver.Error {
	if c := s.task.Status.GetCondition(apis.ConditionSucceeded); c != nil && c.Reason == "ExceededResourceQuota" {
		return driver.Blocked(podspec.ReasonPodRejected, "%s", c.Message)
	}
	if s.pod.Status.Phase != corev1.PodPending {
		return nil
	}
	return podspec.FindFailure(&s.pod, driver.Revision{})
}
