package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// advertisedCPUs is the node's capacity for scheduling. Tests run many idle pods side by side, whose
// CPU requests would exceed the capacity of a small host.
const advertisedCPUs = 16

// machineWideSettings lists the sysctls that the kubelet writes and that the kernel does not namespace.
var machineWideSettings = []string{
	"vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops",
	"kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes",
}

// isolateNode sets up the mounts and network of n's namespaces, so that its processes cannot affect the host.
func (c *cluster) isolateNode(ctx context.Context, n node) error {
	mountScratch := func(ctx context.Context) error { return c.mountScratch(ctx, n) }
	for _, step := range []func(context.Context) error{mountCgroups, advertiseCPUs, mountScratch, maskSettings, n.createBridge} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	// The kubelet requires shared mount propagation. unshare(1) made all mounts private, so no mount propagates to the host.
	return runCommands(ctx, "mount --make-rshared /")
}

// mountCgroups mounts each hierarchy with the cluster's cgroup as its root.
func mountCgroups(ctx context.Context) error {
	hierarchies, err := readCgroupHierarchies()
	if err != nil {
		return err
	}
	commands := []string{"mount -t sysfs sysfs /sys", "mount -t tmpfs tmpfs /sys/fs/cgroup"}
	for _, h := range hierarchies {
		options := h.controllers
		if strings.HasPrefix(options, "name=") {
			options = "none," + options
		}
		commands = append(commands, fmt.Sprintf("mount --mkdir -t cgroup -o %s cgroup %s", options, h.getMountPoint()))
	}
	return runCommands(ctx, commands...)
}

// advertiseCPUs mounts a tmpfs over /sys/devices/system, so that the kubelet detects advertisedCPUs CPUs.
// Containers are unaffected, because each mounts its own sysfs.
func advertiseCPUs(ctx context.Context) error {
	if err := runCommands(ctx, "mount -t tmpfs tmpfs /sys/devices/system"); err != nil {
		return err
	}
	for i := range advertisedCPUs {
		if err := os.MkdirAll(fmt.Sprintf("/sys/devices/system/cpu/cpu%d", i), 0o755); err != nil {
			return err
		}
	}
	return os.WriteFile("/sys/devices/system/cpu/online", fmt.Appendf(nil, "0-%d\n", advertisedCPUs-1), 0o644)
}

// mountScratch mounts a tmpfs on /run and /var/lib, which avoids disk syncs at each pod start, and bind-mounts the
// log directory of n on /var/log.
func (c *cluster) mountScratch(ctx context.Context, n node) error {
	logDir := c.getStatePath("log", n.name, "var")
	if err := os.MkdirAll(logDir, 0o755); err != nil {
		return err
	}
	if err := runCommand(ctx, "mount", "--bind", logDir, "/var/log"); err != nil {
		return err
	}
	return runCommands(ctx, "mount -t tmpfs tmpfs /run", "mount -t tmpfs tmpfs /var/lib")
}

// maskSettings bind-mounts a private copy over each sysctl in machineWideSettings.
func maskSettings(ctx context.Context) error {
	for _, key := range machineWideSettings {
		settingPath, privateCopyPath := filepath.Join("/proc/sys", key), filepath.Join("/run", strings.ReplaceAll(key, "/", "."))
		err := copyFile(settingPath, privateCopyPath)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		if err := runCommand(ctx, "mount", "--bind", privateCopyPath, settingPath); err != nil {
			return err
		}
	}
	return nil
}
