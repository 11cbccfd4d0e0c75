package mirror

import (
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/test/testca"
)

// ServeTLS serves handler on the IP address host until the test ends, with a certificate from a new CA.
// It returns the server's URL and the PEM certificate that a client must trust.
func ServeTLS(t testing.TB, host string, handler http.Handler) (url, certificate string) {
	t.Helper()
	ca, err := testca.New()
	require.NoError(t, err)
	return startTLSServer(t, ca, host, "0", handler), ca.EncodePEM()
}

// ServeWithClusterCA is ServeTLS, except that under testcluster exec the certificate is from the test cluster's CA.
func ServeWithClusterCA(t testing.TB, host string, handler http.Handler) (url, certificate string) {
	t.Helper()
	ca, err := testca.LoadOrNew()
	require.NoError(t, err)
	return startTLSServer(t, ca, host, "0", handler), ca.EncodePEM()
}

func startTLSServer(t testing.TB, ca *testca.CA, host, port string, handler http.Handler) (url string) {
	t.Helper()
	config, err := ca.NewServerConfig(host, "localhost") // Through a proxy, npm checks an IP address under the name localhost.
	require.NoError(t, err)
	server := newServer(t, net.JoinHostPort(host, port), handler)
	server.TLS = config
	server.StartTLS()
	return server.URL
}

// Serve serves handler over plain HTTP on the IP address host until the test ends, and returns its URL.
func Serve(t testing.TB, host string, handler http.Handler) string {
	t.Helper()
	server := newServer(t, net.JoinHostPort(host, "0"), handler)
	server.Start()
	return server.URL
}

func newServer(t testing.TB, address string, handler http.Handler) *httptest.Server {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
	require.NoError(t, err)
	server := &httptest.Server{
		Listener: listener,
		Config:   &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)},
	}
	t.Cleanup(server.Close)
	return server
}
