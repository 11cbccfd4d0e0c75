package install_test

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/config"
	"github.com/polyfn/polyfn/core/cli/install"
)

func renderObjects[T any](t *testing.T, options install.Options, kind string) []T {
	t.Helper()
	objects, err := install.Render(options)
	require.NoError(t, err)
	var typedObjects []T
	for _, object := range objects {
		if object.GetKind() == kind {
			var typedObject T
			require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, &typedObject, true))
			typedObjects = append(typedObjects, typedObject)
		}
	}
	return typedObjects
}

func TestKustomization_ListsEveryManifest(t *testing.T) {
	base, err := config.FS.ReadFile("kustomization.yaml")
	require.NoError(t, err)
	files, err := fs.Glob(config.FS, "*/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		assert.Contains(t, string(base), "- "+file+"\n")
	}
}

func TestRender_SetsEveryImageReference(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("a", 64)
	for _, image := range []string{"registry.example.com:5000/team/polyfn:v1", "example.com/polyfn" + digest, "polyfn:dev"} {
		deployments := renderObjects[appsv1.Deployment](t, install.Options{Image: image}, "Deployment")
		require.Len(t, deployments, 3)
		for _, deployment := range deployments {
			assert.Equal(t, image, deployment.Spec.Template.Spec.Containers[0].Image)
		}
		assert.Contains(t, deployments[0].Spec.Template.Spec.Containers[0].Env, corev1.EnvVar{Name: "POLYFN_IMAGE", Value: image})
	}
	_, err := install.Render(install.Options{Image: "Not An Image"})
	assert.ErrorContains(t, err, "is not an image reference")
}

func TestRender_PodsMeetRestrictedPodSecurity(t *testing.T) {
	evaluator, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	require.NoError(t, err)
	restrictedLevel := api.LevelVersion{Level: api.LevelRestricted, Version: api.LatestVersion()}
	for _, deployment := range renderObjects[appsv1.Deployment](t, install.Options{Image: image}, "Deployment") {
		pod := deployment.Spec.Template
		result := policy.AggregateCheckResults(evaluator.EvaluatePod(restrictedLevel, &pod.ObjectMeta, &pod.Spec))
		assert.True(t, result.Allowed, "%s: %s", deployment.Name, result.ForbiddenDetail())
	}
}

func TestRender_StorageOptions(t *testing.T) {
	claims := renderObjects[corev1.PersistentVolumeClaim](t, install.Options{Image: image, StorageClass: "fast"}, "PersistentVolumeClaim")
	require.Len(t, claims, 1)
	assert.Equal(t, new("fast"), claims[0].Spec.StorageClassName)

	assert.Empty(t, renderObjects[corev1.PersistentVolumeClaim](t, ephemeralOptions, "PersistentVolumeClaim"))
	pod := renderObjects[appsv1.Deployment](t, ephemeralOptions, "Deployment")[2].Spec.Template.Spec
	sizeLimit := resource.MustParse("10Gi")
	assert.Contains(t, pod.Volumes, corev1.Volume{Name: "images", EmptyDir: &corev1.EmptyDirVolumeSource{SizeLimit: &sizeLimit}})
	assert.Equal(t, sizeLimit, pod.Containers[0].Resources.Requests[corev1.ResourceEphemeralStorage])
	assert.Contains(t, pod.Containers[0].Args, fmt.Sprintf("--capacity-bytes=%d", 9<<30))
}

func TestRegistryProxy_RestrictedExceptForHostNetwork(t *testing.T) {
	proxies := renderObjects[appsv1.DaemonSet](t, install.Options{Image: image}, "DaemonSet")
	require.Len(t, proxies, 1)
	assert.Equal(t, meta.NodeNamespace+"/"+meta.RegistryProxyName, proxies[0].Namespace+"/"+proxies[0].Name)
	pod := proxies[0].Spec.Template
	assert.True(t, pod.Spec.HostNetwork)
	assert.Equal(t, new(false), pod.Spec.AutomountServiceAccountToken)
	assert.Equal(t, []corev1.Toleration{{Operator: corev1.TolerationOpExists}}, pod.Spec.Tolerations)
	assert.Equal(t, image, pod.Spec.Containers[0].Image)
	probe := pod.Spec.Containers[0].ReadinessProbe.HTTPGet
	assert.Equal(t, meta.RegistryProxyPort, probe.Port.IntValue())

	pod.Spec.HostNetwork, probe.Host = false, ""
	evaluator, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	require.NoError(t, err)
	restrictedLevel := api.LevelVersion{Level: api.LevelRestricted, Version: api.LatestVersion()}
	result := policy.AggregateCheckResults(evaluator.EvaluatePod(restrictedLevel, &pod.ObjectMeta, &pod.Spec))
	assert.True(t, result.Allowed, result.ForbiddenDetail())
}

func TestRender_OpenShiftNamesNoIDs(t *testing.T) {
	objects, err := install.Render(install.Options{Image: image, OpenShift: true, EphemeralRegistry: true})
	require.NoError(t, err)
	var manifests strings.Builder
	require.NoError(t, install.WriteManifests(&manifests, objects))
	assert.NotRegexp(t, `(fsGroup|runAsUser|runAsGroup): \d`, manifests.String())
	assert.NotNil(t, renderObjects[appsv1.Deployment](t, ephemeralOptions, "Deployment")[2].Spec.Template.Spec.SecurityContext.FSGroup)
}

func TestNetworkPolicy_EnumeratesListenerPorts(t *testing.T) {
	var expected []networkingv1.NetworkPolicyPort
	for port := 8100; port <= 8199; port++ {
		expected = append(expected, networkingv1.NetworkPolicyPort{Port: new(intstr.FromInt(port))})
	}
	gatewayPolicy := renderObjects[networkingv1.NetworkPolicy](t, ephemeralOptions, "NetworkPolicy")[1]
	assert.Contains(t, gatewayPolicy.Spec.Ingress, networkingv1.NetworkPolicyIngressRule{Ports: expected})
}
