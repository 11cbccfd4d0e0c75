package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHub_RequiresATokenForTheRepository(t *testing.T) {
	handler := newHubHandler(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	sendRequest := func(method, url, token string) *httptest.ResponseRecorder {
		request, response := httptest.NewRequestWithContext(t.Context(), method, url, nil), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+token)
		handler.ServeHTTP(response, request)
		return response
	}
	var grant struct{ Token string }
	response := sendRequest(http.MethodGet, "https://auth.docker.io/token?service=registry.docker.io&scope=repository:library/node:pull", "")
	require.NoError(t, json.NewDecoder(response.Body).Decode(&grant))

	for _, c := range []struct {
		method, path, token string
		expectedStatus      int
	}{
		{http.MethodGet, "", "", http.StatusUnauthorized},
		{http.MethodGet, "library/node/manifests/26-slim", "", http.StatusUnauthorized},
		{http.MethodGet, "library/node/manifests/26-slim", grant.Token, http.StatusOK},
		{http.MethodGet, "library/node/blobs/sha256:0", grant.Token, http.StatusTemporaryRedirect},
		{http.MethodPut, "library/node/manifests/26-slim", grant.Token, http.StatusUnauthorized},
		{http.MethodGet, "library/python/manifests/3.12", grant.Token, http.StatusUnauthorized},
		{http.MethodGet, "polyfn/manifests/latest", grant.Token, http.StatusUnauthorized},
	} {
		assert.Equal(t, c.expectedStatus, sendRequest(c.method, "https://index.docker.io/v2/"+c.path, c.token).Code, "%+v", c)
	}
}
