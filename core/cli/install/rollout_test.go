package install

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestDescribePods_FailsOnlyForPersistentPullErrorOfCurrentImage(t *testing.T) {
	newPods := func(image string, age time.Duration, message string) []corev1.Pod {
		waiting := &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: message}
		return []corev1.Pod{{
			CreationTimestamp: metav1.NewTime(time.Now().Add(-age)),
			Spec:              corev1.PodSpec{Containers: []corev1.Container{{Image: image}}},
			Status:            corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: waiting}}}},
		}}
	}
	for name, pods := range map[string][]corev1.Pod{
		"within the grace period": newPods("current", time.Second, "no such host"),
		"image of an earlier run": newPods("previous", time.Hour, "no such host"),
	} {
		pendingStep, err := describePods("gateway", pods, "current")
		require.NoError(t, err, name)
		assert.Contains(t, pendingStep, "no such host", name)
	}

	_, err := describePods("gateway", newPods("current", time.Minute, "no such host"), "current")
	assert.ErrorContains(t, err, "no such host\nFix: pass --image")
	_, err = describePods("gateway", newPods("current", time.Minute, "x509: certificate signed by unknown authority"), "current")
	assert.ErrorContains(t, err, "CA certificate to the container runtime")
}
