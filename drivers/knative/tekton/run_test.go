package tekton

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/polyfn/polyfn/core/build/runner"
)

func TestNewPipelineRun_PassesStorageArchitectureAndPullSecrets(t *testing.T) {
	resources := corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceEphemeralStorage: resource.MustParse("4Gi")}}
	run := newPipelineRun(runner.Task{
		Steps:        []corev1.Container{{Name: "stage", Resources: resources}, {Name: "install", Resources: resources}},
		Architecture: "arm64", PullSecretName: "namespace", BasePullSecretName: "base",
	})
	require.Len(t, run.Spec.TaskRunSpecs, 1)
	assert.Equal(t, &resources, run.Spec.TaskRunSpecs[0].ComputeResources)
	pod := run.Spec.TaskRunTemplate.PodTemplate
	assert.Equal(t, "arm64", pod.NodeSelector[corev1.LabelArchStable])
	assert.Equal(t, []corev1.LocalObjectReference{{Name: "namespace"}, {Name: "base"}}, pod.ImagePullSecrets)
}
