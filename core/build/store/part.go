package store

import (
	"context"
	"encoding/json"
	"errors"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	annotationMetadata = "io.polyfn.facts"
	// annotationTag makes each tag's manifest unique, since deleting a manifest removes all its tags.
	annotationTag = "io.polyfn.tag"
)

// Part is a layer that is stored under its own tag: a source, installed dependencies or a buildpacks cache.
type Part struct {
	Layer v1.Layer
	Metadata
}

// Metadata is recorded by the build that creates a part.
type Metadata struct {
	// SourceDigest and PlanKey describe a source. PlanKey is empty if it has no dependencies.
	SourceDigest string `json:"sourceDigest,omitempty"`
	PlanKey      string `json:"planKey,omitempty"`
	// Lock holds the encoded versions of installed dependencies.
	Lock string `json:"lock,omitempty"`
	// ImageTag is set for a buildpacks cache. It is the tag of the last image built with the cache.
	ImageTag string `json:"imageTag,omitempty"`
}

// PushPart pushes part to tag as a single-layer image.
func (r Repository) PushPart(ctx context.Context, tag string, part Part) error {
	encodedMetadata, err := json.Marshal(part.Metadata)
	if err != nil {
		return err
	}
	image, err := AppendLayers(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), part.Layer)
	if err != nil {
		return err
	}
	annotatedImage, _ := mutate.Annotations(image, map[string]string{annotationMetadata: string(encodedMetadata), annotationTag: tag}).(v1.Image)
	return r.Push(ctx, tag, annotatedImage)
}

// FindPart returns the part at tag, or nil if tag does not exist.
func (r Repository) FindPart(ctx context.Context, tag string) (*Part, error) {
	image, err := r.FindImage(ctx, tag)
	if image == nil {
		return nil, err
	}
	part, err := NewPart(image)
	return &part, err
}

// NewPart returns the layer and metadata of an image that PushPart has pushed.
func NewPart(image v1.Image) (part Part, err error) {
	manifest, err := image.Manifest()
	if err != nil {
		return part, err
	}
	if err := json.Unmarshal([]byte(manifest.Annotations[annotationMetadata]), &part.Metadata); err != nil || len(manifest.Layers) != 1 {
		return part, errors.New("the image at a build's tag is not a build artifact")
	}
	part.Layer, err = image.LayerByDigest(manifest.Layers[0].Digest)
	return part, err
}
