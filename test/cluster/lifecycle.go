package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"k8s.io/apimachinery/pkg/util/validation"
)

var errNotRunning = errors.New("the cluster is not running: start it with `testcluster up`")

type upOptions struct {
	addons        []string
	clusterDomain string
	withoutPolyfn bool
}

func (c *cluster) up(ctx context.Context, options upOptions) error {
	if validationErrors := validation.IsDNS1123Subdomain(options.clusterDomain); len(validationErrors) > 0 {
		return fmt.Errorf("--cluster-domain %q: %s", options.clusterDomain, validationErrors[0])
	}
	polyfnAddon := "polyfn"
	if options.withoutPolyfn {
		polyfnAddon = "polyfn-image"
	}
	names := append([]string{"runtimes", "volumes", polyfnAddon}, options.addons...)
	if _, err := findAddons(names); err != nil {
		return err
	}
	if _, err := c.readPID(); err != nil {
		if err := c.start(ctx, options.clusterDomain); err != nil {
			return err
		}
	}
	domain, err := c.readDomain()
	if err != nil {
		return err
	}
	if domain != options.clusterDomain {
		return fmt.Errorf("--cluster-domain is %q, but the running cluster has %q: run `testcluster down` first", options.clusterDomain, domain)
	}
	return c.addAddons(ctx, names)
}

func (c *cluster) readDomain() (string, error) {
	domain, err := os.ReadFile(c.getStatePath("domain"))
	return string(domain), err
}

func (c *cluster) start(ctx context.Context, clusterDomain string) error {
	if err := c.fetchNode(ctx); err != nil {
		return err
	}
	if err := c.down(ctx); err != nil {
		return err
	}
	logProgress("starting Kubernetes %s; its logs are in %s", kubernetesVersion, c.getStatePath("log"))
	if err := os.MkdirAll(c.getStatePath("log"), 0o755); err != nil {
		return err
	}
	if err := errors.Join(c.removeStaleRepositories(), writeFile(c.getStatePath("domain"), []byte(clusterDomain))); err != nil {
		return err
	}
	logFile, err := os.Create(c.getStatePath("log", "init"))
	if err != nil {
		return err
	}
	defer logFile.Close()
	// The node outlives this command, so it ignores cancellation of ctx and runs in its own session.
	nodeCommand := exec.CommandContext(context.WithoutCancel(ctx), c.executable, "unshare")
	nodeCommand.Stdout, nodeCommand.Stderr = logFile, logFile
	nodeCommand.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := nodeCommand.Start(); err != nil {
		return err
	}
	nodeCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_ = nodeCommand.Wait()
		cancel()
	}()
	if err := retryUntilSuccess(nodeCtx, func() error {
		_, err := os.Stat(c.getStatePath("ready"))
		return err
	}); err != nil {
		initLog, _ := os.ReadFile(logFile.Name())
		// Kill a partially started node, so that readPID does not report it as running.
		_ = nodeCommand.Process.Kill()
		return fmt.Errorf("the cluster did not start: %s", initLog)
	}
	return nil
}

// unshareNamespaces executes unshare(1), the parent of the cluster's init process. Killing it terminates the cluster.
func (c *cluster) unshareNamespaces() error {
	if err := c.enterCgroups(); err != nil {
		return err
	}
	if err := os.WriteFile(c.getStatePath("pid"), []byte(strconv.Itoa(os.Getpid())), 0o644); err != nil {
		return err
	}
	return replaceProcess([]string{
		"unshare", "--net", "--mount", "--uts", "--ipc", "--cgroup", "--pid",
		"--fork", "--kill-child", "--mount-proc", c.executable, "init",
	}, os.Environ())
}

// readPID returns the PID of unshare(1). It checks the process's cgroup to detect PID reuse.
func (c *cluster) readPID() (int, error) {
	pidText, err := os.ReadFile(c.getStatePath("pid"))
	if err != nil {
		return 0, errNotRunning
	}
	cgroups, err := os.ReadFile("/proc/" + string(pidText) + "/cgroup")
	if err != nil || !strings.Contains(string(cgroups), cgroupName) {
		return 0, errNotRunning
	}
	return strconv.Atoi(string(pidText))
}

// findInitProcess returns the PID of the cluster's init process in the host's PID namespace.
func (c *cluster) findInitProcess(ctx context.Context) (int, error) {
	pid, err := c.readPID()
	if err != nil {
		return 0, err
	}
	return findChildProcess(ctx, pid, ".")
}

func findChildProcess(ctx context.Context, parentPID int, namePattern string) (int, error) {
	pid, err := captureOutput(exec.CommandContext(ctx, "pgrep", "--parent", strconv.Itoa(parentPID), namePattern))
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(pid)
}

func (c *cluster) down(ctx context.Context) error {
	if pid, err := c.readPID(); err == nil {
		if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
			return err
		}
	}
	// The cgroups cannot be removed before the kernel has reaped the last process in them.
	if err := retryUntilSuccess(ctx, c.removeCgroups); err != nil {
		return err
	}
	return retryUntilSuccess(ctx, func() error { return os.RemoveAll(c.stateDir) })
}

// buildStageCommand returns the command line that runs the hidden subcommand stage in the cluster's network namespace.
func (c *cluster) buildStageCommand(stage ...string) ([]string, error) {
	pid, err := c.readPID()
	if err != nil {
		return nil, err
	}
	return append([]string{"nsenter", "--target", strconv.Itoa(pid), "--net", "unshare", "--mount", c.executable}, stage...), nil
}

// runInside executes command for `testcluster exec`. It runs in the cluster's network namespace and a private
// mount namespace.
func (c *cluster) runInside(ctx context.Context, command []string) error {
	if err := c.requireInside(); err != nil {
		return err
	}
	if err := c.mountResolverFiles(ctx); err != nil {
		return err
	}
	if err := c.setEnvironment(); err != nil {
		return err
	}
	return replaceProcess(command, os.Environ())
}

// requireInside fails outside the cluster's network namespace, so that a manually invoked stage cannot modify the host.
func (c *cluster) requireInside() error {
	pid, err := c.readPID()
	if err != nil {
		return err
	}
	currentNamespace, currentErr := os.Readlink("/proc/self/ns/net")
	clusterNamespace, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", pid))
	if err := errors.Join(currentErr, err); err != nil {
		return err
	}
	if currentNamespace != clusterNamespace {
		return errors.New("this stage is internal: see `testcluster --help`")
	}
	return nil
}
