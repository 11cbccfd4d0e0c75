package cli_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
)

func TestRouteSet_ValidatesAndStoresClientIDs(t *testing.T) {
	const issuer = "https://login.example.com"
	s := newShell(t)
	s.runExpectingSuccess("deploy", "-f", s.writeFile("orders.yaml", buildManifest("orders")))

	assert.Contains(t, s.runExpectingFailure("route", "set", "orders", "--auth", "jwt", "--issuer", issuer), "jwt needs issuer and audiences or clientIds")
	assert.Contains(t, s.runExpectingFailure("route", "set", "orders", "--auth", "apiKey", "--client-id", "web"), "are only for jwt")

	s.runExpectingSuccess("route", "set", "orders", "--auth", "jwt", "--issuer", issuer, "--client-id", "web,mobile")
	expected := &v1alpha2.Auth{Type: v1alpha2.AuthJWT, Issuer: issuer, ClientIDs: []string{"web", "mobile"}}
	assert.Equal(t, expected, s.getSpec("orders").HTTP.Auth)

	s.runExpectingSuccess("route", "set", "orders", "--audience", "orders")
	expected.Audiences = []string{"orders"}
	assert.Equal(t, expected, s.getSpec("orders").HTTP.Auth, "--audience keeps clientIds")

	s.runExpectingSuccess("route", "set", "orders", "--client-id", "")
	expected.ClientIDs = nil
	assert.Equal(t, expected, s.getSpec("orders").HTTP.Auth)
}
