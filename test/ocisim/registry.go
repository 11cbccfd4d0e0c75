package ocisim

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// Registry simulates the region's OCI Registry. An image on any other host is rejected without being fetched.
type Registry struct {
	// Host is the host in image references. Address, if set, is the address to connect to instead.
	Host, Address string
	// Auth may be nil.
	Auth authn.Authenticator
}

var architectures = map[string][]string{
	"GENERIC_X86":     {"amd64"},
	"GENERIC_ARM":     {"arm64"},
	"GENERIC_X86_ARM": {"amd64", "arm64"},
}

// pinDigest validates the sourceDetails in changes and, unless they specify a digest, adds the tag's current one.
func (r Registry) pinDigest(ctx context.Context, changes document, shape string) error {
	var s settings
	if err := changes.decode(&s); err != nil || changes["sourceDetails"] == nil {
		return err
	}
	if s.Source.Type == "CONTAINER_IMAGE" {
		digest, err := r.resolveDigest(ctx, s.Source, shape)
		if err != nil {
			return fmt.Errorf("image %s does not exist or cannot be used: %w", s.Source.Image, err)
		}
		s.Source.Digest = digest
	}
	changes["sourceDetails"] = s.Source
	return nil
}

func (r Registry) resolveDigest(ctx context.Context, s source, shape string) (digest string, err error) {
	path, ok := strings.CutPrefix(s.Image, r.Host+"/")
	if !ok || r.Host == "" {
		return "", fmt.Errorf("the image is not in the region's registry %s", r.Host)
	}
	tag, err := name.NewTag(cmp.Or(r.Address, r.Host)+"/"+path, name.StrictValidation, name.Insecure)
	if err != nil {
		return "", err
	}
	options := []remote.Option{remote.WithContext(ctx), remote.WithAuth(cmp.Or(r.Auth, authn.Anonymous))}
	descriptor, err := remote.Get(tag, options...)
	if err == nil && s.Digest != "" && s.Digest != descriptor.Digest.String() {
		descriptor, err = remote.Get(tag.Digest(s.Digest), options...)
	}
	if err != nil {
		return "", err
	}
	availableArchitectures, err := listArchitectures(descriptor)
	if err != nil {
		return "", err
	}
	for _, requiredArch := range architectures[shape] {
		if !slices.Contains(availableArchitectures, requiredArch) {
			return "", fmt.Errorf("shape %s requires the architecture %s", shape, requiredArch)
		}
	}
	return descriptor.Digest.String(), nil
}

func listArchitectures(descriptor *remote.Descriptor) ([]string, error) {
	if !descriptor.MediaType.IsIndex() {
		image, err := descriptor.Image()
		if err != nil {
			return nil, err
		}
		config, err := image.ConfigFile()
		if err != nil {
			return nil, err
		}
		return []string{config.Architecture}, nil
	}
	index, err := descriptor.ImageIndex()
	if err != nil {
		return nil, err
	}
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	var availableArchitectures []string
	for _, entry := range manifest.Manifests {
		if entry.Platform != nil {
			availableArchitectures = append(availableArchitectures, entry.Platform.Architecture)
		}
	}
	return availableArchitectures, nil
}
