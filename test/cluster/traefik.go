package main

import "context"

const gatewayAPIModule = "sigs.k8s.io/gateway-api"

func (c *cluster) fetchTraefik(ctx context.Context) error {
	if _, err := runGo(ctx, ".", "mod", "download", gatewayAPIModule); err != nil {
		return err
	}
	return c.fetchConda(ctx, "traefik", "traefik")
}

// installTraefik serves the IngressClass and the GatewayClass "traefik" on the first node's ports 80 and 443.
func (c *cluster) installTraefik(ctx context.Context) error {
	crds, err := readModuleManifests(ctx, ".", gatewayAPIModule, "config/crd/standard/*.yaml")
	if err != nil {
		return err
	}
	if err := c.applyCRDs(ctx, crds); err != nil {
		return err
	}
	image, err := c.pushProgram(ctx, "traefik", c.getCachePath("conda/traefik/bin/traefik"))
	if err != nil {
		return err
	}
	if err := c.applyTemplate(ctx, "traefik.yaml", map[string]string{"Image": image, "Node": firstNode.address, "NodeName": firstNode.name}); err != nil {
		return err
	}
	return c.waitForDeployments(ctx, "traefik")
}
