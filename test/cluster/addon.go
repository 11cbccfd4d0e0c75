package main

import (
	"context"
	"embed"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// addon is a component whose installation in a running cluster is idempotent.
type addon struct {
	// fetch downloads and compiles into the cache. It runs in the host's network namespace, and may be nil.
	fetch func(*cluster, context.Context) error
	// install pushes images, applies manifests and waits for them. It runs in the cluster's network namespace, and may be nil.
	install func(*cluster, context.Context) error
}

var addons = map[string]addon{
	"polyfn":       {(*cluster).fetchPolyfn, (*cluster).installPolyfn},
	"polyfn-image": {(*cluster).fetchPolyfn, (*cluster).installPolyfnImage},
	"volumes":      {install: (*cluster).installVolumes},
	"second-node":  {install: (*cluster).installSecondNode},
	"helm":         {fetch: (*cluster).fetchHelm},
	"runtimes":     {(*cluster).fetchRuntimes, (*cluster).installRuntimes},
	"traefik":      {(*cluster).fetchTraefik, (*cluster).installTraefik},
	"knative":      {(*cluster).fetchKnative, (*cluster).installKnative},
	"tekton":       {(*cluster).fetchTekton, (*cluster).installTekton},
	"buildpacks":   {(*cluster).fetchBuildpacks, (*cluster).installBuildpacks},
	"oci":          {(*cluster).fetchOCI, (*cluster).installOCI},
}

//go:embed manifests
var manifests embed.FS

func listAddonNames() []string { return slices.Sorted(maps.Keys(addons)) }

func findAddons(names []string) ([]addon, error) {
	var matchingAddons []addon
	for _, name := range names {
		a, ok := addons[name]
		if !ok {
			return nil, fmt.Errorf("unknown add-on %q: expected one of %s", name, strings.Join(listAddonNames(), ", "))
		}
		matchingAddons = append(matchingAddons, a)
	}
	return matchingAddons, nil
}

func (c *cluster) addAddons(ctx context.Context, names []string) error {
	selectedAddons, err := findAddons(names)
	if err != nil {
		return err
	}
	argv, err := c.buildStageCommand(append([]string{"install"}, names...)...)
	if err != nil {
		return err
	}
	for i, a := range selectedAddons {
		if a.fetch == nil {
			continue
		}
		logProgress("preparing %s", names[i])
		if err := a.fetch(c, ctx); err != nil {
			return fmt.Errorf("prepare %s: %w", names[i], err)
		}
	}
	installCommand := exec.CommandContext(ctx, argv[0], argv[1:]...)
	installCommand.Stdout, installCommand.Stderr = os.Stdout, os.Stderr
	return installCommand.Run()
}

// installAddons is the stage of addAddons that runs in the cluster's network namespace.
func (c *cluster) installAddons(ctx context.Context, names []string) error {
	if err := c.requireInside(); err != nil {
		return err
	}
	selectedAddons, err := findAddons(names)
	if err != nil {
		return err
	}
	if err := c.setEnvironment(); err != nil {
		return err
	}
	for i, a := range selectedAddons {
		if a.install == nil {
			continue
		}
		logProgress("installing %s", names[i])
		if err := a.install(c, ctx); err != nil {
			return fmt.Errorf("install %s: %w", names[i], err)
		}
	}
	return nil
}

// applyTemplate renders the template manifests/<file> with values, and applies the result.
func (c *cluster) applyTemplate(ctx context.Context, file string, values any) error {
	rendered, err := renderTemplate(manifests, "manifests/"+file, values)
	if err != nil {
		return err
	}
	return c.applyManifests(ctx, file, rendered)
}
