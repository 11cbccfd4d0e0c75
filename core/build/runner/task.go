package runner

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/podspec"
)

// TaskTimeout limits the duration of one fetch or install.
const TaskTimeout = 30 * time.Minute

// Task is a sequence of containers that run in one pod.
type Task struct {
	driver.Placement
	// Name is a hash of the inputs, so equivalent tasks have the same Name.
	Name    string
	Steps   []corev1.Container
	Volumes []corev1.Volume
	// MainStep is the step whose log is shown by default.
	MainStep string
	// App is the value of the pod's label "app".
	App          string
	Architecture string
	// User and Group are the UID and GID of every step, or nil if the steps can run with any ID.
	User, Group    *int64
	PullSecretName string
	// BasePullSecretName is the pull Secret for the image of MainStep, if the operator has configured credentials for it.
	BasePullSecretName string
}

// PodLabels returns the labels of the task's objects. They disable sidecar injection, because a mesh proxy would not
// serve init containers and would outlive the last step.
func (t Task) PodLabels() map[string]string {
	return map[string]string{meta.LabelBuild: t.Name, "app": t.App, "sidecar.istio.io/inject": "false"}
}

// PodAnnotations returns the annotations of the task's pod, given the name of MainStep's container.
func PodAnnotations(mainContainer string) map[string]string {
	return map[string]string{"kubectl.kubernetes.io/default-container": mainContainer, "linkerd.io/inject": "disabled"}
}

// BuildPodSpec returns the task's pod spec without containers.
func (t Task) BuildPodSpec() corev1.PodSpec {
	pod := corev1.PodSpec{
		Volumes:                      t.Volumes,
		AutomountServiceAccountToken: new(false),
		EnableServiceLinks:           new(false),
		SecurityContext:              podspec.BuildPodSecurityContext(&corev1.PodSecurityContext{RunAsUser: t.User, RunAsGroup: t.Group, FSGroup: t.Group}, t.AssignedIDs),
		NodeSelector:                 map[string]string{},
		Tolerations:                  t.Settings.Runtime.Pods.Tolerations,
	}
	maps.Copy(pod.NodeSelector, t.Settings.Runtime.Pods.NodeSelector)
	if t.Architecture != "" {
		pod.NodeSelector[corev1.LabelArchStable] = t.Architecture
	}
	for _, secretName := range []string{t.PullSecretName, t.BasePullSecretName} {
		if secretName != "" {
			pod.ImagePullSecrets = append(pod.ImagePullSecrets, corev1.LocalObjectReference{Name: secretName})
		}
	}
	return pod
}

// GenerateObjectName returns a random name, so that a retry does not wait for the deletion of the previous run.
func (t Task) GenerateObjectName() string {
	const suffixLength = 5
	return driver.ChildName(t.Function.Name, "build-"+rand.String(suffixLength))
}

// NewStepError returns the error for a step that terminated with the given state and log tail.
func (t Task) NewStepError(step string, state *corev1.ContainerStateTerminated, log string) *StepError {
	if state.Reason == "OOMKilled" {
		log = fmt.Sprintf("killed (OOMKilled) at the memory limit of %s: choose a larger resourceConfiguration.build", t.Steps[0].Resources.Limits.Memory())
	}
	return &StepError{Step: step, ExitCode: state.ExitCode, Log: cmp.Or(log, state.Reason)}
}
