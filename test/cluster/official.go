package main

import (
	"context"
	"runtime"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// pushOfficialImage pushes an OCI index to library/<repository>, which dockerHub serves. Like an official image,
// the index has entries for another architecture, an attestation and the host platform. Only the host platform's
// entry is runnable. It is listed last, so a client fails unless it selects by platform.
func pushOfficialImage(ctx context.Context, repository string, config v1.Config, trees ...fileTree) error {
	var layers []v1.Layer
	for _, t := range trees {
		layer, err := loadLayer(ctx, t)
		if err != nil {
			return err
		}
		layers = append(layers, layer)
	}
	foreignArchitecture := "arm64"
	if runtime.GOARCH == foreignArchitecture {
		foreignArchitecture = "amd64"
	}
	const emptyTarSize = 1024
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, entry := range []struct {
		platform  v1.Platform
		mediaType types.MediaType
		layers    []v1.Layer
	}{
		{v1.Platform{OS: "linux", Architecture: foreignArchitecture}, types.OCIUncompressedLayer, []v1.Layer{static.NewLayer(make([]byte, emptyTarSize), "")}},
		{v1.Platform{OS: "unknown", Architecture: "unknown"}, "application/vnd.in-toto+json", []v1.Layer{static.NewLayer([]byte("{}"), "")}},
		{v1.Platform{OS: "linux", Architecture: runtime.GOARCH}, types.OCILayer, layers},
	} {
		image, err := newOCIImage(entry.platform, config, entry.mediaType, entry.layers)
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Platform: &entry.platform})
	}
	tag, err := name.NewTag(registryAddress+"/library/"+repository, name.Insecure)
	if err != nil {
		return err
	}
	return remote.WriteIndex(tag, index, remote.WithContext(ctx))
}

func newOCIImage(platform v1.Platform, config v1.Config, layerType types.MediaType, layers []v1.Layer) (v1.Image, error) {
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.ConfigFile(base, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, Config: config, RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return nil, err
	}
	var additions []mutate.Addendum
	for _, layer := range layers {
		additions = append(additions, mutate.Addendum{Layer: layer, MediaType: layerType})
	}
	return mutate.Append(image, additions...)
}
