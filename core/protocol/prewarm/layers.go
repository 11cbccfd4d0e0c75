package prewarm

import (
	"archive/tar"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/polyfn/polyfn/core/protocol/shimenv"
)

// discardDelay postpones the removal of unused layers, so that it does not compete for CPU with the first
// requests.
const discardDelay = 500 * time.Millisecond

// layerStore keeps unpacked layers inside the app directory, so that a rename installs them.
type layerStore struct {
	appDir, stagingDir string
	stagedDirs         sync.Map // Maps a layer's digest to its unpacked directory.
}

func newLayerStore(appDir string) (*layerStore, error) {
	entries, err := os.ReadDir(appDir)
	if err != nil {
		return nil, fmt.Errorf("read the app directory: %w", err)
	}
	if len(entries) > 0 {
		// The container has restarted, and the previous handler may have written arbitrary files.
		return nil, fmt.Errorf("a warm pod requires %s to be empty, but it contains %s", appDir, entries[0].Name())
	}
	stagingDir := filepath.Join(appDir, ".staged")
	if err := os.Mkdir(stagingDir, 0o700); err != nil {
		return nil, fmt.Errorf("prepare the app directory: %w", err)
	}
	return &layerStore{appDir: appDir, stagingDir: stagingDir}, nil
}

func (l *layerStore) findMissingLayer(digests []string) string {
	for _, digest := range digests {
		if _, ok := l.stagedDirs.Load(digest); !ok {
			return fmt.Sprintf("%q", digest)
		}
	}
	return ""
}

func (l *layerStore) stageLayer(digest string, layer io.Reader) error {
	if _, ok := l.stagedDirs.Load(digest); ok {
		_, err := io.Copy(io.Discard, layer) // An unread body would prevent connection reuse.
		return err
	}
	dir, err := os.MkdirTemp(l.stagingDir, "")
	if err != nil {
		return err
	}
	hash := sha256.New()
	err = unpackLayer(io.TeeReader(layer, hash), dir)
	if actual := fmt.Sprintf("sha256:%x", hash.Sum(nil)); err == nil && actual != digest {
		err = fmt.Errorf("its digest is %s", actual)
	}
	if err != nil {
		_ = os.RemoveAll(dir)
		return fmt.Errorf("stage layer %s: %w", digest, err)
	}
	l.stagedDirs.LoadOrStore(digest, dir)
	return nil
}

func (l *layerStore) installLayers(digests []string) error {
	time.AfterFunc(discardDelay, func() { _ = os.RemoveAll(l.stagingDir) })
	for _, digest := range digests {
		dir, _ := l.stagedDirs.Load(digest)
		if err := mergeDirs(fmt.Sprint(dir), l.appDir); err != nil {
			return fmt.Errorf("install layer %s: %w", digest, err)
		}
	}
	return nil
}

// mergeDirs moves the entries of sourceDir into targetDir. As with an upper image layer, they replace existing entries.
func mergeDirs(sourceDir, targetDir string) error {
	entries, err := os.ReadDir(sourceDir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		source, target := filepath.Join(sourceDir, entry.Name()), filepath.Join(targetDir, entry.Name())
		if targetInfo, statErr := os.Lstat(target); statErr == nil && targetInfo.IsDir() && entry.IsDir() {
			err = mergeDirs(source, target)
		} else if err = os.RemoveAll(target); err == nil {
			err = os.Rename(source, target)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func unpackLayer(layer io.Reader, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	gzipReader, err := gzip.NewReader(layer)
	if err != nil {
		return err
	}
	archive := tar.NewReader(gzipReader)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, gzipReader) //nolint:gosec // Only padding is left, and the digest covers it.
			return err
		}
		if err != nil {
			return err
		}
		if name, inApp := trimAppDir(header.Name); inApp {
			if err := unpackEntry(root, name, header, archive); err != nil {
				return err
			}
		}
	}
}

func trimAppDir(entry string) (string, bool) {
	return strings.CutPrefix(path.Join("/", entry), shimenv.DefaultAppDir+"/")
}

func unpackEntry(root *os.Root, name string, header *tar.Header, content io.Reader) error {
	const dirMode = 0o755
	if err := root.MkdirAll(path.Dir(name), dirMode); err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return root.MkdirAll(name, dirMode)
	case tar.TypeSymlink:
		return root.Symlink(header.Linkname, name)
	case tar.TypeLink:
		target, _ := trimAppDir(header.Linkname)
		return root.Link(target, name)
	case tar.TypeReg:
		file, err := root.OpenFile(name, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, header.FileInfo().Mode()&fs.ModePerm)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		// Python uses a bytecode file only if the source's mtime matches the recorded one.
		return errors.Join(err, file.Close(), root.Chtimes(name, header.ModTime, header.ModTime))
	default:
		return fmt.Errorf("%s is neither a file, a directory nor a link", header.Name)
	}
}
