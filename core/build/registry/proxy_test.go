package registry_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/core/build/registry"
)

func TestProxy_ForwardsRequestsWithCredentials(t *testing.T) {
	t.Parallel()
	s := startRegistry(t, registry.Options{Dir: t.TempDir(), SweepInterval: time.Hour})
	layers, err := s.pushRandomImage("shop", "one").Layers()
	require.NoError(t, err)
	digest, err := layers[0].Digest()
	require.NoError(t, err)
	proxy := httptest.NewServer(registry.NewProxy(s.address))
	defer proxy.Close()

	s.address = proxy.Listener.Addr().String()
	blobPath := "/v2/shop/blobs/" + digest.String()
	assert.Equal(t, http.StatusOK, s.getStatus("shop", http.MethodGet, blobPath))
	assert.Equal(t, http.StatusUnauthorized, s.getStatus("", http.MethodGet, blobPath))
	assert.Equal(t, http.StatusOK, s.getStatus("", http.MethodGet, registry.HealthPath))
}

func TestProxy_UpstreamClosesConnection(t *testing.T) {
	t.Parallel()
	upstream := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer upstream.Close()
	address := upstream.Listener.Addr().String()
	response := httptest.NewRecorder()
	registry.NewProxy(address).ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, registry.HealthPath, nil))
	assert.Equal(t, http.StatusBadGateway, response.Code)
	assert.Contains(t, response.Body.String(), address)
}

func TestListenLoopback_BindsOnlyLoopbackAndReportsConflicts(t *testing.T) {
	t.Parallel()
	listeners, err := registry.ListenLoopback(t.Context(), 0)
	require.NoError(t, err)
	require.NotEmpty(t, listeners)
	getAddress := func(listener net.Listener) netip.AddrPort { return netip.MustParseAddrPort(listener.Addr().String()) }
	for _, listener := range listeners {
		assert.True(t, getAddress(listener).Addr().IsLoopback())
		_, err := registry.ListenLoopback(t.Context(), int(getAddress(listener).Port()))
		assert.ErrorContains(t, err, "address already in use")
		assert.NoError(t, listener.Close())
	}
}
