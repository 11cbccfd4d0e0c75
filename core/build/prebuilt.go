package build

import (
	"context"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/build/internal/buildinput"
	"github.com/polyfn/polyfn/core/build/internal/scheduler"
	"github.com/polyfn/polyfn/core/build/store"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/model/registryauth"
)

// resolveImageDigest resolves source.image to a digest, so that all pods of a revision run the same image. The tag is
// resolved again when the template changes.
func (s *Service) resolveImageDigest(ctx context.Context, p driver.Placement, t driver.Template, lastOrigin driver.Origin) (driver.Origin, error) {
	image := t.Source.Image
	reference, err := name.ParseReference(image.Name)
	if err != nil {
		return driver.Origin{}, driver.Stalled(ReasonInvalidSource, "source.image: %w", err)
	}
	// Reject another namespace's repository: a node runs a cached image for any pod without authenticating to the
	// registry.
	if repository := reference.Context(); repository.RegistryStr() == p.Settings.Registry.PullAddress && repository.RepositoryStr() != p.Function.Namespace {
		return driver.Origin{}, driver.Stalled(ReasonInvalidSource, "source.image belongs to another namespace")
	}
	if digest, ok := reference.(name.Digest); ok {
		return driver.Origin{SourceDigest: digest.DigestStr()}, nil
	}
	if lastOrigin.SourceDigest != "" {
		return driver.Origin{SourceDigest: lastOrigin.SourceDigest}, nil
	}
	repository := store.Repository{Name: reference.Context(), Transport: s.getAuthorTransport(p)}
	if repository.Login, err = s.readPullLogin(ctx, p, image.PullSecretName, repository.Name); err != nil {
		return driver.Origin{}, err
	}
	resolvedArtifact, err := s.sources.Scheduler.EnsureArtifact(p.Function, scheduler.Item{
		Key:            buildinput.ComputeHash(t),
		SupersedeGroup: scheduler.GroupSource,
		RetryKey:       buildinput.ComputeHash(repository.Login, p.Settings.AllowLocalAddresses, p.Settings.CABundle),
		PendingErr:     driver.InProgress(ReasonFetching, "looking up %s", image.Name),
		Build: func(ctx context.Context, _ func(error)) (driver.Artifact, error) {
			digest, err := repository.GetDigest(ctx, reference.Identifier())
			if err != nil {
				return driver.Artifact{}, driver.Blocked(ReasonSourceFailed,
					"image %s: %w (reference it by digest if only nodes can pull it)", image.Name, err)
			}
			return driver.Artifact{Origin: driver.Origin{SourceDigest: digest}}, nil
		},
	})
	return resolvedArtifact.Origin, err
}

func (s *Service) readPullLogin(ctx context.Context, p driver.Placement, secretName string, repository name.Repository) (registryauth.Login, error) {
	if secretName == "" {
		return registryauth.Login{}, nil
	}
	secret, err := s.options.Reader.GetSecret(ctx, p.Function, buildinput.NewFunctionKey(p, secretName))
	if err != nil {
		return registryauth.Login{}, buildinput.ClassifyNotFound(err, ReasonSourceFailed, "the image's pull Secret")
	}
	logins, err := registryauth.ParseLogins(secret.Data)
	if err != nil {
		return registryauth.Login{}, driver.Blocked(ReasonSourceFailed, "the Secret %q: %w", secretName, err)
	}
	return logins.Lookup(repository), nil
}

// newPrebuiltArtifact returns the artifact for source.image.
func newPrebuiltArtifact(image v1alpha2.ImageSource, origin driver.Origin) driver.Artifact {
	imageName, _, _ := strings.Cut(image.Name, "@")
	artifact := driver.Artifact{Origin: origin, Image: imageName + "@" + origin.SourceDigest, PullSecretName: image.PullSecretName}
	if _, err := name.NewTag(imageName, name.StrictValidation); err == nil {
		artifact.TaggedImage = imageName
	}
	return artifact
}
