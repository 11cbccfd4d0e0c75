package store

import (
	"context"
	"errors"
	"net/http"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// FindBeforePush is [Repository.FindImage] for a caller that pushes the image if it is absent. Some registries
// respond with 401 or 403 until the repository exists, so both count as absent. If the login is invalid,
// the push fails with the registry's error.
func (r Repository) FindBeforePush(ctx context.Context, tag string) (v1.Image, error) {
	image, err := r.FindImage(ctx, tag)
	if response, ok := errors.AsType[*transport.Error](err); ok && isDenied(response.StatusCode) {
		return nil, nil
	}
	return image, err
}

// pushTransport converts status 401 and 403 to 404 for the HEAD requests with which a push checks for existing blobs
// and manifests. See [Repository.FindBeforePush].
type pushTransport struct{ next http.RoundTripper }

func (t pushTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err == nil && request.Method == http.MethodHead && isDenied(response.StatusCode) {
		response.StatusCode = http.StatusNotFound
		response.Header.Del("WWW-Authenticate")
	}
	return response, err
}

func isDenied(statusCode int) bool {
	return statusCode == http.StatusUnauthorized || statusCode == http.StatusForbidden
}
