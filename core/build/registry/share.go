package registry

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
)

const (
	// shareFactor is the maximum ratio of a namespace's usage to the free space. A single namespace can use at most 80%
	// of the volume, and the limit decreases as other namespaces use space, so no quota setting is needed.
	shareFactor = 4
	// entryBytes is the overhead charged for the directories and links of each stored object.
	entryBytes = 16 << 10
)

var errShareFull = errors.New("this namespace's share of the registry is full: delete Functions, or enlarge the volume")

// usageTracker tracks the bytes stored per namespace, so that one namespace cannot fill the volume. It measures disk
// usage once, and then adds the size of each upload.
type usageTracker struct {
	// root is the directory that contains Distribution's blobs and repositories.
	root      string
	usedBytes sync.Map // Maps a namespace to a func() *atomic.Int64.
}

func (s *usageTracker) getUsage(namespace string) *atomic.Int64 {
	entry, _ := s.usedBytes.LoadOrStore(namespace, sync.OnceValue(func() *atomic.Int64 {
		var usedBytes atomic.Int64
		usedBytes.Store(s.measureUsage(namespace))
		return &usedBytes
	}))
	loadCounter, _ := entry.(func() *atomic.Int64)
	return loadCounter()
}

// reset discards the cached usage after a sweep.
func (s *usageTracker) reset() { s.usedBytes.Clear() }

// measureUsage returns the bytes stored for namespace, excluding the layers in SharedRepository.
func (s *usageTracker) measureUsage(namespace string) (usedBytes int64) {
	repositories := filepath.Join(s.root, "repositories")
	for _, linksDir := range []string{"_layers/sha256", "_manifests/revisions/sha256"} {
		entries, _ := os.ReadDir(filepath.Join(repositories, namespace, linksDir))
		for _, entry := range entries {
			digest := entry.Name()
			if _, err := os.Stat(filepath.Join(repositories, SharedRepository, linksDir, digest)); errors.Is(err, fs.ErrNotExist) {
				usedBytes += getChargedBytes(filepath.Join(s.root, "blobs/sha256", digest[:min(2, len(digest))], digest, "data"))
			}
		}
	}
	uploads, _ := filepath.Glob(filepath.Join(repositories, namespace, "_uploads/*/data"))
	for _, upload := range uploads {
		usedBytes += getChargedBytes(upload)
	}
	tags, _ := os.ReadDir(filepath.Join(repositories, namespace, "_manifests/tags"))
	return usedBytes + int64(len(tags))*entryBytes
}

func getChargedBytes(file string) int64 {
	info, err := os.Stat(file)
	if err != nil {
		return 0
	}
	return entryBytes + info.Size()
}

// meteredBody is a request body whose Read fails when admitBytes returns an error.
type meteredBody struct {
	io.ReadCloser

	admitBytes func(byteCount int) error
}

func (b meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if admitErr := b.admitBytes(n); admitErr != nil {
		return 0, admitErr
	}
	return n, err
}
