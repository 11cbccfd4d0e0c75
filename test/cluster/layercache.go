package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// layerCacheRepository stores one single-layer image for each fileTree, tagged with the tree's fingerprint. It is
// the only repository that persists after a cluster is deleted.
const layerCacheRepository = "layer-cache"

// loadLayer returns the layer for t from layerCacheRepository. On a cache miss it compresses and pushes t first.
func loadLayer(ctx context.Context, t fileTree) (v1.Layer, error) {
	fingerprint, err := t.computeFingerprint()
	if err != nil {
		return nil, err
	}
	reference := layerCacheRepository + ":" + fingerprint
	image, err := pullImage(ctx, reference)
	if err != nil {
		if err := pushLayer(ctx, reference, t); err != nil {
			return nil, err
		}
		if image, err = pullImage(ctx, reference); err != nil {
			return nil, err
		}
	}
	layers, err := image.Layers()
	if err != nil {
		return nil, err
	}
	return layers[0], nil
}

func pushLayer(ctx context.Context, reference string, t fileTree) error {
	layer, err := tarball.LayerFromOpener(t.open, tarball.WithCompressedCaching)
	if err != nil {
		return err
	}
	image, err := mutate.AppendLayers(empty.Image, layer)
	if err != nil {
		return err
	}
	_, err = pushImage(ctx, reference, image)
	return err
}

// computeFingerprint hashes the destination, and the path, mode, size and modification time of each file.
func (t fileTree) computeFingerprint() (string, error) {
	hash := sha256.New()
	err := t.walk(func(file string, entry fs.DirEntry) error {
		info, err := entry.Info()
		if err == nil {
			_, err = fmt.Fprintln(hash, t.destination, file, info.Mode(), info.Size(), info.ModTime().UnixNano())
		}
		return err
	})
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}

// removeStaleRepositories removes the images of earlier clusters from the registry's storage, except the layer cache.
func (c *cluster) removeStaleRepositories() error {
	root := c.getCachePath("images/docker/registry/v2/repositories")
	repositories, err := os.ReadDir(root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, repository := range repositories {
		if repository.Name() != layerCacheRepository {
			err = errors.Join(err, os.RemoveAll(filepath.Join(root, repository.Name())))
		}
	}
	return err
}
