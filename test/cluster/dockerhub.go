package main

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/polyfn/polyfn/test/testca"
)

const (
	hubAuthHost = "auth.docker.io"
	hubBlobHost = "production.cloudflare.docker.com"
	hubService  = "registry.docker.io"
)

var (
	hubRegistryHosts = []string{"index.docker.io", "registry-1.docker.io"}
	hubContentPath   = regexp.MustCompile(`^/v2/(library/[^/]+)/(manifests|blobs)/[^/]+$`)
)

// dockerHub simulates anonymous pulls from Docker Hub. It issues repository-scoped bearer tokens on hubAuthHost,
// responds with 401 for a non-public repository, and redirects blob requests to hubBlobHost.
type dockerHub struct {
	// backend is an unauthenticated registry. dockerHub serves its library/ repositories.
	backend    http.Handler
	signingKey []byte
}

func newHubHandler(backend http.Handler) http.Handler {
	h := dockerHub{backend: backend, signingKey: []byte(rand.Text())}
	mux := http.NewServeMux()
	for _, host := range hubRegistryHosts {
		mux.HandleFunc(host+"/v2/", h.serveRegistry)
	}
	mux.HandleFunc(hubAuthHost+"/token", h.serveToken)
	mux.Handle("GET "+hubBlobHost+"/v2/library/{repository}/blobs/{digest}", backend)
	return mux
}

// startHub serves the Docker Hub simulator on hubAddress until the process exits, and logs each request to log/hub.
func (c *cluster) startHub(ctx context.Context) error {
	ca, err := testca.LoadOrNew()
	if err != nil {
		return err
	}
	config, err := ca.NewServerConfig(publicHosts[hubAddress]...)
	if err != nil {
		return err
	}
	logFile, err := os.Create(c.getStatePath("log", "hub"))
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(hubAddress, "443"))
	if err != nil {
		return err
	}
	logger := log.New(logFile, "", log.LstdFlags)
	handler := newHubHandler(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: registryAddress}))
	server := &http.Server{
		TLSConfig: config, ErrorLog: logger, ReadHeaderTimeout: time.Minute,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			logger.Printf("%s %s %q", r.RemoteAddr, r.Method, r.Host+r.URL.Path)
			handler.ServeHTTP(w, r)
		}),
	}
	go func() { logger.Print(server.ServeTLS(listener, "", "")) }()
	return nil
}

func (h dockerHub) signScope(scope string) string {
	mac := hmac.New(sha256.New, h.signingKey)
	mac.Write([]byte(scope))
	return hex.EncodeToString(mac.Sum(nil))
}

// serveToken returns a token that consists of the signatures of the requested scopes.
func (h dockerHub) serveToken(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	if r.Method != http.MethodGet || query.Get("service") != hubService {
		http.Error(w, "expected GET with service="+hubService, http.StatusBadRequest)
		return
	}
	signatures := []string{h.signScope("")}
	for _, scope := range query["scope"] {
		signatures = append(signatures, h.signScope(scope))
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string]any{"token": strings.Join(signatures, "."), "expires_in": 300})
}

func (h dockerHub) serveRegistry(w http.ResponseWriter, r *http.Request) {
	challenge := fmt.Sprintf("Bearer realm=%q,service=%q", "https://"+hubAuthHost+"/token", hubService)
	scope, match := "", hubContentPath.FindStringSubmatch(r.URL.Path)
	if match != nil {
		scope = "repository:" + match[1] + ":pull"
		challenge += fmt.Sprintf(",scope=%q", scope)
	}
	isPublic := (match != nil || r.URL.Path == "/v2/") && (r.Method == http.MethodGet || r.Method == http.MethodHead)
	switch {
	case !isPublic || !strings.Contains(r.Header.Get("Authorization"), h.signScope(scope)):
		w.Header().Set("WWW-Authenticate", challenge)
		http.Error(w, `{"errors":[{"code":"UNAUTHORIZED","message":"authentication required"}]}`, http.StatusUnauthorized)
	case match != nil && match[2] == "blobs" && r.Method == http.MethodGet:
		http.Redirect(w, r, (&url.URL{Scheme: "https", Host: hubBlobHost, Path: r.URL.Path}).String(), http.StatusTemporaryRedirect)
	default:
		h.backend.ServeHTTP(w, r)
	}
}
