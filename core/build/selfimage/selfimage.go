// Package selfimage builds Polyfn's own image using only the Go toolchain. The image has no base. It contains /polyfn
// and the shim for every architecture, since the controller builds Function images for nodes whose architecture may
// differ from its own.
package selfimage

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	modulePath = "github.com/polyfn/polyfn"
	imageUser  = "65532:65532"
	passwd     = "nonroot:x:" + imageUser + ":nonroot:/tmp:/sbin/nologin\n"
)

// BuildTags exclude gRPC's debug pages, which the OTLP exporter would import. Their templates disable the linker's
// removal of unused methods, which makes the shim a quarter larger.
const BuildTags = "grpcnotrace"

// Release describes the directory of Polyfn's binaries for a set of architectures.
type Release struct {
	// Dir contains a directory of binaries for each architecture.
	Dir           string
	Architectures []string
}

// Binary returns the path of program, "polyfn" or "polyfn-shim", for architecture.
func (r Release) Binary(architecture, program string) string {
	return filepath.Join(r.Dir, architecture, program)
}

// Compile writes the Linux binaries for each of Architectures to Dir. The working directory must be inside the
// repository.
func (r Release) Compile(ctx context.Context, ldflags string) error {
	for _, architecture := range r.Architectures {
		if err := CompilePlatform(ctx, "linux", architecture, ldflags, filepath.Join(r.Dir, architecture)); err != nil {
			return err
		}
	}
	return nil
}

// CompilePlatform writes polyfn to outputDirectory and, for Linux, polyfn-shim.
func CompilePlatform(ctx context.Context, goos, goarch, ldflags, outputDirectory string) error {
	// Without a build id and VCS stamps, an unchanged shim is identical between releases, so Functions do not restart.
	args := []string{"build", "-trimpath", "-buildvcs=false", "-tags=" + BuildTags, "-ldflags=-s -w -buildid= " + ldflags,
		"-o", outputDirectory + "/", modulePath + "/cmd/polyfn"}
	if goos == "linux" {
		args = append(args, modulePath+"/cmd/polyfn-shim")
	}
	buildCommand := exec.CommandContext(ctx, "go", args...)
	buildCommand.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch)
	if output, err := buildCommand.CombinedOutput(); err != nil {
		return fmt.Errorf("compile for %s/%s: %w\n%s", goos, goarch, err, output)
	}
	return nil
}

// Index returns an OCI index with one image per architecture. Identical binaries produce an identical digest.
func (r Release) Index() (v1.ImageIndex, error) {
	sharedFiles := []layerEntry{
		{name: "etc/", mode: 0o755},
		{name: "etc/passwd", mode: 0o644, content: []byte(passwd)},
		{name: "tmp/", mode: 0o1777},
		// A controller-runtime envtest dependency, imported for polyfn dev, creates this directory in every process, and
		// panics on a read-only root file system.
		{name: "tmp/kubebuilder-envtest/", mode: 0o755},
		{name: "shim/", mode: 0o755},
	}
	for _, architecture := range r.Architectures {
		shim, err := os.ReadFile(r.Binary(architecture, "polyfn-shim"))
		if err != nil {
			return nil, err
		}
		dir := "shim/" + architecture + "/"
		sharedFiles = append(sharedFiles, layerEntry{name: dir, mode: 0o755}, layerEntry{name: dir + "polyfn-shim", mode: 0o755, content: shim})
	}
	baseLayer, err := newLayer(sharedFiles...)
	if err != nil {
		return nil, err
	}
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, architecture := range r.Architectures {
		image, err := r.buildImage(baseLayer, architecture)
		if err != nil {
			return nil, err
		}
		platform := &v1.Platform{OS: "linux", Architecture: architecture}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Platform: platform})
	}
	return index, nil
}

func (r Release) buildImage(baseLayer v1.Layer, architecture string) (v1.Image, error) {
	binary, err := os.ReadFile(r.Binary(architecture, "polyfn"))
	if err != nil {
		return nil, err
	}
	programLayer, err := newLayer(layerEntry{name: "polyfn", mode: 0o755, content: binary})
	if err != nil {
		return nil, err
	}
	emptyImage := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.ConfigFile(emptyImage, &v1.ConfigFile{
		OS:           "linux",
		Architecture: architecture,
		RootFS:       v1.RootFS{Type: "layers"},
		Config:       v1.Config{Entrypoint: []string{"/polyfn"}, User: imageUser},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, baseLayer, programLayer)
}

// layerEntry is a tar entry. It is a directory if name ends in a slash.
type layerEntry struct {
	name    string
	mode    int64
	content []byte
}

func newLayer(files ...layerEntry) (v1.Layer, error) {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, f := range files {
		if err := writer.WriteHeader(&tar.Header{Name: f.name, Mode: f.mode, Size: int64(len(f.content))}); err != nil {
			return nil, err
		}
		if _, err := writer.Write(f.content); err != nil {
			return nil, err
		}
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	openArchive := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	return tarball.LayerFromOpener(openArchive, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}
