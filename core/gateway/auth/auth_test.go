package auth

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
)

var (
	hashKey = []byte("key")
	orders  = types.NamespacedName{Namespace: "shop", Name: "orders"}
)

func newCredential(function, name, secret string) routing.Credential {
	return routing.Credential{Name: name, Hash: routing.HashCredential(hashKey, "shop", function, secret)}
}

// runCheck runs check on a request with header. It returns the caller, the denial's status (200 if accepted) and the
// request's remaining headers.
func runCheck(t *testing.T, check Check, header http.Header) (Caller, int, http.Header) {
	t.Helper()
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
	maps.Copy(request.Header, header)
	caller, denial := check(request)
	if denial == nil {
		return caller, http.StatusOK, request.Header
	}
	assert.True(t, denial.Challenge != "" || denial.Status == http.StatusServiceUnavailable)
	return caller, denial.Status, request.Header
}

func getStatus(t *testing.T, check Check, header http.Header) int {
	t.Helper()
	_, status, _ := runCheck(t, check, header)
	return status
}

func newBearerHeader(token string) http.Header {
	return http.Header{"Authorization": {"Bearer " + token}}
}

func newBasicHeader(pair string) http.Header {
	return http.Header{"Authorization": {"Basic " + base64.StdEncoding.EncodeToString([]byte(pair))}}
}

func TestAPIKeyCheck_AcceptsOnlyListedKeys(t *testing.T) {
	oldCredential := newCredential("orders", "old", "one")
	check := NewChecker(hashKey).NewCheck(orders, "default", routing.Auth{Type: routing.AuthAPIKey, Credentials: []routing.Credential{
		oldCredential, newCredential("orders", "new", "two"), newCredential("orders", "blank", ""), newCredential("other", "copied", "three"),
	}})
	for name, header := range map[string]http.Header{"old": {"X-Api-Key": {"one"}}, "new": {"Authorization": {"bearer two"}}} {
		caller, _, remainingHeader := runCheck(t, check, header)
		assert.Equal(t, Caller{Method: "apiKey", Name: name}, caller)
		assert.Empty(t, remainingHeader)
	}
	_, _, remainingHeader := runCheck(t, check, http.Header{"X-Api-Key": {"one"}, "Authorization": {"Bearer the handler's"}})
	assert.Equal(t, newBearerHeader("the handler's"), remainingHeader)
	_, _, remainingHeader = runCheck(t, check, http.Header{"X-Api-Key": {"one"}, "Authorization": {"Bearer two"}})
	assert.Empty(t, remainingHeader, "the handler sees no key, wherever it is")

	for _, header := range []http.Header{nil, {"X-Api-Key": {""}}, newBearerHeader(""), newBearerHeader("One"), newBearerHeader("three"), newBearerHeader(oldCredential.Hash), newBasicHeader("one:one")} {
		assert.Equal(t, http.StatusUnauthorized, getStatus(t, check, header), header)
	}
}

func TestBasicCheck_AcceptsOnlyListedUsers(t *testing.T) {
	check := NewChecker(hashKey).NewCheck(orders, "default", routing.Auth{Type: routing.AuthBasic, Credentials: []routing.Credential{
		newCredential("orders", "reader", "reader:pä:ss"),
	}})
	caller, _, remainingHeader := runCheck(t, check, newBasicHeader("reader:pä:ss"))
	assert.Equal(t, Caller{Method: "basic", Name: "reader"}, caller)
	assert.Empty(t, remainingHeader)
	for _, header := range []http.Header{nil, newBasicHeader("reader:pä"), newBasicHeader("other:pä:ss"), newBearerHeader("reader:pä:ss")} {
		assert.Equal(t, http.StatusUnauthorized, getStatus(t, check, header), header)
	}
}

func TestNewCheck_IncompleteRulesRejectAll(t *testing.T) {
	for _, kind := range []routing.AuthType{"", "mTLS", routing.AuthAPIKey, routing.AuthBasic, routing.AuthJWT} {
		check := NewChecker(hashKey).NewCheck(orders, "default", routing.Auth{Type: kind})
		for _, header := range []http.Header{nil, newBearerHeader("x"), newBasicHeader(":")} {
			assert.Equal(t, http.StatusUnauthorized, getStatus(t, check, header), kind)
		}
	}
}

