package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// officialRuntime describes the two official images of a runtime: the build image <tag> and the runtime image <tag>-slim.
type officialRuntime struct {
	tag, command string
	// slimRoot is the Debian file system of the slim image.
	slimRoot string
	// condaPackages are installed in /usr/local, where the official images have the interpreter.
	condaPackages []string
}

var officialRuntimes = map[string]officialRuntime{
	"nodejs20":  {"node:20", "node", slimRoot, []string{"nodejs=20"}},
	"nodejs22":  {"node:22", "node", slimRoot, []string{"nodejs=22"}},
	"nodejs24":  {"node:24", "node", slimRoot, []string{"nodejs=24"}},
	"nodejs26":  {"node:26", "node", slimRoot, []string{"nodejs=26"}},
	"python312": {"python:3.12", "python3", pythonSlimRoot, []string{"python=3.12", "pip"}},
}

const (
	// systemImage contains glibc and BusyBox, and is the base image of the add-ons.
	systemImage  = "system"
	imagePathEnv = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// unusedFilePatterns match the files excluded from systemImage, which account for half of the packages' size.
var unusedFilePatterns = []string{"man", "doc", "info", "locale", "gconv"}

func (c *cluster) fetchRuntimes(ctx context.Context) error {
	for name, runtimeSpec := range officialRuntimes {
		if err := c.fetchConda(ctx, name, append([]string{"--relocate-prefix=/usr/local"}, runtimeSpec.condaPackages...)...); err != nil {
			return err
		}
	}
	for name := range debianPackages {
		if err := c.fetchDebianRoot(ctx, name); err != nil {
			return err
		}
	}
	return configureRootFS(ctx, c.getCachePath("rootfs"))
}

// configureRootFS creates the links, directories and files in root that the packages' install scripts would create.
func configureRootFS(ctx context.Context, root string) error {
	applets, err := captureOutput(exec.CommandContext(ctx, filepath.Join(root, "bin/busybox"), "--list"))
	if err != nil {
		return err
	}
	links := []string{"usr/bin/env"}
	for applet := range strings.FieldsSeq(applets) {
		links = append(links, "bin/"+applet)
	}
	for _, dir := range []string{"usr/bin", "tmp"} {
		if err := os.MkdirAll(filepath.Join(root, dir), 0o755); err != nil {
			return err
		}
	}
	for _, link := range links {
		if err := os.Symlink("/bin/busybox", filepath.Join(root, link)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return errors.Join(
		os.Chmod(filepath.Join(root, "tmp"), fs.ModeSticky|0o777),
		os.WriteFile(filepath.Join(root, "etc/passwd"), []byte("root:x:0:0:root:/root:/bin/sh\n"), 0o644),
		os.Chtimes(filepath.Join(root, "etc/passwd"), time.Time{}, time.Unix(0, 0)), // A fixed mtime keeps the layer's fingerprint constant.
	)
}

func (c *cluster) installRuntimes(ctx context.Context) error {
	baseImage, err := newImage(ctx, v1.Config{Env: []string{imagePathEnv}, Cmd: []string{"sh"}}, fileTree{source: c.getCachePath("rootfs"), destination: ".", excludePatterns: unusedFilePatterns})
	if err != nil {
		return err
	}
	if _, err := pushImage(ctx, systemImage, baseImage); err != nil {
		return err
	}
	// Exclude the sanitizers and lto-dump, which account for a large part of GCC's size.
	compilers := fileTree{source: c.getCachePath("debian", buildRoot), destination: ".", excludePatterns: []string{"lib?san*", "libhwasan*", "libubsan*", "*lto-dump*"}}
	for name, runtimeSpec := range officialRuntimes {
		interpreter := fileTree{source: c.getCachePath("conda", name), destination: "usr/local", excludePatterns: []string{"conda-meta", "man", "terminfo"}}
		config := v1.Config{Env: []string{imagePathEnv}, Cmd: []string{runtimeSpec.command}}
		if err := pushOfficialImage(ctx, runtimeSpec.tag+"-slim", config, fileTree{source: c.getCachePath("debian", runtimeSpec.slimRoot), destination: "."}, interpreter); err != nil {
			return err
		}
		// npm_config_nodedir prevents node-gyp from downloading the Node.js headers, which the image already contains.
		config.Env = []string{imagePathEnv, "npm_config_nodedir=/usr/local"}
		if err := pushOfficialImage(ctx, runtimeSpec.tag, config, compilers, interpreter); err != nil {
			return err
		}
	}
	return nil
}
