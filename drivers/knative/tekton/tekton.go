// Package tekton runs build tasks as Tekton PipelineRuns.
package tekton

import (
	"context"
	"fmt"

	pipeline "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/core/build/runner"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/apply"
)

// +kubebuilder:rbac:groups=tekton.dev,resources=pipelineruns,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=tekton.dev,resources=taskruns,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=pods/log,verbs=get

// ReasonMissing is the condition reason of a build that is blocked because Tekton is not installed.
const ReasonMissing = "TektonMissing"

// AddToScheme registers the kinds that a Builder's client needs.
var AddToScheme = pipeline.AddToScheme

// Builder implements [runner.Builder].
type Builder struct {
	client client.Client
	writer *apply.Writer
	pods   corev1client.PodsGetter
}

// NewBuilder returns a Builder. c should read from a cache. pods reads the logs of failed
// steps, which Tekton does not record.
func NewBuilder(c client.Client, writer *apply.Writer, pods corev1client.PodsGetter) *Builder {
	return &Builder{client: c, writer: writer, pods: pods}
}

// Run implements [runner.Builder].
func (b *Builder) Run(ctx context.Context, t runner.Task, reportProgress func(error)) error {
	run, err := b.ensureRun(ctx, t)
	if apimeta.IsNoMatchError(err) {
		return driver.Blocked(ReasonMissing, "this build needs Tekton Pipelines (PipelineRun of tekton.dev/v1), which is not installed")
	} else if err != nil {
		return err
	}
	return runner.Execution{
		Object: run,
		Kind:   "PipelineRun",
		CheckResult: func(ctx context.Context, setBlocker func(*driver.Error)) (bool, error) {
			state, err := b.getRunState(ctx, run)
			if err != nil {
				return false, err
			}
			if done, err := b.getResult(ctx, t, state); done {
				return true, err
			}
			setBlocker(state.findBlocker())
			return false, nil
		},
		Stop: func(ctx context.Context) error { return b.cancelRun(ctx, run) },
	}.Wait(ctx, b.client, reportProgress)
}

func (b *Builder) cancelRun(ctx context.Context, run *pipeline.PipelineRun) error {
	patch := fmt.Appendf(nil, `{"spec":{"status":%q}}`, pipeline.PipelineRunSpecStatusCancelled)
	return client.IgnoreNotFound(b.client.Patch(ctx, run, client.RawPatch(types.MergePatchType, patch)))
}

// ensureRun returns the task's running PipelineRun, or creates one. It prunes the Function's finished runs,
// which hold only logs, because their output is in the registry.
func (b *Builder) ensureRun(ctx context.Context, t runner.Task) (*pipeline.PipelineRun, error) {
	var activeRun *pipeline.PipelineRun
	_, err := b.writer.Prune(ctx, t.Placement, &pipeline.PipelineRunList{}, func(obj client.Object) bool {
		run, _ := obj.(*pipeline.PipelineRun)
		isActive := !run.IsDone() && !run.IsCancelled() && run.DeletionTimestamp == nil
		if isActive && run.Labels[meta.LabelBuild] == t.Name {
			activeRun = run
		}
		return isActive
	})
	if activeRun != nil || err != nil {
		return activeRun, err
	}
	run := newPipelineRun(t)
	if err := b.client.Create(ctx, run); err != nil {
		return nil, driver.Blocked(runner.ReasonBuildFailed, "create the PipelineRun: %w", err)
	}
	return run, nil
}