// provider is a fake OpenID Connect issuer that publishes only its current signing key.
type provider struct {
	*httptest.Server

	key           atomic.Pointer[ed25519.PrivateKey]
	isUnavailable atomic.Bool
	requestCount  atomic.Int32
}

func newProvider(t *testing.T) *provider {
	t.Helper()
	p := &provider{}
	p.rotateKey(t)
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		p.requestCount.Add(1)
		switch {
		case p.isUnavailable.Load():
			http.Error(w, "internal detail", http.StatusBadGateway)
		case request.URL.Path == "/keys":
			_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: p.key.Load().Public()}}})
		default:
			_ = json.NewEncoder(w).Encode(map[string]string{"issuer": p.URL, "jwks_uri": p.URL + "/keys"})
		}
	}))
	t.Cleanup(p.Close)
	return p
}

func (p *provider) rotateKey(t *testing.T) {
	t.Helper()
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	p.key.Store(&key)
}

type claims = map[string]any

func (p *provider) signToken(t *testing.T, claimOverrides claims) string {
	t.Helper()
	tokenClaims := claims{"iss": p.URL, "sub": "user-1", "aud": []string{"mail", "orders"}, "exp": time.Now().Add(time.Hour).Unix(), "groups": []string{"staff", "admins"}}
	maps.Copy(tokenClaims, claimOverrides)
	maps.DeleteFunc(tokenClaims, func(_ string, value any) bool { return value == nil })
	payload, err := json.Marshal(tokenClaims)
	require.NoError(t, err)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: *p.key.Load()}, nil)
	require.NoError(t, err)
	signature, err := signer.Sign(payload)
	require.NoError(t, err)
	token, err := signature.CompactSerialize()
	require.NoError(t, err)
	return token
}

func (p *provider) newCheck(checker *Checker, allowLocal bool) Check {
	return checker.NewCheck(orders, "default", routing.Auth{Type: routing.AuthJWT, JWT: &routing.JWT{
		Issuer: p.URL, Audiences: []string{"orders"}, Claims: map[string][]string{"groups": {"admins", "owners"}}, AllowLocalAddresses: allowLocal,
	}})
}

func TestJWT_ValidatesSignatureAndClaims(t *testing.T) {
	p := newProvider(t)
	check, validToken := p.newCheck(NewChecker(hashKey), true), p.signToken(t, nil)
	caller, _, remainingHeader := runCheck(t, check, newBearerHeader(validToken))
	parts := strings.Split(validToken, ".")
	assert.Equal(t, Caller{Method: "jwt", Name: "user-1", Claims: parts[1]}, caller)
	assert.Empty(t, remainingHeader)

	for name, c := range map[string]struct {
		token  string
		status int
	}{
		"none":           {"", 401},
		"nonsense":       {"a.b.c", 401},
		"unsigned":       {base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + parts[1] + ".", 401},
		"forged":         {newProvider(t).signToken(t, claims{"iss": p.URL}), 401},
		"expired":        {p.signToken(t, claims{"exp": 1}), 401},
		"endless":        {p.signToken(t, claims{"exp": nil}), 401},
		"not yet valid":  {p.signToken(t, claims{"nbf": time.Now().Add(time.Hour).Unix()}), 401},
		"other issuer":   {p.signToken(t, claims{"iss": "https://issuer.test"}), 401},
		"other audience": {p.signToken(t, claims{"aud": "mail"}), 401},
		"header in sub":  {p.signToken(t, claims{"sub": "a\r\nX-Polyfn-Auth: none"}), 401},
		"other group":    {p.signToken(t, claims{"groups": []string{"staff"}}), 403},
		"no group":       {p.signToken(t, claims{"groups": nil}), 403},
		"one group":      {p.signToken(t, claims{"groups": "owners"}), 200},
	} {
		assert.Equal(t, c.status, getStatus(t, check, newBearerHeader(c.token)), name)
	}
}

func TestJWT_CacheIsPerRouteAndExpires(t *testing.T) {
	t.Parallel()
	p, checker := newProvider(t), NewChecker(hashKey)
	check := p.newCheck(checker, true)
	require.Equal(t, http.StatusOK, getStatus(t, check, newBearerHeader(p.signToken(t, nil))))
	expiresAt := time.Now().Add(3 * time.Second)
	token := newBearerHeader(p.signToken(t, claims{"exp": expiresAt.Unix()}))
	for range 2 {
		caller, status, remainingHeader := runCheck(t, check, token)
		require.Equal(t, http.StatusOK, status)
		assert.Equal(t, "user-1", caller.Name)
		assert.Empty(t, remainingHeader)
	}
	billingCheck := checker.NewCheck(orders, "default", routing.Auth{Type: routing.AuthJWT, JWT: &routing.JWT{Issuer: p.URL, Audiences: []string{"billing"}, AllowLocalAddresses: true}})
	assert.Equal(t, http.StatusUnauthorized, getStatus(t, billingCheck, token))
	time.Sleep(time.Until(expiresAt))
	assert.Equal(t, http.StatusUnauthorized, getStatus(t, check, token))
}

