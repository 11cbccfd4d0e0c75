package main

import (
	"bytes"
	"context"
	"regexp"
)

// tektonModule pins Tekton's version, separately from the product's dependencies.
const tektonModule = "test/cluster/tekton"

func (c *cluster) fetchTekton(ctx context.Context) error {
	return c.buildTools(ctx, tektonModule, "bin/tekton")
}

// installTekton runs Tekton Pipelines' controller and webhook, without its resolvers.
func (c *cluster) installTekton(ctx context.Context) error {
	const module = "github.com/tektoncd/pipeline"
	crds, err := readModuleManifests(ctx, tektonModule, module, "config/300-crds/*.yaml")
	if err != nil {
		return err
	}
	if err := c.applyCRDs(ctx, crds); err != nil {
		return err
	}
	documents, err := readModuleManifests(ctx, tektonModule, module, "config/100-namespace/*.yaml", "config/20*.yaml", "config/config-*.yaml",
		"config/controller.yaml", "config/webhook.yaml", "config/500-webhooks.yaml")
	if err != nil {
		return err
	}
	for _, program := range []string{"controller", "webhook", "entrypoint", "nop", "workingdirinit"} {
		// Tekton invokes each program as /ko-app/<program>, the path that ko uses.
		image, err := c.pushProgramAt(ctx, "tekton/"+program, c.getCachePath("bin/tekton", program), "ko-app/"+program)
		if err != nil {
			return err
		}
		documents = bytes.ReplaceAll(documents, []byte("ko://"+module+"/cmd/"+program), []byte(image))
	}
	unusedImagePattern := regexp.MustCompile(`(ko://|cgr\.dev/)[^"\s]+`)
	if err := c.applyManifests(ctx, "tekton", unusedImagePattern.ReplaceAll(documents, []byte(registryAddress+"/"+systemImage))); err != nil {
		return err
	}
	return c.waitForDeployments(ctx, "tekton-pipelines")
}
