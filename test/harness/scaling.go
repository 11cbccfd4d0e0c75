package harness

import (
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/kube/podspec"
)

// WarmPodLabel marks warm pods. Its value is the pool name until the pod is assigned.
const WarmPodLabel = "polyfn.io/spare"

// WithScaleToZero sets spec.replicas to the range 0 to maxReplicas, with an idle timeout of one second.
func WithScaleToZero(maxReplicas int32) Mutation {
	return func(s *v1alpha2.FunctionSpec) {
		s.Replicas = v1alpha2.NewReplicas(v1alpha2.ReplicaRange{Min: new(int32(0)), Max: &maxReplicas, IdleSeconds: new(int32(1))})
	}
}

// ListPods returns the namespace's pods that match selector, including terminating pods.
func (s *TestNamespace) ListPods(t require.TestingT, selector ...client.ListOption) []corev1.Pod {
	var pods corev1.PodList
	require.NoError(t, s.Client.List(s.T.Context(), &pods, append(selector, client.InNamespace(s.Namespace))...))
	return pods.Items
}

// ListReplicas returns a Function's own pods, excluding warm pods and terminating pods.
func (s *TestNamespace) ListReplicas(t require.TestingT, name string) []corev1.Pod {
	pods := s.ListPods(t, client.MatchingLabels{meta.LabelFunction: name}, client.HasLabels{meta.LabelRevision})
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !podspec.IsActive(&pod) })
}

// WaitScaledToZero waits until the Function name reports zero replicas and has no active pod, and returns the Function.
func (s *TestNamespace) WaitScaledToZero(name string) *v1alpha2.Function {
	s.T.Helper()
	return s.WaitForFunction(name, func(t *assert.CollectT, fn *v1alpha2.Function) {
		require.True(t, apimeta.IsStatusConditionTrue(fn.Status.Conditions, v1alpha2.ConditionReady), "%+v", getReadyCondition(fn))
		require.Equal(t, "Sleeping", getReadyCondition(fn).Reason)
		require.Zero(t, fn.Status.Replicas)
		for _, pod := range s.ListPods(t, client.MatchingLabels{meta.LabelFunction: name}) {
			require.False(t, podspec.IsActive(&pod), pod.Name)
		}
	})
}

// WaitForWarmPod waits until the namespace has an unassigned warm pod that is ready, and returns it.
func (s *TestNamespace) WaitForWarmPod() corev1.Pod {
	s.T.Helper()
	var warmPods []corev1.Pod
	s.WaitUntil(func(t *assert.CollectT) {
		warmPods = slices.DeleteFunc(s.ListPods(t, client.HasLabels{WarmPodLabel}), func(pod corev1.Pod) bool {
			return pod.Labels[meta.LabelFunction] != "" || !podspec.IsServing(&pod)
		})
		assert.NotEmpty(t, warmPods)
	})
	return warmPods[0]
}
