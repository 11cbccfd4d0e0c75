package dist

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
)

// writeTar writes files sorted by path and without timestamps or owners, so that equal inputs give equal archives.
func writeTar(out io.Writer, files map[string][]byte, executablePaths ...string) error {
	writer := tar.NewWriter(out)
	for _, path := range slices.Sorted(maps.Keys(files)) {
		header := &tar.Header{Name: path, Mode: 0o644, Size: int64(len(files[path]))}
		if slices.Contains(executablePaths, path) {
			header.Mode = 0o755
		}
		if err := writer.WriteHeader(header); err != nil {
			return err
		}
		if _, err := writer.Write(files[path]); err != nil {
			return err
		}
	}
	return writer.Close()
}

func buildTarGzip(files map[string][]byte, executablePaths ...string) ([]byte, error) {
	var archive bytes.Buffer
	compressor := gzip.NewWriter(&archive)
	err := errors.Join(writeTar(compressor, files, executablePaths...), compressor.Close())
	return archive.Bytes(), err
}

// buildImageArchive returns an OCI layout as a tar archive, in which index is annotated with image as its name.
func buildImageArchive(index v1.ImageIndex, image string) ([]byte, error) {
	directory, err := os.MkdirTemp("", "polyfn-image-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(directory)
	imageLayout, err := layout.Write(directory, empty.Index)
	if err != nil {
		return nil, err
	}
	nameAnnotations := layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": image, "io.containerd.image.name": image})
	if err := imageLayout.AppendIndex(index, nameAnnotations); err != nil {
		return nil, err
	}
	files, fileSystem := map[string][]byte{}, os.DirFS(directory)
	err = fs.WalkDir(fileSystem, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path], err = fs.ReadFile(fileSystem, path)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	var archive bytes.Buffer
	err = writeTar(&archive, files)
	return archive.Bytes(), err
}
