package function

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/core/driver"
)

func TestComputeSettingsDigest_MatchesReleasedValues(t *testing.T) {
	liveRevision := driver.Revision{ID: "id", ConfigDigest: "values", Artifact: driver.Artifact{Image: "image"}}
	assert.Equal(t, "id.375a2f24619d", computeSettingsDigest(driver.RuntimeSettings{}, liveRevision))
	assert.Equal(t, "id.10ce71ffba64", computeSettingsDigest(driver.RuntimeSettings{
		DefaultSize: driver.Size{Profile: "M"}, DefaultTimeoutSeconds: 180, MaxBodyBytes: 1024,
		TracesEndpoint: "t", MetricsEndpoint: "m", PublisherProxy: "p",
		Pods: v1alpha1.Pods{NodeSelector: map[string]string{"a": "b"}, Tolerations: []corev1.Toleration{{Key: "k"}}},
	}, liveRevision))
}
