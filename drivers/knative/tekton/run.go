package tekton

import (
	"slices"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	pipeline "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polyfn/polyfn/core/build/runner"
)

const taskName = "build"

// newPipelineRun returns a PipelineRun with one Task, so that its workspaces need no PersistentVolumeClaim. Each step
// mounts the Secrets that it needs, because Tekton would copy a ServiceAccount's Secrets to every step.
func newPipelineRun(t runner.Task) *pipeline.PipelineRun {
	run := &pipeline.PipelineRun{ObjectMeta: t.ObjectMeta(t.GenerateObjectName(), t.PodLabels())}
	run.Annotations = runner.PodAnnotations("step-" + t.MainStep)
	spec := &pipeline.PipelineSpec{}
	// Tekton applies its default timeout to a Task unless both the PipelineTask and the PipelineRun set a timeout.
	timeout := &metav1.Duration{Duration: runner.TaskTimeout}
	task := pipeline.PipelineTask{Name: taskName, Timeout: timeout, TaskSpec: &pipeline.EmbeddedTask{}}

	isWorkspace := map[string]bool{}
	for _, volume := range t.Volumes {
		dir, isShared := findSharedMount(t.Steps, volume)
		if isWorkspace[volume.Name] = isShared; !isShared {
			task.TaskSpec.Volumes = append(task.TaskSpec.Volumes, volume)
			continue
		}
		run.Spec.Workspaces = append(run.Spec.Workspaces, pipeline.WorkspaceBinding{Name: volume.Name, EmptyDir: volume.EmptyDir})
		spec.Workspaces = append(spec.Workspaces, pipeline.PipelineWorkspaceDeclaration{Name: volume.Name})
		task.Workspaces = append(task.Workspaces, pipeline.WorkspacePipelineTaskBinding{Name: volume.Name, Workspace: volume.Name})
		task.TaskSpec.Workspaces = append(task.TaskSpec.Workspaces, pipeline.WorkspaceDeclaration{Name: volume.Name, MountPath: dir})
	}
	for _, step := range t.Steps {
		task.TaskSpec.Steps = append(task.TaskSpec.Steps, pipeline.Step{
			Name: step.Name, Image: step.Image, Command: step.Command, WorkingDir: step.WorkingDir, Env: step.Env,
			SecurityContext: step.SecurityContext,
			VolumeMounts:    slices.DeleteFunc(slices.Clone(step.VolumeMounts), func(m corev1.VolumeMount) bool { return isWorkspace[m.Name] }),
		})
	}
	spec.Tasks = []pipeline.PipelineTask{task}

	podSpec := t.BuildPodSpec()
	run.Spec.PipelineSpec, run.Spec.Timeouts = spec, &pipeline.TimeoutFields{Pipeline: timeout, Tasks: timeout}
	run.Spec.TaskRunTemplate.PodTemplate = &pod.Template{
		NodeSelector: podSpec.NodeSelector, Tolerations: podSpec.Tolerations, SecurityContext: podSpec.SecurityContext,
		ImagePullSecrets: podSpec.ImagePullSecrets, AutomountServiceAccountToken: podSpec.AutomountServiceAccountToken,
		EnableServiceLinks: podSpec.EnableServiceLinks,
	}
	// Resources are set per TaskRun, because all steps are containers of one pod, which would otherwise request the sum
	// of their resources.
	run.Spec.TaskRunSpecs = []pipeline.PipelineTaskRunSpec{{PipelineTaskName: taskName, ComputeResources: &t.Steps[0].Resources}}
	return run
}

// findSharedMount reports whether every step mounts volume and it is an emptyDir, and returns its mount path.
func findSharedMount(steps []corev1.Container, volume corev1.Volume) (dir string, isShared bool) {
	for _, step := range steps {
		i := slices.IndexFunc(step.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume.Name })
		if i < 0 {
			return "", false
		}
		dir = step.VolumeMounts[i].MountPath
	}
	return dir, volume.EmptyDir != nil
}
