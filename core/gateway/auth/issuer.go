package auth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unique"

	"github.com/coreos/go-oidc/v3/oidc"
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/polyfn/polyfn/core/platform/netguard"
	"github.com/polyfn/polyfn/core/platform/trust"
)

const (
	maxIssuers         = 4096
	maxIssuerURLLength = 256
	maxDocumentBytes   = 1 << 20
	fetchTimeout       = 10 * time.Second
	// Keys older than rediscoveryInterval are refreshed in the background. After 2*rediscoveryInterval, requests block
	// on the refresh, which bounds the lifetime of a revoked key.
	rediscoveryInterval    = 5 * time.Minute
	discoveryRetryInterval = 2 * time.Second
)

// issuerError indicates that the issuer's keys are unavailable. Its text is sent to unauthenticated callers, so it
// includes nothing from the issuer's response except a well-formed issuer URL.
type issuerError struct {
	url   string
	cause error
}

func (e *issuerError) Error() string {
	message := "cannot get the keys of the issuer " + e.url
	mismatch, isMismatch := errors.AsType[*oidc.IssuerMismatchError](e.cause)
	switch {
	case errors.Is(e.cause, netguard.ErrLocal):
		return message + ": " + netguard.ErrLocal.Error()
	case trust.IsUnknownAuthority(e.cause):
		return message + ": " + trust.ErrUnknownAuthority.Error()
	case isMismatch && isIssuerURL(mismatch.Discovered):
		return fmt.Sprintf("%s: its discovery document names the issuer %q, and spec.http.auth.issuer must match exactly", message, mismatch.Discovered)
	}
	return message + ": check that it serves /.well-known/openid-configuration under exactly that name"
}

// isIssuerURL reports whether text is an HTTP(S) URL of at most maxIssuerURLLength bytes, without user information,
// query or fragment.
func isIssuerURL(text string) bool {
	return len(text) <= maxIssuerURLLength && !strings.ContainsAny(text, "@?# ") &&
		(strings.HasPrefix(text, "https://") || strings.HasPrefix(text, "http://"))
}

type issuerKey struct {
	url        string
	allowLocal bool
	// caBundle is interned, so that a request does not hash the whole bundle. The zero value means that no bundle is
	// configured.
	caBundle unique.Handle[string]
}

func (k issuerKey) newTransport() http.RoundTripper {
	if k.caBundle == (unique.Handle[string]{}) {
		return netguard.NewTransport(k.allowLocal)
	}
	return trust.NewTransport(netguard.NewTransport(k.allowLocal), k.caBundle.Value())
}

// issuerCache shares each issuer's keys among the routes that trust it through the same CA bundle.
type issuerCache struct {
	entries *lru.Cache[issuerKey, *issuer]

	mu sync.RWMutex
	// caBundles is keyed by the name of the Serverless.
	caBundles map[string]unique.Handle[string]
}

func newIssuerCache() *issuerCache {
	cached, _ := lru.New[issuerKey, *issuer](maxIssuers) // lru.New fails only for a size below 1.
	return &issuerCache{entries: cached, caBundles: map[string]unique.Handle[string]{}}
}

func (s *issuerCache) setCABundle(serverless, caBundle string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if caBundle == "" {
		delete(s.caBundles, serverless)
		return
	}
	s.caBundles[serverless] = unique.Make(caBundle)
}

func (s *issuerCache) get(serverless, url string, allowLocal bool) *issuer {
	s.mu.RLock()
	key := issuerKey{url: url, allowLocal: allowLocal, caBundle: s.caBundles[serverless]}
	s.mu.RUnlock()
	if cachedIssuer, ok := s.entries.Get(key); ok {
		return cachedIssuer
	}
	newIssuer := &issuer{url: url, fetcher: fetcher{transport: key.newTransport(), limiter: rate.NewLimiter(2, 4)}}
	if cachedIssuer, ok, _ := s.entries.PeekOrAdd(key, newIssuer); ok {
		return cachedIssuer
	}
	return newIssuer
}

