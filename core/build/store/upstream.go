package store

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

const (
	// tagTTL is how long the digest of a tag is cached.
	tagTTL = time.Hour
	// contentTTL applies to content that is addressed by digest, and therefore immutable.
	contentTTL = 365 * 24 * time.Hour

	maxConfigBytes = 16 << 20
	maxIndexDepth  = 4
)

// Upstream is a read-only repository, such as a base image's. Its metadata is cached, because Docker Hub counts each
// GET of a manifest against a rate limit.
type Upstream struct {
	Repository Repository
	Cache      *MetadataCache
	// Scope partitions Cache: only Upstreams with the same Scope and login share entries.
	Scope string
}

func (u Upstream) buildCacheKey(identifier string) cacheKey {
	return cacheKey{scope: u.Scope, reference: u.Repository.Name.Name() + " " + identifier, login: u.Repository.Login}
}

// ResolveTag returns the digest of tag, which is cached for tagTTL.
func (u Upstream) ResolveTag(ctx context.Context, tag string) (string, error) {
	digest, err := u.Cache.load(ctx, u.buildCacheKey(tag), tagTTL, func() (metadata, error) {
		digest, err := u.Repository.GetDigest(ctx, tag)
		return metadata{content: []byte(digest)}, err
	})
	return string(digest.content), err
}

// InvalidateTag makes the next ResolveTag of tag query the registry.
func (u Upstream) InvalidateTag(tag string) { u.Cache.entries.Remove(u.buildCacheKey(tag)) }

// LoadImage returns the image at digest or, if digest is an index, its image for linux/architecture. It fails if the
// image is for another platform. Layers are downloaded lazily, with ctx.
func (u Upstream) LoadImage(ctx context.Context, digest, architecture string) (v1.Image, error) {
	for range maxIndexDepth {
		manifest, err := u.loadManifest(ctx, digest)
		if err != nil {
			return nil, err
		}
		if !manifest.mediaType.IsIndex() {
			return u.loadPlatformImage(ctx, manifest, architecture)
		}
		variants, err := parseLinuxVariants(manifest)
		if err != nil {
			return nil, err
		}
		if digest = variants[architecture]; digest == "" {
			return nil, fmt.Errorf("its index has no image for linux/%s", architecture)
		}
	}
	return nil, fmt.Errorf("its indexes are nested more than %d levels deep", maxIndexDepth)
}

// FilterArchitectures returns the architectures in candidates that the image at digest supports.
func (u Upstream) FilterArchitectures(ctx context.Context, digest string, candidates []string) ([]string, error) {
	manifest, err := u.loadManifest(ctx, digest)
	if err != nil {
		return nil, err
	}
	variants := map[string]string{}
	if manifest.mediaType.IsIndex() {
		variants, err = parseLinuxVariants(manifest)
	} else {
		var image *upstreamImage
		if image, err = u.loadConfig(ctx, manifest); err == nil {
			variants[image.config.Architecture] = digest
		}
	}
	return slices.DeleteFunc(slices.Clone(candidates), func(architecture string) bool { return variants[architecture] == "" }), err
}

// parseLinuxVariants maps each architecture of an index to the digest of its first Linux image.
func parseLinuxVariants(manifest metadata) (map[string]string, error) {
	index, err := v1.ParseIndexManifest(bytes.NewReader(manifest.content))
	if err != nil {
		return nil, fmt.Errorf("parse index: %w", err)
	}
	variants := map[string]string{}
	for _, child := range slices.Backward(index.Manifests) {
		if child.Platform == nil {
			variants["amd64"] = child.Digest.String() // go-containerregistry defaults to amd64.
		} else if child.Platform.OS == "linux" {
			variants[child.Platform.Architecture] = child.Digest.String()
		}
	}
	return variants, nil
}

func (u Upstream) loadManifest(ctx context.Context, digest string) (metadata, error) {
	return u.Cache.load(ctx, u.buildCacheKey("manifests/"+digest), contentTTL, func() (metadata, error) {
		descriptor, err := remote.Get(u.Repository.Name.Digest(digest), u.Repository.buildOptions(ctx)...)
		if err != nil {
			return metadata{}, err
		}
		return metadata{content: descriptor.Manifest, mediaType: descriptor.MediaType}, nil
	})
}

func (u Upstream) loadPlatformImage(ctx context.Context, manifest metadata, architecture string) (v1.Image, error) {
	image, err := u.loadConfig(ctx, manifest)
	if err != nil {
		return nil, err
	}
	if config := image.config; config.OS != "linux" || config.Architecture != architecture {
		return nil, fmt.Errorf("it is for %s/%s, not linux/%s", config.OS, config.Architecture, architecture)
	}
	return image.toImage()
}

// loadConfig loads the config blob that rawManifest references, and returns both as an upstreamImage.
func (u Upstream) loadConfig(ctx context.Context, rawManifest metadata) (*upstreamImage, error) {
	manifest, err := v1.ParseManifest(bytes.NewReader(rawManifest.content))
	if err != nil {
		return nil, fmt.Errorf("parse manifest: %w", err)
	}
	openBlob := func(digest v1.Hash) (io.ReadCloser, error) { return u.Repository.OpenLayer(ctx, digest.String()) }
	rawConfig, err := u.Cache.load(ctx, u.buildCacheKey("blobs/"+manifest.Config.Digest.String()), contentTTL, func() (metadata, error) {
		blob, err := openBlob(manifest.Config.Digest)
		if err != nil {
			return metadata{}, err
		}
		defer blob.Close()
		content, err := io.ReadAll(io.LimitReader(blob, maxConfigBytes+1))
		if err != nil {
			return metadata{}, err
		}
		if len(content) > maxConfigBytes {
			return metadata{}, fmt.Errorf("its config exceeds %d bytes", maxConfigBytes)
		}
		return metadata{content: content}, nil
	})
	if err != nil {
		return nil, err
	}
	config, err := v1.ParseConfigFile(bytes.NewReader(rawConfig.content))
	if err != nil {
		return nil, fmt.Errorf("parse config: %w", err)
	}
	return &upstreamImage{
		repository: u.Repository.Name, rawManifest: rawManifest, rawConfig: rawConfig.content, config: config, openBlob: openBlob,
	}, nil
}
