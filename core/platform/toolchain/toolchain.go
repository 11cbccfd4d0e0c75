// Package toolchain locates the programs needed to run without a cluster, and downloads them where possible.
package toolchain

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// EnvDir is the environment variable that sets the directory of downloaded programs. The default is in the user's cache
// directory.
const EnvDir = "POLYFN_TOOLS"

var errNoMicromamba = errors.New("micromamba is not on the PATH")

// FindControlPlane returns the directory that contains etcd, kube-apiserver and kubectl.
func FindControlPlane(ctx context.Context) (string, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		return dir, nil
	}
	binDir, err := installFromConda(ctx, "control-plane", "kubernetes-server=1.34", "kubernetes-client=1.34", "etcd")
	if !errors.Is(err, errNoMicromamba) {
		return binDir, err
	}
	return installFromEnvtest(ctx)
}

// installFromEnvtest downloads the binaries that controller-runtime publishes.
func installFromEnvtest(ctx context.Context) (string, error) {
	root, err := ensureToolsDir()
	if err != nil {
		return "", err
	}
	downloadCommand := exec.CommandContext(ctx, "go", "run", setupEnvtestPackage, "use", "1.34.x", "--bin-dir", filepath.Join(root, "envtest"), "-p", "path")
	downloadCommand.Stderr = os.Stderr
	path, err := downloadCommand.Output()
	if err != nil {
		return "", fmt.Errorf("fetch etcd and kube-apiserver (or set KUBEBUILDER_ASSETS to a directory that contains them): %w", err)
	}
	return string(path), nil
}

const setupEnvtestPackage = "sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3"

// installFromConda returns the bin directory of a conda-forge environment, which it creates on first use.
func installFromConda(ctx context.Context, name string, packages ...string) (string, error) {
	root, err := ensureToolsDir()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(root, name)
	binDir, completionMarker := filepath.Join(prefix, "bin"), filepath.Join(prefix, ".complete")
	lock := flock.New(prefix + ".lock")
	if _, err := lock.TryLockContext(ctx, time.Second/10); err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := os.Stat(completionMarker); err == nil {
		return binDir, nil
	}
	micromamba, err := exec.LookPath("micromamba")
	if err != nil {
		return "", errNoMicromamba
	}
	if err := os.RemoveAll(prefix); err != nil {
		return "", err
	}
	fmt.Fprintf(os.Stderr, "fetching %s into %s\n", name, prefix)
	args := append([]string{"create", "--yes", "--quiet", "--prefix", prefix, "--channel", "conda-forge"}, packages...)
	if out, err := exec.CommandContext(ctx, micromamba, args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("fetch %s from conda-forge: %w\n%s", name, err, out)
	}
	return binDir, os.WriteFile(completionMarker, nil, 0o600)
}

func ensureToolsDir() (string, error) {
	root := os.Getenv(EnvDir)
	if root == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		root = filepath.Join(cache, "polyfn", "tools")
	}
	if err := os.MkdirAll(root, 0o750); err != nil {
		return "", err
	}
	return filepath.Abs(root)
}
