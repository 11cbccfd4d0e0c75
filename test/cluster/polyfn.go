package main

import (
	"context"
	"os"
	"os/exec"
	"runtime"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/polyfn/polyfn/core/build/selfimage"
)

func (c *cluster) newRelease() selfimage.Release {
	return selfimage.Release{Dir: c.getCachePath("bin/polyfn"), Architectures: []string{runtime.GOARCH}}
}

func (c *cluster) fetchPolyfn(ctx context.Context) error { return c.newRelease().Compile(ctx, "") }

// installPolyfn pushes the image and runs `polyfn install`, which also upgrades an existing installation.
func (c *cluster) installPolyfn(ctx context.Context) error {
	image, err := c.pushPolyfn(ctx)
	if err != nil {
		return err
	}
	installCommand := exec.CommandContext(ctx, c.newRelease().Binary(runtime.GOARCH, "polyfn"), "install",
		"--image", image, "--ca-bundle", c.getStatePath(caFile), "--timeout=5m")
	installCommand.Stdout, installCommand.Stderr = os.Stderr, os.Stderr
	return installCommand.Run()
}

func (c *cluster) installPolyfnImage(ctx context.Context) error {
	_, err := c.pushPolyfn(ctx)
	return err
}

// applyServerless applies a Serverless with the given name and driver, and default settings.
func (c *cluster) applyServerless(ctx context.Context, name, driver string) error {
	return c.applyTemplate(ctx, "serverless.yaml", map[string]any{"Name": name, "Driver": driver})
}

func (c *cluster) pushPolyfn(ctx context.Context) (string, error) {
	index, err := c.newRelease().Index()
	if err != nil {
		return "", err
	}
	digest, err := index.Digest()
	if err != nil {
		return "", err
	}
	tag, err := name.NewTag(registryAddress+"/polyfn", name.Insecure)
	if err != nil {
		return "", err
	}
	return tag.Digest(digest.String()).String(), remote.WriteIndex(tag, index, remote.WithContext(ctx))
}
