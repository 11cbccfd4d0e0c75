package selfimage_test

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/core/build/selfimage"
	"github.com/polyfn/polyfn/core/build/step"
	"github.com/polyfn/polyfn/core/protocol/shimenv"
)

// serveWithIssuer starts a TLS server whose only certificate names issuer but is signed by a random key.
func serveWithIssuer(t *testing.T, issuer pkix.Name) (url string) {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	leaf := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, leaf, &x509.Certificate{Subject: issuer}, key.Public(), key)
	require.NoError(t, err)
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL
}

// readCertificateError runs a program with no certificate file, and returns the first x509 error that it logs.
func readCertificateError(t *testing.T, program string, args []string, env ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	missingPath := filepath.Join(t.TempDir(), "missing")
	command := exec.CommandContext(ctx, program, args...)
	command.Env = append([]string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + t.TempDir(), "SSL_CERT_FILE=" + missingPath, "SSL_CERT_DIR=" + missingPath}, env...)
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
	command.WaitDelay = 10 * time.Second
	stderr, err := command.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	defer func() {
		cancel()
		_ = command.Wait()
	}()
	for lines := bufio.NewScanner(stderr); lines.Scan(); t.Log(lines.Text()) {
		if strings.Contains(lines.Text(), "x509:") {
			return lines.Text()
		}
	}
	require.FailNow(t, "no x509 error was logged", program)
	return ""
}

// A test cannot obtain a certificate from a public CA. Instead, the server sends a leaf certificate with an invalid
// signature and no chain; the x509 error then names the issuer only if it is a trusted root.
func TestBinaries_TrustPublicRootWithoutCertificateFiles(t *testing.T) {
	if testing.Short() || runtime.GOOS != "linux" {
		t.Skip("compiles and runs the Linux binaries")
	}
	r := selfimage.Release{Dir: t.TempDir(), Architectures: []string{runtime.GOARCH}}
	require.NoError(t, r.Compile(t.Context(), ""))
	appDir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(appDir, shimenv.CodeDir), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(appDir, shimenv.CodeDir, "handler.js"), []byte("module.exports = {main: () => ''}"), 0o600))

	issuer := pkix.Name{Country: []string{"US"}, Organization: []string{"Internet Security Research Group"}, CommonName: "ISRG Root X1"}
	publicURL := serveWithIssuer(t, issuer)
	issuer.CommonName = "Unknown Root"
	unknownURL := serveWithIssuer(t, issuer)

	for name, getTLSError := range map[string]func(url string) string{
		"polyfn": func(url string) string {
			params := step.Params{Project: t.TempDir(), Git: &step.Git{URL: url + "/repo", Commit: strings.Repeat("a", 40), AllowLocal: true}}
			return readCertificateError(t, r.Binary(runtime.GOARCH, "polyfn"), append([]string{"task"}, params.Args(step.Fetch)...))
		},
		"polyfn-shim": func(url string) string {
			return readCertificateError(t, r.Binary(runtime.GOARCH, "polyfn-shim"), nil,
				shimenv.EnvRuntime+"=nodejs26", shimenv.EnvAppDir+"="+appDir, shimenv.EnvHost+"=127.0.0.1", shimenv.EnvPort+"=0",
				shimenv.EnvAdminPort+"=0", shimenv.EnvMetricsEndpoint+"="+url, "OTEL_METRIC_EXPORT_INTERVAL=100")
		},
	} {
		assert.Contains(t, getTLSError(publicURL), `while trying to verify candidate authority certificate "ISRG Root X1"`, name)
		assert.NotContains(t, getTLSError(unknownURL), "candidate authority", name)
	}
}
