package conformance

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/test/harness"
	"github.com/polyfn/polyfn/test/issuer"
)

func withAuth(auth v1alpha2.Auth) harness.Mutation {
	return func(s *v1alpha2.FunctionSpec) { s.HTTP.Auth = &auth }
}

func TestAPIKey_IdentifiesCallerAndRotatesUnderLoad(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	s := harness.New(t)
	s.ApplySecret("keys", map[string]string{"shop": "shop-key\n", "billing": "billing-key"})
	address := s.Deploy(harness.NewNodeFunction("orders", requestEchoHandler, withAuth(v1alpha2.Auth{Type: v1alpha2.AuthAPIKey, SecretName: "keys"}))).Status.URL

	for _, header := range [][]string{{"X-API-Key", "shop-key"}, {"Authorization", "Bearer shop-key"}} {
		receivedRequest := observeRequest(s, http.MethodGet, address, header...)
		assert.Equal(t, "shop", receivedRequest.Headers["x-polyfn-caller"])
		assert.NotContains(t, fmt.Sprint(receivedRequest), "shop-key")
	}
	rejectedResponse := s.Send(http.MethodGet, address, "", "X-API-Key", "wrong")
	assert.Equal(t, http.StatusUnauthorized, rejectedResponse.Status)
	assert.NotEmpty(t, rejectedResponse.Header.Get("WWW-Authenticate"))

	stopBillingKeyLoad, stopOldKeyLoad := s.StartLoad(address, "X-API-Key", "billing-key"), s.StartLoad(address, "X-API-Key", "shop-key")
	s.ApplySecret("keys", map[string]string{"shop": "shop-key", "shop-new": "new-key", "billing": "billing-key"})
	waitForStatus(s, http.StatusOK, address, "X-API-Key", "new-key")
	stopOldKeyLoad()
	s.ApplySecret("keys", map[string]string{"shop-new": "new-key", "billing": "billing-key"})
	waitForStatus(s, http.StatusUnauthorized, address, "X-API-Key", "shop-key")
	stopBillingKeyLoad()
	assert.NotContains(t, s.Kubectl("get", "fn,functionroutes,events", "-o", "yaml"), "new-key")
}

func TestGeneratedAPIKey_RotatesUnderLoad(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	s := harness.New(t)
	s.Deploy(harness.NewNodeFunction("orders", "return 'ok'", withAuth(v1alpha2.Auth{Type: v1alpha2.AuthAPIKey})))
	address, oldKey := s.GetEndpoint("orders")

	stopLoad := s.StartLoad(address, "X-API-Key", oldKey)
	s.Kubectl("patch", "secret", "orders", "--type=json", "-p", `[{"op":"move","from":"/data/apiKey","path":"/data/previousApiKey"}]`)
	var newKey string
	s.WaitUntil(func(t *assert.CollectT) {
		_, newKey = s.GetEndpoint("orders")
		assert.NotContains(t, []string{"", oldKey}, newKey)
	})
	waitForStatus(s, http.StatusOK, address, "X-API-Key", newKey)
	stopLoad()

	s.Kubectl("patch", "secret", "orders", "--type=json", "-p", `[{"op":"remove","path":"/data/previousApiKey"}]`)
	waitForStatus(s, http.StatusUnauthorized, address, "X-API-Key", oldKey)
	assert.Equal(t, "ok", s.GetBody(address, "X-API-Key", newKey))
}

