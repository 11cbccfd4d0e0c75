package build

import (
	"cmp"
	"context"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/polyfn/polyfn/core/build/internal/buildinput"
	"github.com/polyfn/polyfn/core/build/internal/scheduler"
	"github.com/polyfn/polyfn/core/build/registry"
	"github.com/polyfn/polyfn/core/build/store"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/model/resolve"
)

type shim struct {
	layer  v1.Layer
	digest string
}

func (s *Service) loadShim(architecture string) (shim, error) {
	entry, _ := s.shims.LoadOrStore(architecture, sync.OnceValues(func() (shim, error) {
		shimLayer, err := store.NewLayer(os.DirFS(filepath.Join(s.options.ShimDir, architecture)), "/")
		if err != nil {
			return shim{}, driver.Stalled(ReasonMisconfigured, "cannot load the shim for architecture %q: %w", architecture, err)
		}
		return shim{layer: shimLayer, digest: getDigest(shimLayer)}, nil
	}))
	loadOnce, _ := entry.(func() (shim, error))
	return loadOnce()
}

func (b *imageBuild) baseName() string {
	if !b.Template.HasShim() {
		return cmp.Or(b.Settings.Build.BuilderImage, resolve.GetDefaultBuilder(b.architecture))
	}
	return cmp.Or(b.Template.RuntimeImageOverride, b.Settings.Images[b.Template.Runtime].Image)
}

func (b *imageBuild) baseDigest() string {
	_, digest, _ := strings.Cut(b.Origin.BaseImage, "@")
	return digest
}

// ensureRuntimeImage returns the base image with the shim layer, and pushes it to the target if it is missing.
func (b *imageBuild) ensureRuntimeImage(ctx context.Context) (v1.Image, error) {
	upstream, err := b.resolveBaseImage(ctx)
	if err != nil {
		return nil, err
	}
	tag := b.addTag(kindRuntime, b.baseDigest(), b.architecture, b.shim.digest)
	loadUpstream := func() (v1.Image, error) {
		base, err := upstream.LoadImage(ctx, b.baseDigest(), b.architecture)
		if err == nil {
			base, err = store.BuildRuntimeImage(base, b.baseDigest(), b.shim.layer)
		}
		if err != nil {
			b.invalidateOverrideTag()
			return nil, b.newBaseImageError(err)
		}
		return base, nil
	}
	switch {
	case b.Template.RuntimeImageOverride != "":
		return b.ensureImage(ctx, b.target.Repository, b.target.Repository, tag, func() (v1.Image, error) {
			image, err := loadUpstream()
			return store.DisableLayerMounts(image), err
		})
	case b.target.isExternal:
		return b.ensureImage(ctx, b.target.Repository, b.target.Repository, tag, loadUpstream)
	default:
		return b.ensureSharedImage(ctx, tag, loadUpstream)
	}
}

// ensureSharedImage returns the operator-configured image at tag in the namespace's internal repository. The image is
// downloaded once to registry.SharedRepository, and mounted from there into each namespace's repository.
func (b *imageBuild) ensureSharedImage(ctx context.Context, tag string, downloadImage func() (v1.Image, error)) (v1.Image, error) {
	sharedRepository := b.newInternalRepository(registry.SharedRepository, registry.AdminUser)
	return b.ensureImage(ctx, b.partRepository, b.newInternalRepository(b.Function.Namespace, registry.AdminUser), tag, func() (v1.Image, error) {
		return b.ensureImage(ctx, sharedRepository, sharedRepository, tag, downloadImage)
	})
}

