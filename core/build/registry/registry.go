// Package registry is Polyfn's built-in image registry: CNCF Distribution on a directory, with per-namespace
// credentials and online garbage collection.
package registry

import (
	"context"
	"encoding/hex"
	"errors"
	"io/fs"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/distribution/distribution/v3/configuration"
	"github.com/distribution/distribution/v3/registry/api/errcode"
	"github.com/distribution/distribution/v3/registry/handlers"
	"golang.org/x/sys/unix"

	"github.com/polyfn/polyfn/core/kube/identity"
)

const (
	// HealthPath serves probes without authentication.
	HealthPath = "/healthz"

	// catalogPageSize is the catalog page size that clients request.
	catalogPageSize = 1000
)

var errVolumeFull = errors.New("the registry's volume is full: enlarge it, or delete Functions")

// Options configure a Registry.
type Options struct {
	Dir      string
	Identity identity.Identity
	// MinFreeBytes is the free space below which pushes are rejected.
	MinFreeBytes int64
	// CapacityBytes limits the size of Dir. It is needed for an emptyDir, for which statfs reports the node's file
	// system. Zero means no limit.
	CapacityBytes int64
	// SweepInterval is how often to check for an idle period in which to garbage-collect deleted images.
	SweepInterval time.Duration
	// FreeBytes returns the free space of dir's volume. If it is nil, statfs is used.
	FreeBytes func(dir string) int64
}

// Registry is an http.Handler for the OCI distribution API.
type Registry struct {
	options Options
	app     http.Handler
	usage   usageTracker
	// usedBytes is the size of Dir at the last sweep, plus the bytes admitted since.
	usedBytes atomic.Int64

	// writeMu is read-locked by write requests, and write-locked by a sweep.
	writeMu sync.RWMutex
	// uploadCtx is canceled to abort uploads when a sweep is overdue.
	uploadCtx     context.Context //nolint:containedctx // It is shared by all requests.
	cancelUploads context.CancelFunc
	// hasRecentWrite is set by a write in the current SweepInterval. dirty is set when there may be garbage to collect.
	hasRecentWrite, dirty atomic.Bool
}

// New returns a Registry that runs garbage collection until ctx is done.
func New(ctx context.Context, options Options) (*Registry, error) {
	if err := errors.Join(os.MkdirAll(options.Dir, 0o750), registerAccessController()); err != nil {
		return nil, err
	}
	config := &configuration.Configuration{
		Storage: configuration.Storage{
			"filesystem":  {"rootdirectory": options.Dir},
			"delete":      {"enabled": true},
			"maintenance": {"uploadpurging": map[any]any{"enabled": true, "age": "2h", "interval": "1h", "dryrun": false}},
		},
		Auth:    configuration.Auth{accessControllerName: {accessControllerName: accessController{options.Identity}}},
		Catalog: configuration.Catalog{MaxEntries: catalogPageSize},
	}
	config.HTTP.RelativeURLs = true // The registry has several host names, and a proxy may terminate TLS.
	config.HTTP.Secret = hex.EncodeToString(options.Identity.DeriveKey("registry-uploads"))
	if options.FreeBytes == nil {
		options.FreeBytes = getFreeBytes
	}
	r := &Registry{options: options, app: handlers.NewApp(ctx, config), usage: usageTracker{root: filepath.Join(options.Dir, "docker/registry/v2")}}
	r.uploadCtx, r.cancelUploads = context.WithCancel(context.WithoutCancel(ctx))
	r.measureUsedBytes()
	r.dirty.Store(true) // The previous process may have exited with a sweep pending.
	go r.runSweepLoop(ctx)
	return r, nil
}

func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if request.URL.Path == HealthPath {
		return
	}
	if request.Method != http.MethodGet && request.Method != http.MethodHead {
		// Only an authenticated writer may delay a sweep.
		if grant, err := (accessController{r.options.Identity}).Authorized(request); err == nil {
			r.serveWrite(w, request, grant.User.Name)
			return
		}
	}
	r.app.ServeHTTP(w, request)
}

func (r *Registry) serveWrite(w http.ResponseWriter, request *http.Request, user string) {
	r.writeMu.RLock()
	defer r.writeMu.RUnlock()
	defer context.AfterFunc(r.uploadCtx, func() { _ = http.NewResponseController(w).SetReadDeadline(time.Now()) })()
	if request.Method == http.MethodDelete {
		r.dirty.Store(true)
	} else if err := r.admitBytes(user, entryBytes); err != nil {
		_ = errcode.ServeJSON(w, errcode.ErrorCodeDenied.WithMessage(err.Error()))
		return
	}
	r.hasRecentWrite.Store(true)
	request.Body = meteredBody{request.Body, func(byteCount int) error { return r.admitBytes(user, byteCount) }}
	r.app.ServeHTTP(w, request)
}

// admitBytes adds byteCount to the usage of user. It returns errVolumeFull or errShareFull if a limit is exceeded.
func (r *Registry) admitBytes(user string, byteCount int) error {
	switch availableBytes := r.getAvailableBytes(); {
	case availableBytes < 0:
		return errVolumeFull
	case user != AdminUser && r.usage.getUsage(user).Add(int64(byteCount))/shareFactor > availableBytes:
		r.dirty.Store(true) // The blobs of the rejected push are garbage.
		return errShareFull
	default:
		r.usedBytes.Add(int64(byteCount))
		return nil
	}
}

func (r *Registry) getAvailableBytes() int64 {
	availableBytes := r.options.FreeBytes(r.options.Dir)
	if r.options.CapacityBytes > 0 {
		availableBytes = min(availableBytes, r.options.CapacityBytes-r.usedBytes.Load())
	}
	return availableBytes - r.options.MinFreeBytes
}

// measureUsedBytes resets usedBytes from the files in Dir. No write may be in progress.
func (r *Registry) measureUsedBytes() {
	if r.options.CapacityBytes == 0 {
		return
	}
	var totalBytes int64
	_ = filepath.WalkDir(r.options.Dir, func(path string, entry fs.DirEntry, err error) error { // The callback returns no error.
		if err == nil && !entry.IsDir() {
			totalBytes += getChargedBytes(path)
		}
		return nil
	})
	r.usedBytes.Store(totalBytes)
}

func getFreeBytes(dir string) int64 {
	var volume unix.Statfs_t
	if unix.Statfs(dir, &volume) != nil {
		return math.MaxInt64 // The next write reports the error.
	}
	return int64(volume.Bavail * uint64(volume.Bsize)) //nolint:gosec // A volume's size cannot overflow int64.
}
