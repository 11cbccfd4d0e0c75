package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

const kubernetesVersion = "1.34.3"

// completionMarker is the file that is written last into a fetched directory, so that an interrupted fetch restarts. It
// contains the cache key.
const completionMarker = ".complete"

// fetchNode downloads or builds the node's programs and the contents of its base images.
func (c *cluster) fetchNode(ctx context.Context) error {
	if err := installSystemPackages(ctx); err != nil {
		return err
	}
	// Debian's Prometheus is built without Kubernetes discovery.
	if err := c.fetchConda(ctx, "kubernetes", "etcd", "coredns", "prometheus", "kubernetes-server="+kubernetesVersion,
		"kubernetes-node="+kubernetesVersion, "kubernetes-client="+kubernetesVersion); err != nil {
		return err
	}
	if err := c.fetchDebs(ctx, "debs", "containerd", "runc", "containernetworking-plugins", "docker-registry"); err != nil {
		return err
	}
	if err := c.buildTools(ctx, kubeRouterModule, "bin/kuberouter"); err != nil {
		return err
	}
	return c.fetchDebs(ctx, "rootfs", "libc6", "busybox-static")
}

func installSystemPackages(ctx context.Context) error {
	var missingPackages []string
	for program, debianPackage := range map[string]string{
		"iptables": "iptables", "nft": "nftables", "ipset": "ipset", "conntrack": "conntrack", "ip": "iproute2",
		"mmdebstrap": "mmdebstrap", "pgrep": "procps",
	} {
		if _, err := exec.LookPath(program); err != nil {
			missingPackages = append(missingPackages, debianPackage)
		}
	}
	if len(missingPackages) == 0 {
		return nil
	}
	// An old keyring lacks the keys of the Debian release that mmdebstrap bootstraps.
	return runCommands(ctx, "apt-get update -qq", "apt-get install -y -qq --no-install-recommends debian-archive-keyring "+strings.Join(missingPackages, " "))
}

func (c *cluster) fetchHelm(ctx context.Context) error {
	return c.fetchConda(ctx, "helm", "kubernetes-helm")
}

// fetchConda installs the conda-forge packages in args into conda/<name> in the cache directory.
func (c *cluster) fetchConda(ctx context.Context, name string, args ...string) error {
	return fetchOnce(c.getCachePath("conda", name), strings.Join(args, " "), func(dir string) error {
		return runCommand(ctx, "micromamba", append([]string{"create", "--yes", "--quiet", "--prefix", dir, "--channel", "conda-forge"}, args...)...)
	})
}

// fetchDebs unpacks Debian packages into the cache. Installing them would register system services.
func (c *cluster) fetchDebs(ctx context.Context, name string, packages ...string) error {
	return fetchOnce(c.getCachePath(name), strings.Join(packages, " "), func(dir string) error {
		downloadDir, err := os.MkdirTemp("", "debs")
		if err != nil {
			return err
		}
		defer os.RemoveAll(downloadDir)
		if err := runCommands(ctx, "apt-get update -qq"); err != nil {
			return err
		}
		downloadCommand := exec.CommandContext(ctx, "apt-get", append([]string{"download", "-qq"}, packages...)...)
		downloadCommand.Dir = downloadDir
		if _, err := captureOutput(downloadCommand); err != nil {
			return err
		}
		debs, err := os.ReadDir(downloadDir)
		if err != nil {
			return err
		}
		for _, deb := range debs {
			if err := runCommand(ctx, "dpkg", "--extract", filepath.Join(downloadDir, deb.Name()), dir); err != nil {
				return err
			}
		}
		return nil
	})
}

// fetchOnce calls fetch to populate dir, unless its completionMarker contains cacheKey. cacheKey must identify all
// inputs of fetch.
func fetchOnce(dir, cacheKey string, fetch func(dir string) error) error {
	marker := filepath.Join(dir, completionMarker)
	if storedKey, err := os.ReadFile(marker); err == nil && string(storedKey) == cacheKey {
		return nil
	}
	logProgress("fetching %s", filepath.Base(dir))
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	if err := fetch(dir); err != nil {
		return err
	}
	return os.WriteFile(marker, []byte(cacheKey), 0o644)
}

// buildTools compiles the tool dependencies of module into outputDir, which is relative to the cache directory.
func (c *cluster) buildTools(ctx context.Context, module, outputDir string) error {
	root, err := findRepositoryRoot(ctx)
	if err != nil {
		return err
	}
	requirements, err := os.ReadFile(filepath.Join(root, module, "go.mod"))
	if err != nil {
		return err
	}
	return fetchOnce(c.getCachePath(outputDir), runtime.Version()+"\n"+string(requirements), func(dir string) error {
		_, err := runGo(ctx, module, "build", "-trimpath", "-ldflags=-s -w", "-o", dir+"/", "tool")
		return err
	})
}

// runGo runs the go command in dir, relative to the repository root, with CGO_ENABLED=0 so that binaries are static.
func runGo(ctx context.Context, dir string, args ...string) (string, error) {
	root, err := findRepositoryRoot(ctx)
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = filepath.Join(root, dir)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	return captureOutput(cmd)
}

func findRepositoryRoot(ctx context.Context) (string, error) {
	return captureOutput(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/polyfn/polyfn"))
}

// readModuleManifests concatenates the YAML files of module that match patterns. The go.mod in dir must require module.
func readModuleManifests(ctx context.Context, dir, module string, patterns ...string) ([]byte, error) {
	moduleDir, err := runGo(ctx, dir, "list", "-m", "-f", "{{.Dir}}", module)
	if err != nil {
		return nil, err
	}
	var documents []string
	for _, pattern := range patterns {
		files, err := filepath.Glob(filepath.Join(moduleDir, pattern))
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			document, err := os.ReadFile(file)
			if err != nil {
				return nil, err
			}
			documents = append(documents, string(document))
		}
	}
	return []byte(strings.Join(documents, "\n---\n") + "\n---\n"), nil
}
