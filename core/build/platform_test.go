package build_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/build"
	"github.com/polyfn/polyfn/core/driver"
)

// pushIndex pushes an index with one image per architecture to tag in the upstream registry, and returns its
// reference.
func (f *serviceFixture) pushIndex(tag string, architectures ...string) string {
	var index v1.ImageIndex = empty.Index
	for _, architecture := range architectures {
		reference, err := name.NewTag(f.pushBase(tag, architecture))
		require.NoError(f, err)
		image, err := remote.Image(reference)
		require.NoError(f, err)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Platform: &v1.Platform{OS: "linux", Architecture: architecture}})
	}
	reference, err := name.NewTag(f.upstreamAddress + "/" + tag)
	require.NoError(f, err)
	require.NoError(f, remote.WriteIndex(reference, index))
	return reference.String()
}

func TestArchitecture_FollowsNodesAndIsKeptByRevision(t *testing.T) {
	t.Parallel()
	f := newServiceFixture(t)
	f.Placement.Settings.Images[v1alpha2.NodeJS26] = v1alpha1.RuntimeImages{Image: f.pushIndex("node:1", "amd64", "arm64")}
	service := f.startService()

	f.Placement.Settings.NodeArchitectures = nil
	_, err := service.Package(t.Context(), f.Placement, newPrintTemplate("one"), driver.Artifact{})
	f.RequireErrorClass(err, driver.ClassInProgress, build.ReasonBuilding, "status.nodeArchitectures")

	f.Placement.Settings.NodeArchitectures = []string{"arm64"}
	storedArtifact := f.Build(service, newPrintTemplate("one"))
	assert.Equal(t, "arm64", storedArtifact.Architecture)

	f.Placement.Settings.NodeArchitectures = []string{"amd64", "arm64"}
	assert.Equal(t, storedArtifact, f.repackageArtifact(f.startService(), newPrintTemplate("one"), storedArtifact))
	assert.Equal(t, "amd64", f.Build(service, newPrintTemplate("two")).Architecture)

	f.Placement.Settings.Runtime.Pods.NodeSelector = map[string]string{corev1.LabelArchStable: "arm64"}
	assert.Equal(t, "arm64", f.Build(service, newPrintTemplate("three")).Architecture)
}

func TestSourceImage_SelectsArchitectureOnMixedNodes(t *testing.T) {
	t.Parallel()
	f := newServiceFixture(t)
	f.Placement.Settings.NodeArchitectures = []string{"amd64", "arm64"}
	service := f.startService()
	buildTemplate := func(image string) driver.Template {
		return driver.Template{Source: v1alpha2.Source{Image: &v1alpha2.ImageSource{Name: image}}}
	}
	for image, expected := range map[string]string{
		f.pushBase("single:1", "arm64"):                           "arm64",
		f.pushIndex("partial:1", "amd64", "s390x"):                "amd64",
		f.pushIndex("both:1", "amd64", "arm64"):                   "",
		fmt.Sprintf("%s/none@sha256:%064d", f.upstreamAddress, 0): "",
	} {
		artifact := f.Build(service, buildTemplate(image))
		assert.Equal(t, expected, artifact.Architecture, image)
		assert.Equal(t, artifact, f.repackageArtifact(f.startService(), buildTemplate(image), artifact))
	}
	_, err := f.TryBuild(service, buildTemplate(f.pushBase("mainframe:1", "s390x")))
	f.RequireErrorClass(err, driver.ClassStalled, build.ReasonInvalidSource, "none of the nodes' architectures (amd64, arm64)")
}

func TestBuilder_ForAnotherArchitectureFailsAsBaseImage(t *testing.T) {
	t.Parallel()
	f := newServiceFixture(t)
	f.Git.Commit(map[string]string{"main.go": "package main"})
	service, template := f.startService(), f.NewGitTemplate("")
	template.Runtime = v1alpha2.Buildpacks
	for builder, expected := range map[string]string{
		f.pushBase("single:1", "s390x"): "it is for linux/s390x, not linux/" + runtime.GOARCH,
		f.pushIndex("index:1", "s390x"): "its index has no image for linux/" + runtime.GOARCH,
	} {
		f.Placement.Settings.Build.BuilderImage = builder
		_, err := f.TryBuild(service, template)
		f.RequireErrorClass(err, driver.ClassBlocked, build.ReasonBaseFailed, expected)
	}
}

func TestBuildPod_RequestsEphemeralStorage(t *testing.T) {
	t.Parallel()
	newStorageResources := func(quantity string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceEphemeralStorage: resource.MustParse(quantity)}
	}
	for caseName, test := range map[string]struct {
		setting             string
		authorSet, expected corev1.ResourceRequirements
	}{
		"default":        {setting: "4Gi", expected: corev1.ResourceRequirements{Requests: newStorageResources("4Gi")}},
		"disabled":       {setting: "0"},
		"author request": {"4Gi", corev1.ResourceRequirements{Requests: newStorageResources("9Gi")}, corev1.ResourceRequirements{Requests: newStorageResources("9Gi")}},
		"author limit":   {"4Gi", corev1.ResourceRequirements{Limits: newStorageResources("1Gi")}, corev1.ResourceRequirements{Limits: newStorageResources("1Gi")}},
	} {
		t.Run(caseName, func(t *testing.T) {
			t.Parallel()
			f := newServiceFixture(t)
			f.Git.Commit(map[string]string{"handler.js": ""})
			template := f.NewGitTemplate("")
			template.BuildSize = driver.Size{Profile: "custom", Resources: test.authorSet}
			f.Placement.Settings.Build.EphemeralStorage = resource.MustParse(test.setting)
			f.Build(f.startService(), template)
			require.Len(t, f.listTasks(), 1)
			for _, step := range f.listTasks()[0].Steps {
				assert.Equal(t, test.expected, step.Resources, step.Name)
			}
		})
	}
}
