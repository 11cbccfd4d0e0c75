package registry_test

import (
	"io"
	"io/fs"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/core/build/registry"
	"github.com/polyfn/polyfn/core/build/store"
	"github.com/polyfn/polyfn/core/kube/identity"
	"github.com/polyfn/polyfn/core/model/registryauth"
	"github.com/polyfn/polyfn/test/testutil"
)

const layerSize = 1 << 20

func TestMain(m *testing.M) {
	registry.LogErrorsOnly()
	m.Run()
}

type registryFixture struct {
	*testing.T
	registry.Options
	address string
}

func startRegistry(t *testing.T, options registry.Options) registryFixture {
	t.Helper()
	options.Identity = identity.New()
	handler, err := registry.New(t.Context(), options)
	require.NoError(t, err)
	httpServer := httptest.NewServer(handler)
	t.Cleanup(httpServer.Close)
	return registryFixture{t, options, httpServer.Listener.Addr().String()}
}

func (s registryFixture) openRepository(user, repository string) store.Repository {
	repositoryClient, err := store.NewInternalRepository(s.address, repository, registryauth.Login{Username: user, Password: registry.DerivePassword(s.Identity, user)}, http.DefaultTransport)
	require.NoError(s, err)
	return repositoryClient
}

func (s registryFixture) pushRandomImage(namespace, tag string) v1.Image {
	image, err := random.Image(layerSize, 1)
	require.NoError(s, err)
	require.NoError(s, s.openRepository(namespace, namespace).Push(s.Context(), tag, image))
	return image
}

