package step

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/polyfn/polyfn/core/build/store"
	"github.com/polyfn/polyfn/core/protocol/shimenv"
)

// CacheSubdir is the lifecycle's cache, inside Buildpacks.CacheDir.
const CacheSubdir = "buildpacks"

// Buildpacks configures the steps before and after the lifecycle.
type Buildpacks struct {
	CacheDir    string `json:"cacheDir"`
	PlatformDir string `json:"platformDir"`
	// CacheTag is the tag of the part that stores the cache between builds. Cached indicates that it exists.
	CacheTag string `json:"cacheTag"`
	Cached   bool   `json:"cached,omitempty"`
	// Env is the environment of the buildpacks.
	Env map[string]string `json:"env,omitempty"`
}

func (r runner) stageApp(ctx context.Context) (string, error) {
	if _, err := r.pullPart(ctx, r.Input, store.CodeDir, r.Project); err != nil {
		return "", err
	}
	cacheDir, envDir := filepath.Join(r.Buildpacks.CacheDir, CacheSubdir), filepath.Join(r.Buildpacks.PlatformDir, "env")
	if err := errors.Join(os.MkdirAll(cacheDir, 0o750), os.MkdirAll(envDir, 0o750)); err != nil {
		return "", err
	}
	for name, value := range r.Buildpacks.Env {
		if err := os.WriteFile(filepath.Join(envDir, filepath.Base(name)), []byte(value), 0o600); err != nil {
			return "", err
		}
	}
	if !r.Buildpacks.Cached {
		return "staged the source", nil
	}
	_, err := r.pullPart(ctx, r.Buildpacks.CacheTag, path.Join(shimenv.DefaultAppDir, CacheSubdir), cacheDir)
	return "staged the source and the cache", err
}

func (r runner) pushCache(ctx context.Context) (string, error) {
	metadata := store.Metadata{ImageTag: r.Tag}
	r.Project, r.Tag = r.Buildpacks.CacheDir, r.Buildpacks.CacheTag
	return r.pushPart(ctx, CacheSubdir, func(fs.FS) (store.Metadata, error) { return metadata, nil })
}
