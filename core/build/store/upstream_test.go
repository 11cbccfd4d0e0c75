package store_test

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/core/build/store"
	"github.com/polyfn/polyfn/core/model/registryauth"
)

// A stored revision must rebuild to the same digest whether or not its base comes from the cache.
func TestLoadImage_GivesSameRuntimeDigestAsUncachedBase(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	repository, err := store.NewInternalRepository(server.Listener.Addr().String(), "base", registryauth.Login{}, http.DefaultTransport)
	require.NoError(t, err)
	upstream := store.Upstream{Repository: repository, Cache: store.NewMetadataCache(1 << 20)}
	shim, err := random.Layer(64, types.DockerLayer)
	require.NoError(t, err)
	computeRuntimeDigest := func(base v1.Image, err error) v1.Hash {
		require.NoError(t, err)
		require.NoError(t, validate.Image(base))
		image, err := store.BuildRuntimeImage(base, "sha256:base", shim)
		require.NoError(t, err)
		digest, err := image.Digest()
		require.NoError(t, err)
		return digest
	}
	for tag, mediaType := range map[string]types.MediaType{"docker": types.DockerManifestSchema2, "oci": types.OCIManifestSchema1} {
		base, err := random.Image(64, 3)
		require.NoError(t, err)
		config, err := base.ConfigFile()
		require.NoError(t, err)
		config.OS, config.Architecture = "linux", "arm64"
		base, err = mutate.ConfigFile(base, config)
		require.NoError(t, err)
		require.NoError(t, repository.Push(t.Context(), tag, mutate.MediaType(base, mediaType)))
		digest, err := upstream.ResolveTag(t.Context(), tag)
		require.NoError(t, err)

		expected := computeRuntimeDigest(repository.GetBaseImage(t.Context(), digest, "arm64"))
		assert.Equal(t, expected, computeRuntimeDigest(upstream.LoadImage(t.Context(), digest, "arm64")), tag)
	}
}
