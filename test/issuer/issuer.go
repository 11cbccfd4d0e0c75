// Package issuer is an OpenID Connect issuer for tests.
package issuer

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"maps"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/test/mirror"
)

// Issuer serves the discovery document and its public key, and signs tokens.
type Issuer struct {
	// URL is an HTTPS URL, for which clients must trust CABundle.
	URL, CABundle string
	t             testing.TB
	key           *rsa.PrivateKey
}

// Start serves an issuer on the IP address host until the test ends.
func Start(t testing.TB, host string) Issuer {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	server := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "key", Algorithm: oidc.RS256}}}
	url, certificate := mirror.ServeWithClusterCA(t, host, server)
	server.SetIssuer(url)
	return Issuer{URL: url, CABundle: certificate, t: t, key: key}
}

// SignToken returns a JWT with claims, in which later maps override earlier ones. By default it expires in an hour.
func (i Issuer) SignToken(claims ...map[string]any) string {
	i.t.Helper()
	mergedClaims := map[string]any{"iss": i.URL, "exp": time.Now().Add(time.Hour).Unix()}
	for _, overrides := range claims {
		maps.Copy(mergedClaims, overrides)
	}
	payload, err := json.Marshal(mergedClaims)
	require.NoError(i.t, err)
	return oidctest.SignIDToken(i.key, "key", oidc.RS256, string(payload))
}
