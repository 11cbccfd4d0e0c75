package store

import (
	"bytes"
	"io"
	"io/fs"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/polyfn/polyfn/core/build/layer"
	"github.com/polyfn/polyfn/core/protocol/shimenv"
)

// CodeDir is the source directory in an image.
const CodeDir = shimenv.DefaultAppDir + "/" + shimenv.CodeDir

// NewLayer returns files as a layer that is held in memory.
func NewLayer(files fs.FS, dir string) (v1.Layer, error) {
	var layerBuffer bytes.Buffer
	if err := layer.Pack(&layerBuffer, files, dir); err != nil {
		return nil, err
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(layerBuffer.Bytes())), nil })
}

// BuildRuntimeImage returns base with the shim as its entrypoint. baseDigest is the digest by which base was pulled.
func BuildRuntimeImage(base v1.Image, baseDigest string, shim v1.Layer) (v1.Image, error) {
	configFile, err := base.ConfigFile()
	if err != nil {
		return nil, err
	}
	config := *configFile.Config.DeepCopy()
	config.Entrypoint, config.Cmd = []string{"/polyfn-shim"}, nil
	config.User, config.WorkingDir = "1000:1000", shimenv.DefaultAppDir
	config.Labels = map[string]string{"org.opencontainers.image.base.digest": baseDigest}
	image, err := mutate.Config(base, config)
	if err != nil {
		return nil, err
	}
	return AppendLayers(image, shim)
}

// AppendLayers returns image with layers appended.
func AppendLayers(image v1.Image, layers ...v1.Layer) (v1.Image, error) {
	manifestType, err := image.MediaType()
	if err != nil {
		return nil, err
	}
	// Registries reject a manifest that mixes Docker and OCI media types.
	layerType := types.OCILayer
	if manifestType == types.DockerManifestSchema2 {
		layerType = types.DockerLayer
	}
	additions := make([]mutate.Addendum, len(layers))
	for i, imageLayer := range layers {
		additions[i] = mutate.Addendum{Layer: imageLayer, MediaType: layerType, History: v1.History{CreatedBy: "polyfn"}}
	}
	return mutate.Append(image, additions...)
}

// DisableLayerMounts wraps image so that a push reads its layers from their source. Otherwise the push would request
// a cross-repository mount from a repository name that the image's owner controls.
func DisableLayerMounts(image v1.Image) v1.Image { return unmountableImage{image} }

type unmountableImage struct{ v1.Image }

func (u unmountableImage) Layers() ([]v1.Layer, error) {
	layers, err := u.Image.Layers()
	for i, imageLayer := range layers {
		layers[i] = struct{ v1.Layer }{imageLayer}
	}
	return layers, err
}
