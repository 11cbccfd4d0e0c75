package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// These constants name the Debian root file systems of the official images. Like node:*-slim, slimRoot has no
// ca-certificates.
const (
	slimRoot       = "slim"
	pythonSlimRoot = "python-slim"
	buildRoot      = "build"
)

// debianPackages lists what each file system has in addition to Debian's minbase variant.
var debianPackages = map[string]string{
	slimRoot:       "tzdata",
	pythonSlimRoot: "ca-certificates,netbase,tzdata",
	buildRoot:      "ca-certificates,curl,g++,git,make,netbase,python3",
}

// fetchDebianRoot bootstraps the root file system name into debian/<name> in the cache directory.
func (c *cluster) fetchDebianRoot(ctx context.Context, name string) error {
	options := []string{"--variant=minbase", "--include=" + debianPackages[name], "--dpkgopt=force-unsafe-io"}
	for _, excludedDir := range []string{"doc", "info", "locale", "man"} {
		options = append(options, "--dpkgopt=path-exclude=/usr/share/"+excludedDir+"/*")
	}
	options = append(options, "trixie")
	return fetchOnce(c.getCachePath("debian", name), strings.Join(options, " "), func(dir string) error {
		// mmdebstrap mounts /proc and /dev in dir. A private mount namespace releases these mounts if it is interrupted.
		args := append(append([]string{"--mount", "mmdebstrap"}, options...), dir, "http://deb.debian.org/debian")
		if err := runCommand(ctx, "unshare", args...); err != nil {
			return err
		}
		// Remove resolv.conf and hostname, which mmdebstrap copies from the host.
		return errors.Join(os.RemoveAll(filepath.Join(dir, "etc/resolv.conf")), os.RemoveAll(filepath.Join(dir, "etc/hostname")))
	})
}
