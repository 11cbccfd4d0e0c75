package store

import (
	"io"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// upstreamImage is an image whose manifest and config are in memory. The result of remote.Image cannot be cached
// instead, because it is bound to the context of one build attempt.
type upstreamImage struct {
	repository  name.Repository
	rawManifest metadata
	rawConfig   []byte
	config      *v1.ConfigFile
	openBlob    func(digest v1.Hash) (io.ReadCloser, error)
}

func (i *upstreamImage) toImage() (v1.Image, error) {
	image, err := partial.CompressedToImage(i)
	return mountableImage{Image: image, repository: i.repository}, err
}

func (i *upstreamImage) RawManifest() ([]byte, error)        { return i.rawManifest.content, nil }
func (i *upstreamImage) MediaType() (types.MediaType, error) { return i.rawManifest.mediaType, nil }
func (i *upstreamImage) RawConfigFile() ([]byte, error)      { return i.rawConfig, nil }

func (i *upstreamImage) LayerByDigest(digest v1.Hash) (partial.CompressedLayer, error) {
	image, err := partial.CompressedToImage(i)
	if err != nil {
		return nil, err
	}
	descriptor, err := partial.BlobDescriptor(image, digest)
	if err != nil {
		return nil, err
	}
	return upstreamLayer{image: image, descriptor: descriptor, openBlob: i.openBlob}, nil
}

type upstreamLayer struct {
	image      v1.Image
	descriptor *v1.Descriptor
	openBlob   func(digest v1.Hash) (io.ReadCloser, error)
}

func (l upstreamLayer) Descriptor() (*v1.Descriptor, error) { return l.descriptor, nil }
func (l upstreamLayer) Digest() (v1.Hash, error)            { return l.descriptor.Digest, nil }
func (l upstreamLayer) Size() (int64, error)                { return l.descriptor.Size, nil }
func (l upstreamLayer) MediaType() (types.MediaType, error) { return l.descriptor.MediaType, nil }
func (l upstreamLayer) Compressed() (io.ReadCloser, error)  { return l.openBlob(l.descriptor.Digest) }
func (l upstreamLayer) DiffID() (v1.Hash, error) {
	return partial.BlobToDiffID(l.image, l.descriptor.Digest)
}

// mountableImage lets a push to the same registry mount the layers instead of copying them.
type mountableImage struct {
	v1.Image
	repository name.Repository
}

func (i mountableImage) wrapLayer(layer v1.Layer, err error) (v1.Layer, error) {
	if err != nil {
		return nil, err
	}
	digest, err := layer.Digest()
	return &remote.MountableLayer{Layer: layer, Reference: i.repository.Digest(digest.String())}, err
}

func (i mountableImage) LayerByDigest(digest v1.Hash) (v1.Layer, error) {
	return i.wrapLayer(i.Image.LayerByDigest(digest))
}

func (i mountableImage) LayerByDiffID(diffID v1.Hash) (v1.Layer, error) {
	return i.wrapLayer(i.Image.LayerByDiffID(diffID))
}