func TestGetClaimValues_FlattensClaims(t *testing.T) {
	token := claims{
		"scope": "read write", "name": "two words", "verified": true, "tenant": 12345678.0,
		"https://shop.example.com/roles": []any{"a", "b"}, "realm_access": claims{"roles": []any{"c"}},
	}
	for name, values := range map[string][]string{
		"scope": {"read", "write"}, "name": {"two words"}, "verified": {"true"}, "tenant": {"12345678"},
		"https://shop.example.com/roles": {"a", "b"}, "realm_access.roles": {"c"}, "realm_access": nil, "name.first": nil,
	} {
		assert.Equal(t, values, getClaimValues(token, name), name)
	}
}

func TestJWT_IssuerRotationAndOutage(t *testing.T) {
	t.Parallel()
	p := newProvider(t)
	p.isUnavailable.Store(true)
	check, oldKeyHeader := p.newCheck(NewChecker(hashKey), true), newBearerHeader(p.signToken(t, nil))
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
	request.Header = oldKeyHeader.Clone()
	_, denial := check(request)
	assert.Equal(t, http.StatusServiceUnavailable, denial.Status)
	assert.NotContains(t, denial.Message, "internal detail")

	p.isUnavailable.Store(false)
	require.Eventually(t, func() bool { return getStatus(t, check, oldKeyHeader) == http.StatusOK }, time.Minute, 50*time.Millisecond)
	p.isUnavailable.Store(true)
	p.rotateKey(t)
	newKeyHeader := newBearerHeader(p.signToken(t, nil))
	assert.Equal(t, http.StatusOK, getStatus(t, check, oldKeyHeader), "known keys need no issuer")
	assert.Equal(t, http.StatusServiceUnavailable, getStatus(t, check, newKeyHeader))
	p.isUnavailable.Store(false)
	require.Eventually(t, func() bool { return getStatus(t, check, newKeyHeader) == http.StatusOK }, time.Minute, 50*time.Millisecond)
	assert.Equal(t, http.StatusUnauthorized, getStatus(t, check, oldKeyHeader), "its key is withdrawn")
}

func TestJWT_RateLimitsIssuerRequests(t *testing.T) {
	t.Parallel()
	p := newProvider(t)
	check, forgedHeader, start := p.newCheck(NewChecker(hashKey), true), newBearerHeader(newProvider(t).signToken(t, claims{"iss": p.URL})), time.Now()
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() {
			for range 7 {
				assert.Equal(t, http.StatusUnauthorized, getStatus(t, check, forgedHeader))
			}
		})
	}
	callers.Wait()
	assert.LessOrEqual(t, float64(p.requestCount.Load()), 4+2*time.Since(start).Seconds())
}

func TestJWT_LocalIssuerRequiresAllowLocal(t *testing.T) {
	p, checker := newProvider(t), NewChecker(hashKey)
	token := newBearerHeader(p.signToken(t, nil))
	require.Equal(t, http.StatusOK, getStatus(t, p.newCheck(checker, true), token))
	previousRequestCount := p.requestCount.Load()
	assert.Equal(t, http.StatusServiceUnavailable, getStatus(t, p.newCheck(checker, false), token))
	assert.Equal(t, previousRequestCount, p.requestCount.Load())
}

func TestJWT_RevokedKeyExpiresAfterRefresh(t *testing.T) {
	p, checker := newProvider(t), NewChecker(hashKey)
	check, token := p.newCheck(checker, true), newBearerHeader(p.signToken(t, nil))
	require.Equal(t, http.StatusOK, getStatus(t, check, token))
	p.rotateKey(t)
	checker.issuers.get("default", p.URL, true).refreshAt = time.Now().Add(-2 * rediscoveryInterval)
	assert.Equal(t, http.StatusUnauthorized, getStatus(t, check, token))
}
