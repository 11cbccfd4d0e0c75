package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const cgroupName = "polyfn-testcluster"

// cpuShares equals the cpu.shares value that the kubelet assigns to a node's pods. With the default of 1024, an
// entire cluster or node would have the same CPU weight as a single sibling process.
const cpuShares = advertisedCPUs * 1024

// cgroupHierarchy holds the parsed fields of one line of /proc/self/cgroup.
type cgroupHierarchy struct {
	controllers string
	path        string
}

func (h cgroupHierarchy) getMountPoint() string {
	return filepath.Join("/sys/fs/cgroup", strings.TrimPrefix(h.controllers, "name="))
}

func (h cgroupHierarchy) getChildPath(name string) string {
	return filepath.Join(h.getMountPoint(), h.path, name)
}

func readCgroupHierarchies() ([]cgroupHierarchy, error) {
	cgroupTable, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	var hierarchies []cgroupHierarchy
	for line := range strings.Lines(string(cgroupTable)) {
		if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); len(fields) == 3 && fields[1] != "" {
			hierarchies = append(hierarchies, cgroupHierarchy{controllers: fields[1], path: fields[2]})
		}
	}
	if len(hierarchies) == 0 {
		return nil, errors.New("this machine has no cgroup v1: point KUBECONFIG at kind or another cluster instead")
	}
	return hierarchies, nil
}

// enterCgroups moves this process into the child cgroupName of its current cgroup in each hierarchy, so that the
// caller's resource limits also apply to the cluster.
func (c *cluster) enterCgroups() error {
	hierarchies, err := readCgroupHierarchies()
	if err != nil {
		return err
	}
	var dirs []string
	for _, h := range hierarchies {
		dirs = append(dirs, h.getChildPath(cgroupName))
	}
	// Record dirs before joining them, because down may run in different cgroups or after joinChildCgroups fails.
	if err := os.WriteFile(c.getStatePath("cgroups"), []byte(strings.Join(dirs, "\n")), 0o644); err != nil {
		return err
	}
	return joinChildCgroups(hierarchies, cgroupName)
}

// joinChildCgroups creates the child cgroup name in each hierarchy, and moves this process into it.
func joinChildCgroups(hierarchies []cgroupHierarchy, name string) error {
	for _, h := range hierarchies {
		dir := h.getChildPath(name)
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		if h.controllers == "cpuset" {
			if err := inheritCpuset(dir); err != nil {
				return err
			}
		}
		if slices.Contains(strings.Split(h.controllers, ","), "cpu") {
			if err := os.WriteFile(filepath.Join(dir, "cpu.shares"), []byte(strconv.Itoa(cpuShares)), 0); err != nil {
				return err
			}
		}
		if err := os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte(strconv.Itoa(os.Getpid())), 0); err != nil {
			return err
		}
	}
	return nil
}

// inheritCpuset copies cpuset.cpus and cpuset.mems from the parent cgroup to dir, because no process can join an
// empty cpuset.
func inheritCpuset(dir string) error {
	for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
		if err := copyFile(filepath.Join(filepath.Dir(dir), file), filepath.Join(dir, file)); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) removeCgroups() error {
	cgroupList, err := os.ReadFile(c.getStatePath("cgroups"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	var dirs []string
	for root := range strings.SplitSeq(string(cgroupList), "\n") {
		if err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				dirs = append(dirs, path)
			}
			return err
		}); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for _, dir := range slices.Backward(dirs) {
		if err := os.Remove(dir); err != nil {
			return err
		}
	}
	return nil
}

func copyFile(sourcePath, destinationPath string) error {
	content, err := os.ReadFile(sourcePath)
	if err != nil {
		return err
	}
	return os.WriteFile(destinationPath, content, 0o644)
}