func (s registryFixture) getStatus(user, method, path string) int {
	request, err := http.NewRequestWithContext(s.Context(), method, "http://"+s.address+path, nil)
	require.NoError(s, err)
	if user != "" {
		request.SetBasicAuth(user, registry.DerivePassword(s.Identity, user))
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(s, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestAccess_NamespaceIsLimitedToOwnRepository(t *testing.T) {
	t.Parallel()
	s := startRegistry(t, registry.Options{Dir: t.TempDir(), SweepInterval: time.Hour})
	manifest, err := s.pushRandomImage("shop", "one").Manifest()
	require.NoError(t, err)
	s.pushRandomImage("a", "one")
	layer := manifest.Layers[0].Digest.String()

	for _, c := range []struct {
		user, method, path string
		expected           int
	}{
		{"shop", "GET", "/v2/shop/blobs/" + layer, http.StatusOK},
		{registry.AdminUser, "GET", "/v2/shop/blobs/" + layer, http.StatusOK},
		{"", "GET", registry.HealthPath, http.StatusOK},
		{"", "GET", "/v2/shop/blobs/" + layer, http.StatusUnauthorized},
		{"a", "GET", "/v2/shop/blobs/" + layer, http.StatusUnauthorized},
		{"a", "GET", "/v2/shop/tags/list", http.StatusUnauthorized},
		{"a", "GET", "/v2/_catalog", http.StatusUnauthorized},
		{"a", "GET", "/v2/" + registry.SharedRepository + "/tags/list", http.StatusUnauthorized},
		{"a", "POST", "/v2/shop/blobs/uploads/", http.StatusUnauthorized},
		{"a", "POST", "/v2/a/blobs/uploads/?from=shop&mount=" + layer, http.StatusUnauthorized},
		{"a", "GET", "/v2/a/blobs/" + layer, http.StatusNotFound},
		{"shop", "DELETE", "/v2/shop/blobs/" + layer, http.StatusUnauthorized},
	} {
		assert.Equal(t, c.expected, s.getStatus(c.user, c.method, c.path), c)
	}

	unauthorizedClient := s.openRepository("shop", "shop")
	unauthorizedClient.Login.Password = registry.DerivePassword(s.Identity, "a")
	_, err = unauthorizedClient.ListTags(t.Context())
	require.ErrorContains(t, err, "UNAUTHORIZED")
}

func TestSweep_FreesDeletedImage(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	seedServer := startRegistry(t, registry.Options{Dir: dir, SweepInterval: time.Hour})
	seedServer.pushRandomImage("shop", "old")
	manifest, err := seedServer.pushRandomImage("shop", "kept").Manifest()
	require.NoError(t, err)

	s := startRegistry(t, registry.Options{Dir: dir, SweepInterval: 10 * time.Millisecond})
	require.NoError(t, s.openRepository(registry.AdminUser, "shop").Delete(t.Context(), "old"))
	testutil.WaitUntilTrue(t, func() bool { return measureDir(dir) < 2*layerSize })
	assert.Equal(t, http.StatusOK, s.getStatus("shop", "GET", "/v2/shop/blobs/"+manifest.Layers[0].Digest.String()))
}

func measureDir(dir string) (size int64) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

func TestRegistry_FullVolumeRejectsOnlyPushes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	startRegistry(t, registry.Options{Dir: dir, SweepInterval: time.Hour}).pushRandomImage("shop", "old")
	s := startRegistry(t, registry.Options{Dir: dir, SweepInterval: time.Hour, MinFreeBytes: math.MaxInt64})
	image, err := random.Image(1, 1)
	require.NoError(t, err)

	require.ErrorContains(t, s.openRepository("shop", "shop").Push(t.Context(), "new", image), "volume is full")
	assert.Equal(t, http.StatusOK, s.getStatus("shop", "GET", "/v2/shop/tags/list"))
	assert.NoError(t, s.openRepository(registry.AdminUser, "shop").Delete(t.Context(), "old"))
}

func TestRegistry_EnforcesNamespaceShare(t *testing.T) {
	t.Parallel()
	const volumeBytes = 20 * layerSize
	options := registry.Options{Dir: t.TempDir(), SweepInterval: time.Hour, FreeBytes: func(dir string) int64 { return volumeBytes - measureDir(dir) }}
	s := startRegistry(t, options)
	for _, tag := range []string{"one", "two", "three"} {
		s.pushRandomImage("greedy", tag)
	}
	oversizedImage, err := random.Image(volumeBytes, 1)
	require.NoError(t, err)
	smallImage, err := random.Image(layerSize, 1)
	require.NoError(t, err)

	require.ErrorContains(t, s.openRepository("greedy", "greedy").Push(t.Context(), "huge", oversizedImage), "share of the registry is full")
	assert.InDelta(t, volumeBytes*4/5, measureDir(options.Dir), layerSize)
	s.pushRandomImage("shop", "one")

	restartedServer := startRegistry(t, options)
	require.ErrorContains(t, restartedServer.openRepository("greedy", "greedy").Push(t.Context(), "small", smallImage), "share of the registry is full")
	restartedServer.pushRandomImage("shop", "two")

	options.SweepInterval = 50 * time.Millisecond
	sweepingServer := startRegistry(t, options)
	require.Eventually(t, func() bool {
		return sweepingServer.openRepository("greedy", "greedy").Push(t.Context(), "small", smallImage) == nil
	},
		time.Minute, 200*time.Millisecond, "a rejected upload must not count after a sweep")
}

func TestSweep_CancelsStalledUpload(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	startRegistry(t, registry.Options{Dir: dir, SweepInterval: time.Hour}).pushRandomImage("shop", "old")
	s := startRegistry(t, registry.Options{Dir: dir, SweepInterval: 20 * time.Millisecond})

	body, bodyWriter := io.Pipe()
	defer bodyWriter.Close()
	manifestRequest, err := http.NewRequestWithContext(t.Context(), http.MethodPut, "http://"+s.address+"/v2/slow/manifests/never", body)
	require.NoError(t, err)
	manifestRequest.SetBasicAuth("slow", registry.DerivePassword(s.Identity, "slow"))
	manifestRequest.Header.Set("Expect", "100-continue") // Delays sending body until the registry's handler reads it.
	go func() {
		if response, err := http.DefaultClient.Do(manifestRequest); err == nil {
			_ = response.Body.Close()
		}
	}()
	_, err = io.WriteString(bodyWriter, "{")
	require.NoError(t, err)

	require.NoError(t, s.openRepository(registry.AdminUser, "shop").Delete(t.Context(), "old"))
	testutil.WaitUntilTrue(t, func() bool { return measureDir(dir) < layerSize })
}

func TestCapacityBytes_BelowFileSystemSize(t *testing.T) {
	t.Parallel()
	options := registry.Options{Dir: t.TempDir(), CapacityBytes: 5 * layerSize / 2, SweepInterval: time.Hour}
	pushImage := func(s registryFixture, tag string) error {
		image, err := random.Image(layerSize, 1)
		require.NoError(t, err)
		return s.openRepository(registry.AdminUser, "shop").Push(t.Context(), tag, image)
	}
	s := startRegistry(t, options)
	require.NoError(t, pushImage(s, "one"))
	require.NoError(t, pushImage(s, "two"))
	require.ErrorContains(t, pushImage(s, "three"), "volume is full")
	require.ErrorContains(t, pushImage(startRegistry(t, options), "three"), "volume is full", "a restart measures the stored files")

	require.NoError(t, s.openRepository(registry.AdminUser, "shop").Delete(t.Context(), "one"))
	options.SweepInterval = 50 * time.Millisecond
	sweepingServer := startRegistry(t, options)
	require.Eventually(t, func() bool { return pushImage(sweepingServer, "three") == nil }, time.Minute, 200*time.Millisecond)
}
