package mirror

import (
	"net/http"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/test/testca"
)

// NPMHost is npm's default registry. The test cluster resolves it to an address inside the cluster's network
// namespace.
const NPMHost = "registry.npmjs.org"

// StartPublicNPM serves an empty mirror as NPMHost, without authentication, until the test ends.
// It runs only under testcluster exec, and for one test at a time.
func StartPublicNPM(t testing.TB) *Mirror {
	t.Helper()
	require.NotEmpty(t, os.Getenv(testca.EnvCertificateFile), "StartPublicNPM requires testcluster exec")
	ca, err := testca.LoadOrNew()
	require.NoError(t, err)
	m := newMirror(t, "/")
	m.URL, m.CABundle = "https://"+NPMHost, ca.EncodePEM()
	startTLSServer(t, ca, NPMHost, "443", http.HandlerFunc(m.servePage))
	return m
}
