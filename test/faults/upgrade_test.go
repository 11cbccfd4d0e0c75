package faults

import (
	"archive/tar"
	"fmt"
	"io"
	"runtime"
	"testing"
	"testing/fstest"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/build/store"
	"github.com/polyfn/polyfn/test/harness"
)

// pushImageWithModifiedShim pushes a copy of installedImage with one byte appended to the shim, and returns its reference.
func pushImageWithModifiedShim(t *testing.T, installedImage string) string {
	t.Helper()
	reference, err := name.ParseReference(installedImage, name.Insecure)
	require.NoError(t, err)
	image, err := remote.Image(reference)
	require.NoError(t, err)
	files := mutate.Extract(image)
	defer files.Close()
	archive, path := tar.NewReader(files), "shim/"+runtime.GOARCH+"/polyfn-shim"
	for header := (&tar.Header{}); header.Name != path; {
		header, err = archive.Next()
		require.NoError(t, err)
	}
	shim, err := io.ReadAll(archive)
	require.NoError(t, err)

	layer, err := store.NewLayer(fstest.MapFS{path: {Data: append(shim, 0), Mode: 0o755}}, "/")
	require.NoError(t, err)
	image, err = mutate.AppendLayers(image, layer)
	require.NoError(t, err)
	digest, err := image.Digest()
	require.NoError(t, err)
	modifiedReference := reference.Context().Digest(digest.String())
	require.NoError(t, remote.Write(modifiedReference, image))
	return modifiedReference.String()
}

func TestUpgradeAndDowngrade_LimitConcurrentRolloutsAndFailNoRequest(t *testing.T) {
	const rolloutLimit = 5
	s := newTestNamespace(t)
	names := []string{"knative", "oci"}
	s.Create(newFunction("knative", "one", harness.WithServerless("knative")), newFunction("oci", "one", harness.WithServerless("oci")))
	for i := range rolloutLimit + selectByMode(1, rolloutLimit) {
		names = append(names, fmt.Sprint("fn", i))
		s.Create(newFunction(names[len(names)-1], "one"))
	}
	initialStatuses, stopFuncs := map[string]v1alpha2.FunctionStatus{}, []func() map[string]int{}
	for _, name := range names {
		initialStatuses[name] = s.WaitReady(name).Status
		stopFuncs = append(stopFuncs, s.StartLightLoad(initialStatuses[name].URL))
	}
	history := s.Kubectl("get", "controllerrevisions", "--output=jsonpath={.items[*]['metadata.uid','revision']}")

	installedImage := component{s, "controller"}.listPods(t)[0].Spec.Containers[0].Image
	for _, image := range []string{pushImageWithModifiedShim(t, installedImage), installedImage} {
		output, err := newBinaryCommand(t, "polyfn", "install", "--wait=false", "--image", image).CombinedOutput()
		require.NoError(t, err, "%s", output)
		peakRolloutCount := 0
		s.WaitUntil(func(t *assert.CollectT) {
			rolloutCount, images := getRolloutState(t, s)
			peakRolloutCount = max(peakRolloutCount, rolloutCount)
			require.Zero(t, rolloutCount)
			for _, name := range names {
				status := s.Get(name).Status
				require.Equal(t, image == installedImage, status.ImageDigest == initialStatuses[name].ImageDigest, name)
				if status.Driver == "kyma" {
					require.Equal(t, status.ImageDigest, images[name], name)
				}
			}
		})
		assert.Positive(t, peakRolloutCount)
		assert.LessOrEqual(t, peakRolloutCount, rolloutLimit)
		for _, name := range names {
			assert.Equal(t, initialStatuses[name].Revision, s.WaitReady(name).Status.Revision)
		}
	}
	for _, name := range []string{"controller", "gateway", "registry"} {
		component{s, name}.patchAndWait(func(*appsv1.DeploymentSpec) {})
	}
	assert.Equal(t, history, s.Kubectl("get", "controllerrevisions", "--output=jsonpath={.items[*]['metadata.uid','revision']}"))
	for _, stopLoad := range stopFuncs {
		stopLoad()
	}
}

// getRolloutState returns the number of the kyma driver's Deployments that have unavailable replicas, and
// the image of each Function.
func getRolloutState(t require.TestingT, s *harness.TestNamespace) (rolloutCount int, images map[string]string) {
	var deployments appsv1.DeploymentList
	require.NoError(t, s.Client.List(s.T.Context(), &deployments, client.InNamespace(s.Namespace), client.HasLabels{"polyfn.io/revision"}))
	images = map[string]string{}
	for _, d := range deployments.Items {
		images[d.Labels["app"]] = d.Spec.Template.Spec.Containers[0].Image
		if d.Status.UnavailableReplicas > 0 {
			rolloutCount++
		}
	}
	return rolloutCount, images
}