func TestBasicAuth_FailsClosedWithoutSecret(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	s := harness.New(t)
	newBasicHeader := func(credentials string) []string {
		return []string{"Authorization", "Basic " + base64.StdEncoding.EncodeToString([]byte(credentials))}
	}
	address := s.Deploy(harness.NewNodeFunction("orders", requestEchoHandler)).Status.URL
	s.Edit("orders", withAuth(v1alpha2.Auth{Type: v1alpha2.AuthBasic, SecretName: "users"}))
	s.WaitForFailure("orders", `the Secret "users" does not exist`)
	waitForStatus(s, http.StatusUnauthorized, address)

	s.ApplySecret("users", map[string]string{"ann": "pässword:1", "bob": "other"})
	s.WaitReady("orders")
	receivedRequest := observeRequest(s, http.MethodGet, address, newBasicHeader("ann:pässword:1")...)
	assert.Equal(t, "ann", receivedRequest.Headers["x-polyfn-caller"])
	assert.NotContains(t, receivedRequest.Headers, "authorization")
	rejectedResponse := s.Send(http.MethodGet, address, "", newBasicHeader("ann:other")...)
	assert.Equal(t, http.StatusUnauthorized, rejectedResponse.Status)
	assert.Contains(t, rejectedResponse.Header.Get("WWW-Authenticate"), "Basic")

	s.Kubectl("delete", "secret", "users")
	waitForStatus(s, http.StatusUnauthorized, address, newBasicHeader("ann:pässword:1")...)
}

func TestAuth_AppliesWhenSameEditFails(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	for name, invalidEdit := range map[string]harness.Mutation{
		"syntax error":       harness.WithBody("return ("),
		"invalid spec":       func(s *v1alpha2.FunctionSpec) { s.Labels = map[string]string{"team": "not a label"} },
		"missing Serverless": harness.WithServerless("absent"),
		"unknown revision":   withTraffic("0000000", 100),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := harness.New(t)
			address := s.Deploy(harness.NewNodeFunction("orders", "return 'ok'")).Status.URL
			s.Edit("orders", invalidEdit, withAuth(v1alpha2.Auth{Type: v1alpha2.AuthAPIKey}))
			s.WaitForFailure("orders")
			waitForStatus(s, http.StatusUnauthorized, address)
			_, key := s.GetEndpoint("orders")
			assert.Equal(t, "ok", s.GetBody(address, "X-API-Key", key))
		})
	}
}

func TestJWT_DistinguishesUnauthorizedFromForbidden(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	s := harness.New(t)
	trustedIssuer, untrustedIssuer := issuer.Start(t, harness.RequireNodeAddress(t)), issuer.Start(t, harness.RequireNodeAddress(t))
	s.TrustCA(trustedIssuer.CABundle)
	type claims = map[string]any
	newBearerHeader := func(signer issuer.Issuer, claimOverrides claims) []string {
		defaultClaims := claims{"iss": trustedIssuer.URL, "aud": "orders", "sub": "ann", "groups": []string{"staff", "admins"}}
		return []string{"Authorization", "Bearer " + signer.SignToken(defaultClaims, claimOverrides)}
	}
	address := s.Deploy(harness.NewNodeFunction("orders", requestEchoHandler, withAuth(v1alpha2.Auth{
		Type: v1alpha2.AuthJWT, Issuer: trustedIssuer.URL, Audiences: []string{"orders"}, Claims: map[string][]string{"groups": {"admins"}},
	}))).Status.URL

	receivedRequest := observeRequest(s, http.MethodGet, address, newBearerHeader(trustedIssuer, nil)...)
	assert.Equal(t, "ann", receivedRequest.Headers["x-polyfn-caller"])
	payload, err := base64.RawURLEncoding.DecodeString(receivedRequest.Headers["x-polyfn-claims"])
	require.NoError(t, err)
	assert.Contains(t, string(payload), "staff")

	for name, header := range map[string][]string{
		"no token":       nil,
		"other key":      newBearerHeader(untrustedIssuer, nil),
		"other issuer":   newBearerHeader(trustedIssuer, claims{"iss": "https://other.example.com"}),
		"other audience": newBearerHeader(trustedIssuer, claims{"aud": "billing"}),
		"expired":        newBearerHeader(trustedIssuer, claims{"exp": time.Now().Add(-time.Hour).Unix()}),
	} {
		assert.Equal(t, http.StatusUnauthorized, s.Send(http.MethodGet, address, "", header...).Status, name)
	}
	assert.Equal(t, http.StatusForbidden, s.Send(http.MethodGet, address, "", newBearerHeader(trustedIssuer, claims{"groups": []string{"staff"}})...).Status)
}
