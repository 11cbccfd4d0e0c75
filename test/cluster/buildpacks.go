package main

import (
	"context"
	"errors"
	"io/fs"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
)

// buildpacksModule pins the lifecycle's version, and contains the files of the test builder.
const buildpacksModule = "test/cluster/buildpacks"

func (c *cluster) fetchBuildpacks(ctx context.Context) error {
	if err := c.buildTools(ctx, buildpacksModule, "bin/buildpacks"); err != nil {
		return err
	}
	for _, phase := range []string{"analyzer", "detector", "restorer", "builder", "exporter"} {
		if err := os.Symlink("lifecycle", c.getCachePath("bin/buildpacks", phase)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// installBuildpacks pushes the image buildpacks:builder, which contains the upstream lifecycle and one test
// buildpack. Like Paketo's builders, it runs as a UID that differs from the UID of Polyfn's pods.
func (c *cluster) installBuildpacks(ctx context.Context) error {
	baseImage, err := pullImage(ctx, systemImage)
	if err != nil {
		return err
	}
	builder, err := mutate.Config(baseImage, v1.Config{
		User:   "1001:1002",
		Env:    []string{imagePathEnv, "CNB_USER_ID=1001", "CNB_GROUP_ID=1002"},
		Labels: map[string]string{"io.buildpacks.builder.metadata": `{"images": [{"image": "` + registryAddress + "/" + systemImage + `"}]}`},
	})
	if err != nil {
		return err
	}
	builder, err = appendTrees(ctx, builder, fileTree{source: buildpacksModule + "/builder", destination: "cnb"}, fileTree{source: c.getCachePath("bin/buildpacks"), destination: "cnb/lifecycle"})
	if err != nil {
		return err
	}
	_, err = pushImage(ctx, "buildpacks:builder", builder)
	return err
}