// ensureImage returns the image at tag in repository. If it is missing, ensureImage pushes the result of loadImage
// through writer.
func (b *imageBuild) ensureImage(ctx context.Context, repository, writer store.Repository, tag string, loadImage func() (v1.Image, error)) (v1.Image, error) {
	storedImage, err := repository.FindBeforePush(ctx, tag)
	if storedImage == nil && err == nil {
		err = b.runTransfer(ctx, repository.Name.Name(), tag, func() error {
			if storedImage, err = repository.FindBeforePush(ctx, tag); storedImage != nil || err != nil {
				return err
			}
			image, err := loadImage()
			if err != nil {
				return err
			}
			if err := b.metrics.measureBuild(kindRuntime, func() error { return writer.Push(ctx, tag, image) }); err != nil {
				return err
			}
			storedImage, err = repository.GetBaseImage(ctx, getDigest(image), b.architecture)
			return err
		})
	}
	if err != nil && !scheduler.IsClassified(err) {
		return nil, newRegistryError(err)
	}
	return storedImage, err
}

// newUpstream returns the client for a base image's repository. For a RuntimeImageOverride it uses at most the
// namespace's pull credentials, and no credentials if repository may belong to another namespace.
func (b *imageBuild) newUpstream(repository name.Repository) store.Upstream {
	isTargetHost := b.target.isExternal && repository.RegistryStr() == b.target.host
	if b.Template.RuntimeImageOverride == "" {
		login := cmp.Or(b.baseLogins.Lookup(repository), b.target.logins.Lookup(repository))
		upstream := store.Repository{Name: repository, Login: login, Transport: b.getOperatorTransport(b.Placement)}
		if isTargetHost {
			upstream.WorkloadIdentity = b.target.WorkloadIdentity
		}
		return store.Upstream{Repository: upstream, Cache: b.operatorCache}
	}
	upstream := store.Repository{Name: repository, Transport: b.getAuthorTransport(b.Placement)}
	isSiblingRepository := path.Dir(repository.Name()) == path.Dir(b.target.pullName)
	if isTargetHost && !isSiblingRepository {
		upstream.Login = b.target.pullLogin
	}
	// Scope identifies one revision: its retries share the cached digest, and the next revision resolves the tag again.
	return store.Upstream{Repository: upstream, Cache: b.authorCache, Scope: buildinput.ComputeHash(b.Function, b.Owner.UID, b.Template, b.Origin.SourceDigest)}
}

// invalidateOverrideTag evicts the cached digest of RuntimeImageOverride, so that a retry uses a corrected image
// pushed to the same tag.
func (b *imageBuild) invalidateOverrideTag() {
	if tag, err := name.NewTag(b.Template.RuntimeImageOverride); err == nil {
		b.newUpstream(tag.Context()).InvalidateTag(tag.TagStr())
	}
}

// resolveBaseImage sets Origin.BaseImage and returns the client for its repository. A revision keeps its recorded
// digest until the configured image name changes.
func (b *imageBuild) resolveBaseImage(ctx context.Context) (store.Upstream, error) {
	if b.baseLoginsErr != nil {
		return store.Upstream{}, b.baseLoginsErr
	}
	imageName := b.baseName()
	reference, err := name.ParseReference(imageName)
	if err != nil {
		return store.Upstream{}, driver.Stalled(ReasonBaseFailed, "base image: %w", err)
	}
	if !strings.HasPrefix(b.Origin.BaseImage, imageName+"@") {
		digest, err := b.resolveDigest(ctx, reference)
		if err != nil {
			return store.Upstream{}, b.newBaseImageError(err)
		}
		taggedName, _, _ := strings.Cut(imageName, "@")
		b.Origin.BaseImage = taggedName + "@" + digest
	}
	return b.newUpstream(reference.Context()), nil
}

// resolveDigest returns the digest of reference. An operator-configured tag is resolved once per hour, and a
// RuntimeImageOverride tag once per revision.
func (b *imageBuild) resolveDigest(ctx context.Context, reference name.Reference) (string, error) {
	if digest, ok := reference.(name.Digest); ok {
		return digest.DigestStr(), nil
	}
	return b.newUpstream(reference.Context()).ResolveTag(ctx, reference.Identifier())
}

func (b *imageBuild) newBaseImageError(err error) error {
	return driver.Blocked(ReasonBaseFailed, "base image %s: %w", b.baseName(), err)
}
