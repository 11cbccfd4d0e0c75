package registry

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/distribution/distribution/v3/registry/storage"
	"github.com/distribution/distribution/v3/registry/storage/driver/filesystem"
)

// maxSweepDeferrals is the number of sweep intervals after which a pending sweep cancels the uploads in progress.
const maxSweepDeferrals = 60

// runSweepLoop sweeps after a SweepInterval without writes, because a sweep deletes the layers of an incomplete push,
// which must then restart. It never waits for an upload to finish, because a slow upload would then block all writes.
func (r *Registry) runSweepLoop(ctx context.Context) {
	for deferralCount := 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(r.options.SweepInterval):
		}
		isVolumeFull := r.getAvailableBytes() < 0
		if isVolumeFull {
			r.dirty.Store(true) // Failed pushes leave unreferenced layers.
		}
		isIdle := !r.hasRecentWrite.Swap(false) || isVolumeFull
		if !r.dirty.Load() {
			continue
		}
		if deferralCount++; deferralCount > maxSweepDeferrals {
			r.cancelUploads()
			r.writeMu.Lock()
			r.uploadCtx, r.cancelUploads = context.WithCancel(context.WithoutCancel(ctx))
		} else if !isIdle || !r.writeMu.TryLock() {
			continue
		}
		r.dirty.Store(false)
		if err := r.sweep(ctx); err != nil {
			slog.ErrorContext(ctx, "Cannot garbage-collect deleted images", "error", err)
		}
		r.usage.reset()
		r.measureUsedBytes()
		r.writeMu.Unlock()
		deferralCount = 0
	}
}

func (r *Registry) sweep(ctx context.Context) error {
	storageDriver, err := filesystem.FromParameters(map[string]any{"rootdirectory": r.options.Dir})
	if err != nil {
		return err
	}
	_, _ = storage.PurgeUploads(ctx, storageDriver, time.Now(), true) // PurgeUploads logs its errors.
	if _, err := os.Stat(filepath.Join(r.usage.root, "blobs")); errors.Is(err, fs.ErrNotExist) {
		return nil // Distribution treats an empty store as an error.
	}
	repositories, err := storage.NewRegistry(ctx, storageDriver)
	if err != nil {
		return fmt.Errorf("open %s: %w", r.options.Dir, err)
	}
	return storage.MarkAndSweep(ctx, storageDriver, repositories, storage.GCOpts{Quiet: true})
}
