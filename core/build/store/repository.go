// Package store reads and writes the registries that hold Function images. Every artifact is tagged by a hash of its
// inputs, so the registry is the build cache: an existing tag needs no build.
package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/polyfn/polyfn/core/model/registryauth"
)

// Repository is a repository with its credentials and transport.
type Repository struct {
	Name      name.Repository
	Login     registryauth.Login
	Transport http.RoundTripper
	// WorkloadIdentity, if it is not nil, authenticates requests when Login is anonymous.
	WorkloadIdentity authn.Authenticator
}

// NewInternalRepository returns a repository of the built-in registry, which serves plain HTTP inside the cluster.
func NewInternalRepository(address, repository string, login registryauth.Login, roundTripper http.RoundTripper) (Repository, error) {
	repositoryName, err := name.NewRepository(address+"/"+repository, name.Insecure)
	return Repository{Name: repositoryName, Login: login, Transport: roundTripper}, err
}

func (r Repository) buildOptions(ctx context.Context, extraOptions ...remote.Option) []remote.Option {
	auth := authn.Anonymous
	if r.Login != (registryauth.Login{}) {
		auth = authn.FromConfig(authn.AuthConfig{Username: r.Login.Username, Password: r.Login.Password, IdentityToken: r.Login.IdentityToken})
	} else if r.WorkloadIdentity != nil {
		auth = r.WorkloadIdentity
	}
	// The caller also retries, and reports the error between attempts.
	retryBackoff := remote.Backoff{Duration: time.Second / 4, Factor: 2, Steps: 3}
	return append(extraOptions, remote.WithContext(ctx), remote.WithAuth(auth), remote.WithTransport(r.Transport),
		remote.WithRetryBackoff(retryBackoff), remote.WithUserAgent("polyfn"))
}

// GetDigest returns the current digest of tag.
func (r Repository) GetDigest(ctx context.Context, tag string) (string, error) {
	descriptor, err := remote.Head(r.Name.Tag(tag), r.buildOptions(ctx)...)
	if isNotFound(err) {
		return "", fmt.Errorf("%s has no tag %q", r.Name, tag)
	} else if err != nil {
		return "", err
	}
	return descriptor.Digest.String(), nil
}

// GetBaseImage returns the image at digest or, if digest is an index, its image for linux/architecture.
func (r Repository) GetBaseImage(ctx context.Context, digest, architecture string) (v1.Image, error) {
	return remote.Image(r.Name.Digest(digest), r.buildOptions(ctx, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: architecture}))...)
}

// FindImage returns the image at tag, or nil if tag does not exist. Its layers are downloaded lazily.
func (r Repository) FindImage(ctx context.Context, tag string) (v1.Image, error) {
	image, err := remote.Image(r.Name.Tag(tag), r.buildOptions(ctx)...)
	if isNotFound(err) {
		return nil, nil
	}
	return image, err
}

// Push writes image to tag. It uploads only the layers that are missing from the repository.
func (r Repository) Push(ctx context.Context, tag string, image v1.Image) error {
	r.Transport = pushTransport{next: r.Transport}
	return remote.Write(r.Name.Tag(tag), image, r.buildOptions(ctx)...)
}

// OpenLayer returns the compressed content of a layer, verified against digest.
func (r Repository) OpenLayer(ctx context.Context, digest string) (io.ReadCloser, error) {
	remoteLayer, err := remote.Layer(r.Name.Digest(digest), r.buildOptions(ctx)...)
	if err != nil {
		return nil, err
	}
	return remoteLayer.Compressed()
}

// ListTags returns all tags, or nil if the repository does not exist.
func (r Repository) ListTags(ctx context.Context) ([]string, error) {
	tags, err := remote.List(r.Name, r.buildOptions(ctx)...)
	if isNotFound(err) {
		return nil, nil
	}
	return tags, err
}

// Delete removes the image at tag.
func (r Repository) Delete(ctx context.Context, tag string) error {
	digest, err := r.GetDigest(ctx, tag)
	if err != nil {
		return err
	}
	return r.DeleteDigest(ctx, digest)
}

// DeleteDigest removes the image at digest and all its tags.
func (r Repository) DeleteDigest(ctx context.Context, digest string) error {
	return remote.Delete(r.Name.Digest(digest), r.buildOptions(ctx)...)
}

// ListRepositories returns every repository of the same registry, with the same login.
func (r Repository) ListRepositories(ctx context.Context) ([]Repository, error) {
	names, err := remote.Catalog(ctx, r.Name.Registry, r.buildOptions(ctx)...)
	repositories := make([]Repository, len(names))
	for i, repositoryName := range names {
		repositories[i] = Repository{Name: r.Name.Repo(repositoryName), Login: r.Login, Transport: r.Transport}
	}
	return repositories, err
}

func isNotFound(err error) bool {
	responseErr, ok := errors.AsType[*transport.Error](err)
	return ok && responseErr.StatusCode == http.StatusNotFound
}
