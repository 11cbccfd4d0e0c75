package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
)

func (c *cluster) fetchOCI(ctx context.Context) error {
	_, err := runGo(ctx, ".", "build", "-trimpath", "-ldflags=-s -w", "-o", c.getCachePath("bin/ocisim"), "./test/ocisim/cmd/ocisim")
	return err
}

// installOCI deploys the OCI Functions simulator, and creates the Serverless "oci" that uses it. The cluster's
// registry substitutes for the regional OCI registry.
func (c *cluster) installOCI(ctx context.Context) error {
	image, err := c.pushProgram(ctx, "ocisim", c.getCachePath("bin/ocisim"))
	if err != nil {
		return err
	}
	socketDir := c.getStatePath("ocisim")
	if err := errors.Join(os.MkdirAll(socketDir, 0o755), os.Chmod(socketDir, fs.ModePerm)); err != nil { // The simulator runs as a non-root user.
		return err
	}
	domain, err := c.readDomain()
	if err != nil {
		return err
	}
	values := map[string]any{"Image": image, "Registry": registryAddress, "Sockets": socketDir, "Domain": domain}
	if err := c.applyTemplate(ctx, "oci.yaml", values); err != nil {
		return err
	}
	return c.waitForDeployments(ctx, "ocisim")
}
