// Fetch downloads the programs that the tests and samples require, and links them into one directory for PATH.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/platform/toolchain"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: fetch DIRECTORY")
	}
	if err := fetchTools(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func fetchTools(ctx context.Context, binDir string) error {
	controlPlaneDir, err := toolchain.FindControlPlane(ctx)
	if err != nil {
		return err
	}
	node, nodeErr := toolchain.FindInterpreter(ctx, v1alpha2.NodeJS26)
	python, pythonErr := toolchain.FindInterpreter(ctx, v1alpha2.Python312)
	if err := errors.Join(nodeErr, pythonErr, os.MkdirAll(binDir, 0o750)); err != nil {
		return err
	}
	for name, target := range map[string]string{
		"kubectl": filepath.Join(controlPlaneDir, "kubectl"),
		"node":    node.Path,
		"npm":     filepath.Join(filepath.Dir(node.Path), "npm"),
		"python3": python.Path,
	} {
		link := filepath.Join(binDir, name)
		_ = os.Remove(link) // The link may not exist yet.
		err = errors.Join(err, os.Symlink(target, link))
	}
	return err
}
