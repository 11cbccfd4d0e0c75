// Package host packages Functions for `polyfn dev`, which runs them as local processes.
package host

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/build/deps"
	"github.com/polyfn/polyfn/core/build/git"
	"github.com/polyfn/polyfn/core/build/internal/buildinput"
	"github.com/polyfn/polyfn/core/build/internal/scheduler"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/protocol/shimenv"
)

const (
	checkInterval = 5 * time.Second
	// cacheTTL is how long an unused cache directory is retained.
	cacheTTL = 14 * 24 * time.Hour
)

// Options configure a Packager.
type Options struct {
	// Dir is the cache directory. It persists between runs, and deleted entries are rebuilt.
	Dir     string
	Reader  buildinput.Reader
	Enqueue driver.EnqueueFunc
	// Interpreter returns the path of a runtime's interpreter. It may block for a long time.
	Interpreter func(context.Context, v1alpha2.Runtime) (string, error)
}

// Packager is the [driver.Packager] for local processes. It creates directories in the layout that the shim expects,
// and installs dependencies with the host's npm and pip.
type Packager struct {
	sources      buildinput.Resolver
	options      Options
	installSlots scheduler.FairSemaphore
}

// New returns a Packager, which must be started. It evicts cache entries that have been unused for cacheTTL.
func New(options Options) *Packager {
	h := &Packager{sources: buildinput.NewResolver(options.Reader, options.Enqueue), options: options}
	entries, _ := os.ReadDir(options.Dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > cacheTTL {
			_ = os.RemoveAll(filepath.Join(options.Dir, entry.Name())) // A failure only wastes disk space.
		}
	}
	return h
}

// Start invalidates artifacts whose directories were deleted until ctx is done, and then cancels all installs.
func (h *Packager) Start(ctx context.Context) error {
	h.sources.Scheduler.Run(ctx, checkInterval, func() {
		h.sources.Scheduler.InvalidateMissing(time.Now(), func(a driver.Artifact) bool { return a.Dir != "" && !touchArtifact(a) })
	})
	return nil
}

// DeleteState cancels the builds of a deleted Function and discards its state.
func (h *Packager) DeleteState(function types.NamespacedName) { h.sources.DeleteState(function) }

// ResolveSource implements [driver.Packager].
func (h *Packager) ResolveSource(ctx context.Context, p driver.Placement, t driver.Template, lastOrigin driver.Origin) (driver.Origin, error) {
	if t.Source.GitRepository == nil {
		h.sources.StopPolling(p.Function)
		return driver.Origin{}, nil
	}
	return h.sources.ResolveGit(ctx, p, t, lastOrigin, func(ctx context.Context, r buildinput.Request, _ func(error)) (_ driver.Artifact, err error) {
		r.Origin.SourceDigest, err = h.checkOutSource(ctx, r)
		return driver.Artifact{Origin: r.Origin}, err
	})
}

// Package implements [driver.Packager].
func (h *Packager) Package(ctx context.Context, p driver.Placement, t driver.Template, recordedArtifact driver.Artifact) (driver.Artifact, error) {
	computeKey := func(origin driver.Origin) string {
		return buildinput.ComputeHash(h.options.Dir, buildinput.ComputeSourceID(t, origin), origin.Lock)
	}
	r, item := h.sources.NewRequest(ctx, p, t, recordedArtifact.Origin), scheduler.NewPackageItem(recordedArtifact, computeKey)
	if item.Recorded != nil && !touchArtifact(recordedArtifact) {
		item.Recorded = nil
	}
	item.RetryKey = r.ComputeRetryKey()
	item.Build = func(ctx context.Context, report func(error)) (driver.Artifact, error) {
		artifact, err := h.assembleAppDir(ctx, r, report)
		artifact.InputsDigest = computeKey(artifact.Origin)
		return artifact, err
	}
	artifact, err := h.sources.Scheduler.EnsureArtifact(p.Function, item)
	return scheduler.CopyCommit(artifact, recordedArtifact), err
}

