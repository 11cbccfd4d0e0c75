package faults

import (
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/polyfn/polyfn/core/build"
	"github.com/polyfn/polyfn/test/harness"
)

func TestPinnedStage_ServesWhileRegistryIsFullOrWiped(t *testing.T) {
	s := newTestNamespace(t)
	pinnedStatus := s.Deploy(newFunction("fn", "pinned")).Status
	s.Edit("fn", withResponse("latest"), harness.WithStage("prod", pinnedStatus.Revision))
	status := s.WaitReady("fn").Status
	stopLatestLoad, stopPinnedLoad := s.StartLightLoad(status.URL), s.StartLightLoad(status.Stages[0].URL)

	withEmptyDir := func(emptyDir corev1.EmptyDirVolumeSource) func(*appsv1.DeploymentSpec) {
		return func(spec *appsv1.DeploymentSpec) {
			spec.Template.Spec.Volumes[0].VolumeSource = corev1.VolumeSource{EmptyDir: &emptyDir}
		}
	}
	// The base image alone exceeds this size limit.
	registry := component{s, "registry"}
	registry.patchTemporarily(withEmptyDir(corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory, SizeLimit: new(resource.MustParse("40Mi"))}))
	s.Edit("fn", withResponse("next"))
	s.WaitForFailure("fn", build.ReasonRegistryFailed, "full")

	registry.patchAndWait(withEmptyDir(corev1.EmptyDirVolumeSource{}))
	s.WaitForBody(status.URL, s.Namespace+" next")
	_, digest, _ := strings.Cut(pinnedStatus.ImageDigest, "@")
	s.WaitUntil(func(t *assert.CollectT) {
		_, err := s.OpenRepository(s.AdminLogin()).GetBaseImage(s.T.Context(), digest, runtime.GOARCH)
		require.NoError(t, err, "the pinned image must be rebuilt with the same digest")
	})
	s.WaitReady("fn")
	stopLatestLoad()
	assert.Len(t, stopPinnedLoad(), 1)
	assert.Equal(t, s.Namespace+" pinned", s.Send(http.MethodGet, status.Stages[0].URL, "").Body)
}
