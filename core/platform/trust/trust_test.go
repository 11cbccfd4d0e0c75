package trust_test

import (
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "golang.org/x/crypto/x509roots/fallback" // As in the binaries.
	publicroots "golang.org/x/crypto/x509roots/fallback/bundle"

	"github.com/polyfn/polyfn/core/platform/trust"
	"github.com/polyfn/polyfn/test/mirror"
)

func startServer(t *testing.T) (url, certificate string) {
	t.Helper()
	return mirror.ServeTLS(t, "127.0.0.1", http.NotFoundHandler())
}

func encodePEM(blockType string, content []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: content}))
}

func TestNormalizeBundle_KeepsOnlyCertificates(t *testing.T) {
	_, firstCertificate := startServer(t)
	_, secondCertificate := startServer(t)
	expected := min(firstCertificate, secondCertificate) + max(firstCertificate, secondCertificate)
	for name, files := range map[string][2]string{
		"two files":          {firstCertificate, secondCertificate},
		"reverse order":      {secondCertificate, firstCertificate},
		"duplicates":         {firstCertificate + secondCertificate, firstCertificate},
		"CRLF":               {strings.ReplaceAll(firstCertificate, "\n", "\r\n"), secondCertificate},
		"byte order marks":   {"\ufeff" + firstCertificate + "\ufeff" + secondCertificate},
		"no final newline":   {strings.TrimSpace(firstCertificate), strings.TrimSpace(secondCertificate)},
		"comments and a key": {"# Corp CA\n" + firstCertificate + encodePEM("PRIVATE KEY", []byte("secret")) + secondCertificate, "README"},
	} {
		bundle, err := trust.NormalizeBundle([]byte(files[0]), []byte(files[1]))
		require.NoError(t, err, name)
		assert.Equal(t, expected, bundle, name)
	}
}

func TestNormalizeBundle_RejectsInputWithoutCertificate(t *testing.T) {
	_, certificate := startServer(t)
	for _, file := range []string{"", "text", certificate[:len(certificate)/2], encodePEM("CERTIFICATE", []byte("not DER"))} {
		_, err := trust.NormalizeBundle([]byte(file))
		assert.ErrorIs(t, err, trust.ErrNoCertificate, file)
	}
}

func TestNormalizeBundle_DropsPublicRootsOnlyFromWholeTrustStore(t *testing.T) {
	_, privateCertificate := startServer(t)
	var roots []string
	for root := range publicroots.Roots() {
		roots = append(roots, encodePEM("CERTIFICATE", root.Certificate))
	}
	bundle, err := trust.NormalizeBundle([]byte(strings.Join(roots, "") + privateCertificate))
	require.NoError(t, err)
	assert.Equal(t, privateCertificate, bundle)

	bundle, err = trust.NormalizeBundle([]byte(roots[0]))
	require.NoError(t, err)
	assert.Equal(t, roots[0], bundle)
}

func TestAddPublicRoots_KeepsBundleAndWellKnownRoot(t *testing.T) {
	_, privateCertificate := startServer(t)
	store := trust.AddPublicRoots(privateCertificate)
	assert.Contains(t, store, privateCertificate)
	var names []string
	for block, rest := pem.Decode([]byte(store)); block != nil; block, rest = pem.Decode(rest) {
		certificate, err := x509.ParseCertificate(block.Bytes)
		require.NoError(t, err)
		names = append(names, certificate.Subject.CommonName)
	}
	assert.Contains(t, names, "ISRG Root X1")
}

func TestNewTLSConfig_AddsToDefaultRoots(t *testing.T) {
	_, privateCertificate := startServer(t)
	config, err := trust.NewTLSConfig(privateCertificate)
	require.NoError(t, err)
	expected, err := x509.SystemCertPool()
	require.NoError(t, err)
	require.False(t, expected.Equal(x509.NewCertPool()))
	require.True(t, expected.AppendCertsFromPEM([]byte(privateCertificate)))
	assert.True(t, expected.Equal(config.RootCAs))
}

func TestNewTransport_TrustsOnlyItsBundle(t *testing.T) {
	url, certificate := startServer(t)
	_, otherCertificate := startServer(t)
	sendRequest := func(caBundle string) error {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
		require.NoError(t, err)
		response, err := trust.NewTransport(&http.Transport{}, caBundle).RoundTrip(request)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}
	require.NoError(t, sendRequest(certificate))
	require.ErrorContains(t, sendRequest(""), "spec.build.caBundleConfigMapName")
	require.ErrorContains(t, sendRequest(otherCertificate), "spec.build.caBundleConfigMapName")
}
