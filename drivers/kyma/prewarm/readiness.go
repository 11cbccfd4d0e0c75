package prewarm

import (
	"context"
	"crypto/subtle"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/core/kube/podspec"
	"github.com/polyfn/polyfn/core/protocol/control"
	"github.com/polyfn/polyfn/core/protocol/shimenv"
)

// readyNotifyURL is the endpoint to which a pod sends its readiness notification. The kubelet expands the variables.
var readyNotifyURL = fmt.Sprintf("http://%s.%s.svc:%d", meta.GatewayName, meta.SystemNamespace, meta.GatewayPort) + "/.polyfn/loaded" +
	"?namespace=$(POLYFN_POD_NAMESPACE)&pod=$(POLYFN_POD_NAME)&uid=$(POLYFN_POD_UID)&ip=$(POLYFN_POD_IP)"

const (
	// notificationTTL limits how long a notifying pod remains an extra endpoint if the kubelet never reports it
	// ready.
	notificationTTL = 10 * time.Second
)

// AddReadinessEnv implements kyma.Prewarmer. The token is in a Secret because a readiness notification affects
// routing, and its other fields are visible to anyone who can read pods.
func (*Manager) AddReadinessEnv(pod *corev1.PodTemplateSpec) {
	newFieldRefEnv := func(name, path string) corev1.EnvVar {
		return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: path}}}
	}
	container := &pod.Spec.Containers[0]
	container.Env = append(container.Env,
		newFieldRefEnv("POLYFN_POD_NAMESPACE", "metadata.namespace"),
		newFieldRefEnv("POLYFN_POD_NAME", "metadata.name"),
		newFieldRefEnv("POLYFN_POD_UID", "metadata.uid"),
		newFieldRefEnv("POLYFN_POD_IP", "status.podIP"),
		corev1.EnvVar{Name: shimenv.EnvReadyNotifyURL, Value: readyNotifyURL},
		newSecretEnv(shimenv.EnvReadyNotifyToken, keyToken, true),
	)
}

func (m *Manager) handleReadyNotification(notification control.ReadyNotification) {
	if subtle.ConstantTimeCompare([]byte(notification.Token), m.deriveToken(notification.Namespace)) == 1 {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.startTask(func(ctx context.Context) { m.publishNotifyingPod(ctx, notification) })
	}
}

// publishNotifyingPod publishes the pod as an extra endpoint until its status confirms or contradicts the
// notification, or notificationTTL elapses.
func (m *Manager) publishNotifyingPod(ctx context.Context, notification control.ReadyNotification) {
	initialPod, ok := m.getNotifyingPod(ctx, notification)
	if !ok || podspec.IsServing(initialPod) {
		return
	}
	function := types.NamespacedName{Namespace: notification.Namespace, Name: initialPod.Labels[meta.LabelFunction]}
	removeEndpoint := m.endpoints.add(control.NewRevisionKey(function, initialPod.Labels[meta.LabelRevision]), notification.IP)
	if removeEndpoint == nil {
		return
	}
	defer removeEndpoint()
	var podReadyTimer conditionTimer
	_ = wait.PollUntilContextTimeout(ctx, pollInterval, notificationTTL, false, func(ctx context.Context) (bool, error) {
		pod, ok := m.getNotifyingPod(ctx, notification)
		return !ok || podReadyTimer.hasBeenTrueFor(podspec.IsServing(pod), endpointOverlap), nil
	})
}

// getNotifyingPod returns the pod that sent notification, and whether its UID, IP and state match. A pod with a
// sidecar or a readiness gate never matches, because its readiness depends on more than the handler.
func (m *Manager) getNotifyingPod(ctx context.Context, notification control.ReadyNotification) (*corev1.Pod, bool) {
	pod := &corev1.Pod{}
	if err := m.client.Get(ctx, types.NamespacedName{Namespace: notification.Namespace, Name: notification.Pod}, pod); err != nil {
		return nil, false
	}
	hasSameAddress := len(pod.Status.PodIPs) == 0 || slices.Contains(pod.Status.PodIPs, corev1.PodIP{IP: notification.IP})
	return pod, string(pod.UID) == notification.UID && hasSameAddress && pod.Labels[meta.LabelRevision] != "" &&
		podspec.IsActive(pod) && !hasInjectedContainer(pod) && len(pod.Spec.ReadinessGates) == 0
}

// hasInjectedContainer reports whether pod has more than the single container of its template, counting init
// containers.
func hasInjectedContainer(pod *corev1.Pod) bool {
	return len(pod.Spec.Containers)+len(pod.Spec.InitContainers) > 1
}