func (h *Packager) assembleAppDir(ctx context.Context, r buildinput.Request, report func(error)) (driver.Artifact, error) {
	artifact, manager := driver.Artifact{Origin: r.Origin}, deps.GetManager(r.Template.Runtime)
	source, err := h.ensureSource(ctx, r)
	if err != nil {
		return artifact, err
	}
	plan, err := manager.NewPlan(source)
	if err != nil {
		return artifact, driver.Stalled(buildinput.ReasonInvalidSource, "%w", err)
	}
	id, installDir := buildinput.ComputeSourceID(r.Template, r.Origin), ""
	if key := plan.Key(id); key != "" {
		if installDir, artifact.Origin.Lock, err = h.ensureDependencies(ctx, r, source, key, report); err != nil {
			return artifact, err
		}
	}
	artifact.Dir = h.computeCachePath(r, "app", id, installDir)
	return artifact, h.ensureDir(artifact.Dir, func(dir string) error {
		if installDir != "" {
			if err := os.Symlink(filepath.Join(installDir, manager.OutputDir), filepath.Join(dir, manager.OutputDir)); err != nil {
				return err
			}
		}
		// Without this package.json, Node.js would read the module type from a package.json in an ancestor directory.
		return errors.Join(os.WriteFile(filepath.Join(dir, "package.json"), []byte("{}"), 0o600),
			os.CopyFS(filepath.Join(dir, shimenv.CodeDir), source))
	})
}

func (h *Packager) ensureSource(ctx context.Context, r buildinput.Request) (fs.FS, error) {
	if r.Template.Source.Inline != nil {
		return buildinput.NewInlineFS(r.Template), nil
	}
	dir := h.computeCachePath(r, "source", r.Origin.SourceDigest)
	if touchDir(dir) != nil {
		if _, err := h.checkOutSource(ctx, r); err != nil {
			return nil, err
		}
	}
	return os.DirFS(dir), nil
}

// checkOutSource writes the files of r.Origin.Commit to the cache, and returns their digest, which is the cache key.
func (h *Packager) checkOutSource(ctx context.Context, r buildinput.Request) (digest string, err error) {
	if r.ReadErr != nil {
		return "", r.ReadErr
	}
	tempDir, err := h.createTempDir()
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(tempDir)
	digest, err = r.Remote.Checkout(ctx, r.Origin.Commit, r.Template.Source.GitRepository.BaseDir, tempDir, git.DefaultLimits())
	if err != nil {
		return "", scheduler.WithSlowRetry(buildinput.ClassifyGitError(err))
	}
	return digest, commitDir(tempDir, h.computeCachePath(r, "source", digest))
}

// computeCachePath returns the directory of a cache entry. As on a cluster, namespaces share no entries.
func (h *Packager) computeCachePath(r buildinput.Request, kind string, inputs ...any) string {
	return filepath.Join(h.options.Dir, kind+"-"+buildinput.ComputeHash(r.Function.Namespace, inputs))
}

// ensureDir atomically creates dir with the content that populate writes, unless dir exists.
func (h *Packager) ensureDir(dir string, populate func(tempDir string) error) error {
	if touchDir(dir) == nil {
		return nil
	}
	tempDir, err := h.createTempDir()
	if err != nil {
		return err
	}
	defer os.RemoveAll(tempDir)
	if err := populate(tempDir); err != nil {
		return err
	}
	return commitDir(tempDir, dir)
}

func (h *Packager) createTempDir() (string, error) {
	if err := os.MkdirAll(h.options.Dir, 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(h.options.Dir, "scratch-")
}

func commitDir(tempDir, dir string) error {
	if err := os.Rename(tempDir, dir); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil // Another build has created the same entry.
}

// touchArtifact updates the modification time of an artifact's directories, and reports whether they all exist.
func touchArtifact(a driver.Artifact) bool {
	for _, dirName := range []string{shimenv.NodeModulesDir, shimenv.SitePackagesDir} {
		if target, err := os.Readlink(filepath.Join(a.Dir, dirName)); err == nil && touchDir(filepath.Dir(target)) != nil {
			return false
		}
	}
	return touchDir(a.Dir) == nil
}

func touchDir(dir string) error { return os.Chtimes(dir, time.Time{}, time.Now()) }