// issuer verifies one issuer's tokens. Cached keys remain in use while the issuer is unavailable.
type issuer struct {
	url     string
	fetcher fetcher

	mu        sync.Mutex
	verifier  *oidc.IDTokenVerifier
	failure   error
	refreshAt time.Time
	// discoveryDone is closed when the discovery in progress completes.
	discoveryDone chan struct{}
}

// keySet is a snapshot of an issuer's keys. Two keySets are equal only if no fetch occurred between their creation.
type keySet struct {
	issuer     *issuer
	verifier   *oidc.IDTokenVerifier
	fetchCount int64
}

func (i *issuer) getKeys(ctx context.Context) (keySet, error) {
	verifier, err := i.getVerifier(ctx)
	if err != nil {
		return keySet{}, &issuerError{url: i.url, cause: err}
	}
	return keySet{issuer: i, verifier: verifier, fetchCount: i.fetcher.fetchCount.Load()}, nil
}

func (k keySet) verifyToken(ctx context.Context, bearer string) (*oidc.IDToken, error) {
	previousFailureCount := k.issuer.fetcher.failureCount.Load()
	token, err := k.verifier.Verify(ctx, bearer)
	if err != nil && k.issuer.fetcher.failureCount.Load() != previousFailureCount {
		// go-oidc does not wrap the error of a key set request, so it is recovered from fetcher.lastError.
		return nil, &issuerError{url: k.issuer.url, cause: errors.Join(err, *k.issuer.fetcher.lastError.Load())}
	}
	return token, err
}

func (i *issuer) getVerifier(ctx context.Context) (*oidc.IDTokenVerifier, error) {
	i.mu.Lock()
	if i.discoveryDone == nil && time.Now().After(i.refreshAt) {
		i.discoveryDone = make(chan struct{})
		go i.runDiscovery(context.WithoutCancel(ctx))
	}
	verifier, failure, discoveryDone := i.verifier, i.failure, i.discoveryDone
	isStale := failure == nil && time.Since(i.refreshAt) > rediscoveryInterval
	i.mu.Unlock()
	switch {
	case verifier != nil && !isStale:
		return verifier, nil
	case discoveryDone == nil:
		return nil, failure
	}
	select {
	case <-discoveryDone:
		return i.getVerifier(ctx)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (i *issuer) runDiscovery(ctx context.Context) {
	ctx = oidc.ClientContext(ctx, &http.Client{Transport: &i.fetcher, Timeout: fetchTimeout})
	provider, err := oidc.NewProvider(ctx, i.url)

	i.mu.Lock()
	defer i.mu.Unlock()
	close(i.discoveryDone)
	i.discoveryDone, i.failure, i.refreshAt = nil, err, time.Now().Add(discoveryRetryInterval)
	if err != nil {
		return
	}
	i.refreshAt = time.Now().Add(rediscoveryInterval)
	i.verifier = provider.Verifier(&oidc.Config{
		SkipClientIDCheck: true, // A route can have several audiences, which jwtRoute.checkRecipient verifies.
		// The discovery document lists the signing algorithms of ID tokens; access tokens may use others.
		SupportedSigningAlgs: []string{
			oidc.RS256, oidc.RS384, oidc.RS512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.EdDSA,
		},
	})
}

// fetcher limits the rate and response size of requests to an issuer. Every token with an unknown signing key
// triggers a request, and unauthenticated clients can send such tokens.
type fetcher struct {
	transport    http.RoundTripper
	limiter      *rate.Limiter
	fetchCount   atomic.Int64
	failureCount atomic.Int64
	// lastError is the transport's error in the latest failure. It is stored before failureCount changes.
	lastError atomic.Pointer[error]
}

func (f *fetcher) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := f.limiter.Wait(request.Context()); err != nil {
		return nil, err
	}
	response, err := f.transport.RoundTrip(request)
	f.fetchCount.Add(1)
	if err != nil || response.StatusCode >= http.StatusBadRequest {
		f.lastError.Store(new(err))
		f.failureCount.Add(1)
	}
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxDocumentBytes)
	}
	return response, err
}
