package main

import (
	"archive/tar"
	"context"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

const nonRootUser = "65532:65532"

// fileTree maps the host file or directory source to the path destination in an image.
type fileTree struct {
	source, destination string
	// excludePatterns match the base names of the files and directories to omit.
	excludePatterns []string
}

// pushProgram pushes systemImage to repository with binary added as the entrypoint, and returns the reference by digest.
func (c *cluster) pushProgram(ctx context.Context, repository, binary string) (string, error) {
	return c.pushProgramAt(ctx, repository, binary, filepath.Base(binary))
}

func (*cluster) pushProgramAt(ctx context.Context, repository, binary, entrypoint string) (string, error) {
	image, err := pullImage(ctx, systemImage)
	if err != nil {
		return "", err
	}
	if image, err = mutate.Config(image, v1.Config{Entrypoint: []string{"/" + entrypoint}, User: nonRootUser}); err != nil {
		return "", err
	}
	if image, err = appendTrees(ctx, image, fileTree{source: binary, destination: entrypoint}); err != nil {
		return "", err
	}
	return pushImage(ctx, repository, image)
}

func (c *cluster) pushPause(ctx context.Context) error {
	image, err := newImage(ctx, v1.Config{
		Entrypoint: []string{"/busybox", "sh", "-c", "trap exit TERM; /busybox sleep 9999999 & wait"},
		User:       nonRootUser,
	}, fileTree{source: c.getCachePath("rootfs/bin/busybox"), destination: "busybox"})
	if err != nil {
		return err
	}
	_, err = pushImage(ctx, "pause", image)
	return err
}

func newImage(ctx context.Context, config v1.Config, trees ...fileTree) (v1.Image, error) {
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, Config: config, RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return nil, err
	}
	return appendTrees(ctx, image, trees...)
}

// appendTrees returns image with one additional layer for each element of trees.
func appendTrees(ctx context.Context, image v1.Image, trees ...fileTree) (v1.Image, error) {
	for _, t := range trees {
		layer, err := loadLayer(ctx, t)
		if err != nil {
			return nil, err
		}
		if image, err = mutate.AppendLayers(image, layer); err != nil {
			return nil, err
		}
	}
	return image, nil
}

// pushImage pushes image to repository in the cluster's registry, and returns the reference by digest.
func pushImage(ctx context.Context, repository string, image v1.Image) (string, error) {
	tag, err := name.NewTag(registryAddress+"/"+repository, name.Insecure)
	if err != nil {
		return "", err
	}
	digest, err := image.Digest()
	if err != nil {
		return "", err
	}
	return tag.Digest(digest.String()).String(), remote.Write(tag, image, remote.WithContext(ctx))
}

func pullImage(ctx context.Context, repository string) (v1.Image, error) {
	tag, err := name.NewTag(registryAddress+"/"+repository, name.Insecure)
	if err != nil {
		return nil, err
	}
	return remote.Image(tag, remote.WithContext(ctx))
}

// open streams the tree as a tar archive.
func (t fileTree) open() (io.ReadCloser, error) {
	reader, writer := io.Pipe()
	go func() {
		archive := tar.NewWriter(writer)
		err := t.walk(func(file string, entry fs.DirEntry) error { return t.writeEntry(archive, file, entry) })
		if err == nil {
			err = archive.Close()
		}
		writer.CloseWithError(err)
	}()
	return reader, nil
}

// walk calls visit for each file and directory under t.source that isExcluded does not match.
func (t fileTree) walk(visit func(file string, entry fs.DirEntry) error) error {
	return filepath.WalkDir(t.source, func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case !t.isExcluded(entry.Name()):
			return visit(file, entry)
		case entry.IsDir():
			return fs.SkipDir
		}
		return nil
	})
}

func (t fileTree) isExcluded(base string) bool {
	return base == completionMarker || slices.ContainsFunc(t.excludePatterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, base)
		return matched
	})
}

func (t fileTree) writeEntry(archive *tar.Writer, file string, entry fs.DirEntry) error {
	info, err := entry.Info()
	if err != nil {
		return err
	}
	var link string
	if entry.Type() == fs.ModeSymlink {
		if link, err = os.Readlink(file); err != nil {
			return err
		}
	}
	header, err := tar.FileInfoHeader(info, link)
	if err != nil {
		return err
	}
	header.Name = path.Join(t.destination, file[len(t.source):])
	if err := archive.WriteHeader(header); err != nil || !entry.Type().IsRegular() {
		return err
	}
	content, err := os.Open(file)
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(archive, content)
	return err
}
