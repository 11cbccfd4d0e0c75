// Package mirror is a private npm registry and Python package index, for tests that run npm and pip without access to
// a public registry.
package mirror

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

// Token is the credential that the mirror requires.
const Token = "mirror-token-5678"

// Mirror serves packages over HTTPS to clients that have Token.
type Mirror struct {
	URL, CABundle string
	// Requests counts the authenticated requests.
	Requests atomic.Int32

	t         testing.TB
	npmPrefix string
	mu        sync.Mutex
	pages     map[string][]byte
	versions  map[string]map[string]any
}

// Start serves an empty mirror on the address host until the test ends.
func Start(t testing.TB, host string) *Mirror {
	t.Helper()
	m := newMirror(t, "/npm/")
	m.URL, m.CABundle = ServeTLS(t, host, http.HandlerFunc(m.serveAuthenticated))
	return m
}

func newMirror(t testing.TB, npmPrefix string) *Mirror {
	return &Mirror{t: t, npmPrefix: npmPrefix, pages: map[string][]byte{}, versions: map[string]map[string]any{}}
}

// SecretData returns the data of a package-registry Secret that configures npm and pip to use m.
func (m *Mirror) SecretData() map[string][]byte {
	host := strings.TrimPrefix(m.URL, "https://")
	return map[string][]byte{
		".npmrc":   fmt.Appendf(nil, "registry=%s/npm/\n//%s/npm/:_authToken=%s\nfetch-retries=0\n", m.URL, host, Token),
		"pip.conf": fmt.Appendf(nil, "[global]\nindex-url = https://reader:%s@%s/simple/\nretries = 0\n", Token, host),
	}
}

// PublishNPM adds a package whose index.js contains code, and tags version as latest.
func (m *Mirror) PublishNPM(name, version, code string) {
	var tarball bytes.Buffer
	gzipWriter := gzip.NewWriter(&tarball)
	archive := tar.NewWriter(gzipWriter)
	require.NoError(m.t, archive.AddFS(fstest.MapFS{
		"package":              {Mode: 0o755 | fs.ModeDir},
		"package/package.json": {Data: fmt.Appendf(nil, `{"name":%q,"version":%q}`, name, version), Mode: 0o644},
		"package/index.js":     {Data: []byte(code), Mode: 0o644},
	}))
	require.NoError(m.t, archive.Close())
	require.NoError(m.t, gzipWriter.Close())

	m.mu.Lock()
	defer m.mu.Unlock()
	path, sum := m.npmPrefix+name+"/-/"+version+".tgz", sha512.Sum512(tarball.Bytes())
	if m.versions[name] == nil {
		m.versions[name] = map[string]any{}
	}
	m.versions[name][version] = map[string]any{"name": name, "version": version, "dist": map[string]string{
		"tarball": m.URL + path, "integrity": "sha512-" + base64.StdEncoding.EncodeToString(sum[:]),
	}}
	index, err := json.Marshal(map[string]any{"name": name, "dist-tags": map[string]string{"latest": version}, "versions": m.versions[name]})
	require.NoError(m.t, err)
	m.pages[path], m.pages[m.npmPrefix+name] = tarball.Bytes(), index
}

// PublishWheel adds a distribution with one module of the same name, which contains code.
func (m *Mirror) PublishWheel(name, version, code string) {
	var wheel bytes.Buffer
	archive, info := zip.NewWriter(&wheel), name+"-"+version+".dist-info/"
	require.NoError(m.t, archive.AddFS(fstest.MapFS{
		name + ".py":      {Data: []byte(code), Mode: 0o644},
		info + "METADATA": {Data: fmt.Appendf(nil, "Metadata-Version: 2.1\nName: %s\nVersion: %s\n", name, version), Mode: 0o644},
		info + "WHEEL":    {Data: []byte("Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"), Mode: 0o644},
		info + "RECORD":   {Mode: 0o644},
	}))
	require.NoError(m.t, archive.Close())

	m.mu.Lock()
	defer m.mu.Unlock()
	file, index := name+"-"+version+"-py3-none-any.whl", "/simple/"+strings.ReplaceAll(name, "_", "-")+"/"
	m.pages[index+file] = wheel.Bytes()
	m.pages[index] = fmt.Appendf(m.pages[index], `<a href="%s">%[1]s</a>`, file)
}

func (m *Mirror) serveAuthenticated(w http.ResponseWriter, r *http.Request) {
	if _, password, _ := r.BasicAuth(); password != Token && r.Header.Get("Authorization") != "Bearer "+Token {
		http.Error(w, "{}", http.StatusUnauthorized)
		return
	}
	m.servePage(w, r)
}

func (m *Mirror) servePage(w http.ResponseWriter, r *http.Request) {
	m.Requests.Add(1)
	m.mu.Lock()
	page, found := m.pages[r.URL.Path]
	m.mu.Unlock()
	if !found {
		http.Error(w, "{}", http.StatusNotFound)
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	if strings.HasSuffix(r.URL.Path, "/") {
		w.Header().Set("Content-Type", "text/html")
	}
	_, _ = w.Write(page)
}

// StartProxy starts a CONNECT proxy that only tunnels to the mirror. It returns the proxy's URL and a
// counter of its tunnels.
func (m *Mirror) StartProxy() (string, *atomic.Int32) {
	target, err := url.Parse(m.URL)
	require.NoError(m.t, err)
	var tunnelCount atomic.Int32
	return Serve(m.t, target.Hostname(), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != target.Host {
			http.Error(w, "this proxy only accepts CONNECT requests for the mirror", http.StatusForbidden)
			return
		}
		upstream, err := new(net.Dialer).DialContext(r.Context(), "tcp", target.Host)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer upstream.Close()
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer client.Close()
		tunnelCount.Add(1)
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, upstream) }()
		_, _ = io.Copy(upstream, client)
	})), &tunnelCount
}
