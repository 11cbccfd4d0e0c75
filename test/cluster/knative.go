package main

import (
	"context"
	"strings"
)

// knativeModule pins Knative Serving's version, separately from the product's dependencies.
const knativeModule = "test/cluster/knative"

var knativePrograms = []string{"activator", "autoscaler", "controller", "queue", "webhook"}

func (c *cluster) fetchKnative(ctx context.Context) error {
	if err := c.fetchTraefik(ctx); err != nil {
		return err
	}
	return c.buildTools(ctx, knativeModule, "bin/knative")
}

// installKnative installs Knative Serving with a dedicated Traefik ingress (the Service ingress.knative-serving),
// and creates the Serverless "knative". The ingress routes the host <name>.<namespace>.knative.test to the Knative
// Service.
func (c *cluster) installKnative(ctx context.Context) error {
	var imageReplacements []string
	for _, program := range knativePrograms {
		image, err := c.pushProgram(ctx, "knative/"+program, c.getCachePath("bin/knative", program))
		if err != nil {
			return err
		}
		imageReplacements = append(imageReplacements, "ko://knative.dev/serving/cmd/"+program, image)
	}
	ingressImage, err := c.pushProgram(ctx, "traefik", c.getCachePath("conda/traefik/bin/traefik"))
	if err != nil {
		return err
	}
	newApplyStep := func(module string, patterns ...string) func() error {
		return func() error {
			upstreamManifests, err := readModuleManifests(ctx, knativeModule, module, patterns...)
			if err != nil {
				return err
			}
			return c.applyManifests(ctx, "knative", []byte(strings.NewReplacer(imageReplacements...).Replace(string(upstreamManifests))))
		}
	}
	return runSteps(
		func() error { return c.installKnativeCRDs(ctx) },
		newApplyStep("knative.dev/serving", "config/core/[12]00-*.yaml", "config/core/200-roles/*.yaml", "config/core/configmaps/*.yaml"),
		newApplyStep("knative.dev/networking", "config/config-network.yaml"),
		// Apply the configuration before the Deployments, so that they read it at startup and no webhook has to admit it.
		func() error { return c.applyTemplate(ctx, "knative.yaml", map[string]string{"Ingress": ingressImage}) },
		// The patterns exclude the HPAs, because the cluster has no metrics server.
		newApplyStep("knative.dev/serving", "config/core/webhooks/*.yaml", "config/core/deployments/*r.yaml", "config/core/deployments/webhook.yaml"),
		func() error { return c.waitForDeployments(ctx, "knative-serving") },
		func() error { return c.applyServerless(ctx, "knative", "knative") },
	)
}

func (c *cluster) installKnativeCRDs(ctx context.Context) error {
	var crds []byte
	for module, patterns := range map[string][]string{
		"knative.dev/serving":    {"config/core/300-resources/*.yaml"},
		"knative.dev/networking": {"config/certificate.yaml", "config/domain-claim.yaml", "config/ingress.yaml", "config/serverlessservice.yaml"},
		"knative.dev/caching":    {"config/image.yaml"},
	} {
		upstreamManifests, err := readModuleManifests(ctx, knativeModule, module, patterns...)
		if err != nil {
			return err
		}
		crds = append(crds, upstreamManifests...)
	}
	return c.applyCRDs(ctx, crds)
}
