package build

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
)

// The amd64 builder name is hashed into stored revisions, so changing it would rebuild them with a different builder.
func TestDefaultBuilder_DependsOnArchitecture(t *testing.T) {
	for architecture, expected := range map[string]string{
		"amd64": "docker.io/paketobuildpacks/builder-jammy-base",
		"arm64": "docker.io/paketobuildpacks/ubuntu-noble-builder",
	} {
		b := imageBuild{Template: driver.Template{Runtime: v1alpha2.Buildpacks}, architecture: architecture}
		assert.Equal(t, expected, b.baseName())
	}
}
