package auth

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/test/mirror"
)

func newJWTCheck(checker *Checker, serverless string, rules routing.JWT) Check {
	rules.AllowLocalAddresses = true
	return checker.NewCheck(orders, serverless, routing.Auth{Type: routing.AuthJWT, JWT: &rules})
}

func getDenialMessage(t *testing.T, check Check, token string) string {
	t.Helper()
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
	request.Header = newBearerHeader(token)
	_, denial := check(request)
	require.NotNil(t, denial)
	return denial.Message
}

// newDiscoveryHandler serves a discovery document. If issuer is empty, it defaults to the server's HTTPS URL.
func newDiscoveryHandler(issuer, keysURL string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		document := map[string]string{"issuer": issuer, "jwks_uri": keysURL}
		if issuer == "" {
			document["issuer"] = "https://" + r.Host
		}
		_ = json.NewEncoder(w).Encode(document)
	}
}

func TestJWT_ClientIDCountsOnlyWithoutAudience(t *testing.T) {
	p, checker := newProvider(t), NewChecker(hashKey)
	check := newJWTCheck(checker, "default", routing.JWT{Issuer: p.URL, Audiences: []string{"orders"}, ClientIDs: []string{"web"}})
	for name, c := range map[string]struct {
		claims         claims
		expectedStatus int
	}{
		"listed client":             {claims{"aud": nil, "client_id": "web"}, 200},
		"listed audience":           {claims{"client_id": "other"}, 200},
		"other client":              {claims{"aud": nil, "client_id": "other"}, 401},
		"no client":                 {claims{"aud": nil}, 401},
		"list of clients":           {claims{"aud": nil, "client_id": []string{"web"}}, 401},
		"client equals an audience": {claims{"aud": nil, "client_id": "orders"}, 401},
		"audience equals a client":  {claims{"aud": "web"}, 401},
		"other audience":            {claims{"aud": "mail", "client_id": "web"}, 401},
		"empty audience":            {claims{"aud": []string{}, "client_id": "web"}, 401},
	} {
		assert.Equal(t, c.expectedStatus, getStatus(t, check, newBearerHeader(p.signToken(t, c.claims))), name)
	}

	clientIDCheck := newJWTCheck(checker, "default", routing.JWT{Issuer: p.URL, ClientIDs: []string{"web"}})
	assert.Equal(t, http.StatusUnauthorized, getStatus(t, clientIDCheck, newBearerHeader(p.signToken(t, claims{"client_id": "web"}))))
}

func TestJWT_IssuerMismatchNamesDiscoveredIssuer(t *testing.T) {
	for discoveredIssuer, expectQuoted := range map[string]bool{
		"https://login.example.com/": true, "internal detail": false, "https://user:password@login.example.com": false,
	} {
		url := mirror.Serve(t, "127.0.0.1", newDiscoveryHandler(discoveredIssuer, ""))
		message := getDenialMessage(t, newJWTCheck(NewChecker(hashKey), "default", routing.JWT{Issuer: url}), "a.b.c")
		if expectQuoted {
			assert.Contains(t, message, discoveredIssuer)
		} else {
			assert.NotContains(t, message, discoveredIssuer)
		}
	}
}

func TestJWT_IssuerAndKeySetUseCABundleOfTheirServerless(t *testing.T) {
	const setting = "spec.build.caBundleConfigMapName"
	p, checker := newProvider(t), NewChecker(hashKey)
	keysURL, keysCertificate := mirror.ServeTLS(t, "127.0.0.1", p.Config.Handler)
	issuerURL, issuerCertificate := mirror.ServeTLS(t, "127.0.0.1", newDiscoveryHandler("", keysURL+"/keys"))
	rules, token := routing.JWT{Issuer: issuerURL, Audiences: []string{"orders"}}, p.signToken(t, claims{"iss": issuerURL})
	check := newJWTCheck(checker, "corp", rules)
	assert.Contains(t, getDenialMessage(t, check, token), setting)

	checker.SetCABundle("corp", issuerCertificate)
	assert.Contains(t, getDenialMessage(t, check, token), setting, "the key set's server is untrusted")

	checker.SetCABundle("corp", issuerCertificate+keysCertificate)
	assert.Equal(t, http.StatusOK, getStatus(t, check, newBearerHeader(token)))
	assert.Contains(t, getDenialMessage(t, newJWTCheck(checker, "default", rules), token), setting)

	checker.SetCABundle("corp", "")
	assert.Contains(t, getDenialMessage(t, check, token), setting, "a cached admission outlived the bundle")
}
