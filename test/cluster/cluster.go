package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/polyfn/polyfn/test/testca"
)

const (
	// nodeAddress is the first node's IP address. Pods use it to reach servers that tests start under `testcluster exec`.
	nodeAddress = "10.244.0.1"
	// registryAddress is the address of the cluster's registry, which serves plain HTTP without authentication.
	registryAddress = nodeAddress + ":5000"
	// caFile is the file name of the test CA's certificate in the state directory.
	caFile = "ca.crt"
)

// cluster holds the paths of the current user's test cluster.
type cluster struct {
	// cacheDir stores programs, images and Go binaries, and persists after the cluster is deleted.
	cacheDir string
	// stateDir is removed with the cluster.
	stateDir string
	// executable is the path of this program, which re-executes itself to change namespaces.
	executable string
}

func newCluster() (*cluster, error) {
	userCacheDir, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cacheDir := filepath.Join(userCacheDir, "polyfn", "testcluster")
	return &cluster{cacheDir: cacheDir, stateDir: filepath.Join(cacheDir, "state"), executable: executable}, nil
}

func (c *cluster) getCachePath(elem ...string) string {
	return filepath.Join(c.cacheDir, filepath.Join(elem...))
}

func (c *cluster) getStatePath(elem ...string) string {
	return filepath.Join(c.stateDir, filepath.Join(elem...))
}

// setEnvironment exports the cluster's PATH, KUBECONFIG and addresses, and unsets the proxy variables.
func (c *cluster) setEnvironment() error {
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		if err := os.Unsetenv(name); err != nil {
			return err
		}
	}
	searchPath := []string{
		c.getCachePath("conda/kubernetes/bin"), c.getCachePath("conda/helm/bin"), c.getCachePath("debs/usr/bin"), c.getCachePath("bin/kuberouter"),
		os.Getenv("PATH"),
	}
	for name, value := range map[string]string{
		"PATH":                    strings.Join(searchPath, string(os.PathListSeparator)),
		"KUBECONFIG":              c.getStatePath("kubeconfig"),
		"TESTCLUSTER_NODE":        nodeAddress,
		"TESTCLUSTER_REGISTRY":    registryAddress,
		testca.EnvCertificateFile: c.getStatePath(caFile),
	} {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	return nil
}

// applyManifests server-side applies manifests, with source as the field manager.
func (*cluster) applyManifests(ctx context.Context, source string, manifests []byte) error {
	cmd := exec.CommandContext(ctx, "kubectl", "apply", "--server-side", "--force-conflicts", "--field-manager="+source, "--filename=-")
	cmd.Stdin = bytes.NewReader(manifests)
	_, err := captureOutput(cmd)
	return err
}

// applyCRDs applies manifests, and waits until every CRD is Established.
func (c *cluster) applyCRDs(ctx context.Context, manifests []byte) error {
	if err := c.applyManifests(ctx, "crds", manifests); err != nil {
		return err
	}
	return retryCommands(ctx, "kubectl wait --for=condition=Established crd --all")
}

// waitForDeployments waits until the rollout of every Deployment in namespace is complete.
func (*cluster) waitForDeployments(ctx context.Context, namespace string) error {
	return runCommand(ctx, "kubectl", "rollout", "status", "deployment", "--namespace", namespace, "--timeout=5m")
}

// runCommand runs the program name with args. Its output is discarded on success, and included in the error on failure.
func runCommand(ctx context.Context, name string, args ...string) error {
	_, err := captureOutput(exec.CommandContext(ctx, name, args...))
	return err
}

// runCommands runs lines in order. Each line is split at whitespace, so no argument may contain a space.
func runCommands(ctx context.Context, lines ...string) error {
	for _, line := range lines {
		argv := strings.Fields(line)
		if err := runCommand(ctx, argv[0], argv[1:]...); err != nil {
			return err
		}
	}
	return nil
}

func captureOutput(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, slices.Concat(out, stderr.Bytes()))
	}
	return strings.TrimSpace(string(out)), nil
}

// replaceProcess replaces this process with argv through execve(2), so that signals and the exit status need no forwarding.
func replaceProcess(argv, env []string) error {
	program, err := exec.LookPath(argv[0])
	if err != nil {
		return err
	}
	return syscall.Exec(program, argv, env)
}

// runSteps calls steps in order, and returns the first error.
func runSteps(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// retryUntilSuccess calls operation until it succeeds. After a timeout of 3 minutes it returns the last error.
func retryUntilSuccess(ctx context.Context, operation func() error) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	for {
		err := operation()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(300 * time.Millisecond):
		}
	}
}

func logProgress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "testcluster: "+format+"\n", args...)
}
