package conformance

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/test/harness"
)

// requestEchoHandler is a handler that responds with an observedRequest.
const requestEchoHandler = "return { name: context['function-name'], method: event.method, path: event.path, headers: event.headers }"

// observedRequest is a request as the handler received it.
type observedRequest struct {
	Name, Method, Path string
	Headers            map[string]string
}

func observeRequest(s *harness.TestNamespace, method, address string, headers ...string) (receivedRequest observedRequest) {
	s.T.Helper()
	response := s.Send(method, address, "", headers...)
	require.Equal(s.T, http.StatusOK, response.Status, response.Body)
	require.NoError(s.T, json.Unmarshal([]byte(response.Body), &receivedRequest))
	return receivedRequest
}

func waitForStatus(s *harness.TestNamespace, expectedStatus int, address string, headers ...string) {
	s.T.Helper()
	s.WaitUntil(func(t *assert.CollectT) {
		response, err := s.TrySend(s.T.Context(), http.MethodGet, address, "", headers...)
		require.NoError(t, err)
		assert.Equal(t, expectedStatus, response.Status, response.Body)
	})
}

func withoutHTTP(s *v1alpha2.FunctionSpec) { s.HTTP = nil }

func TestRouting_MatchesLongestSegmentPrefix(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	s := harness.New(t)
	s.Create(harness.NewNodeFunction("shop", requestEchoHandler, harness.WithPath("/shop/")), harness.NewNodeFunction("orders", requestEchoHandler, harness.WithPath("/shop/orders")))
	shopURL := s.WaitReady("shop").Status.URL
	require.Equal(t, shopURL+"/orders", s.WaitReady("orders").Status.URL)

	for subpath, expected := range map[string]observedRequest{
		"":              {Name: "shop", Path: "/"},
		"/orders":       {Name: "orders", Path: "/"},
		"/orders/7?a=b": {Name: "orders", Path: "/7"},
		"/orders-old":   {Name: "shop", Path: "/orders-old"},
	} {
		receivedRequest := observeRequest(s, http.MethodGet, shopURL+subpath)
		assert.Equal(t, expected, observedRequest{Name: receivedRequest.Name, Path: receivedRequest.Path}, subpath)
	}
	assert.Equal(t, http.StatusNotFound, s.Send(http.MethodGet, shopURL+"ping", "").Status)

	s.Edit("shop", harness.WithPath("/store"))
	storeURL := s.WaitReady("shop").Status.URL
	endpoint, _ := s.GetEndpoint("shop")
	assert.Equal(t, storeURL, endpoint)
	assert.Equal(t, "shop", observeRequest(s, http.MethodGet, storeURL).Name)
	assert.Equal(t, http.StatusNotFound, s.Send(http.MethodGet, shopURL, "").Status)
}

func TestRouteConflict_OwnerKeepsRouteUntilDeleted(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	s := harness.New(t)
	address := s.Deploy(harness.NewNodeFunction("older", requestEchoHandler, harness.WithPath("/a", "GET"))).Status.URL
	s.Create(harness.NewNodeFunction("newer", requestEchoHandler, harness.WithPath("/a", "GET")), harness.NewNodeFunction("poster", requestEchoHandler, harness.WithPath("/a", "POST")))
	assert.Empty(t, s.WaitForFailure("newer", "RouteConflict", `"older"`).Status.URL)
	assert.Equal(t, address, s.WaitReady("poster").Status.URL)

	s.Edit("older", harness.WithBody("/* edited */ "+requestEchoHandler))
	s.WaitReady("older")
	assert.Equal(t, "older", observeRequest(s, http.MethodGet, address).Name)
	assert.Equal(t, "poster", observeRequest(s, http.MethodPost, address).Name)
	assert.Equal(t, http.StatusOK, s.Send(http.MethodHead, address, "").Status)
	rejectedResponse := s.Send(http.MethodDelete, address, "")
	assert.Equal(t, http.StatusMethodNotAllowed, rejectedResponse.Status)
	assert.Equal(t, "GET, HEAD, POST", rejectedResponse.Header.Get("Allow"))

	s.Kubectl("delete", "fn", "older")
	assert.Equal(t, address, s.WaitReady("newer").Status.URL)
	assert.Equal(t, "newer", observeRequest(s, http.MethodGet, address).Name)
}

func TestCORS_AppliesOnlyToAllowedOrigins(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	s := harness.New(t)
	const shopOrigin, allowOriginHeader = "https://shop.example.com", "Access-Control-Allow-Origin"
	address := s.Deploy(harness.NewNodeFunction("orders", "return 'ok'", withAuth(v1alpha2.Auth{Type: v1alpha2.AuthAPIKey}))).Status.URL
	_, key := s.GetEndpoint("orders")
	sendPreflight := func(origin string) harness.Response {
		return s.Send(http.MethodOptions, address, "", "Origin", origin, "Access-Control-Request-Method", "PUT", "Access-Control-Request-Headers", "x-api-key")
	}
	assert.Empty(t, sendPreflight(shopOrigin).Header.Get(allowOriginHeader))
	assert.Empty(t, s.Send(http.MethodPut, address, "", "Origin", shopOrigin, "X-API-Key", key).Header.Get(allowOriginHeader))

	s.Edit("orders", func(s *v1alpha2.FunctionSpec) { s.HTTP.CORS = &v1alpha2.CORS{AllowOrigins: []string{shopOrigin}} })
	s.WaitReady("orders")
	assert.Equal(t, http.StatusNoContent, sendPreflight(shopOrigin).Status, "a preflight has no key")
	assert.Equal(t, shopOrigin, sendPreflight(shopOrigin).Header.Get(allowOriginHeader))
	assert.Empty(t, sendPreflight("https://other.example.com").Header.Get(allowOriginHeader))
	assert.Equal(t, shopOrigin, s.Send(http.MethodPut, address, "", "Origin", shopOrigin, "X-API-Key", key).Header.Get(allowOriginHeader))
	assert.Equal(t, shopOrigin, s.Send(http.MethodPut, address, "", "Origin", shopOrigin).Header.Get(allowOriginHeader), "a page can read its 401")
}

func TestForwardedHeaders_OverwriteClientValues(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	address, err := url.Parse(s.Deploy(harness.NewNodeFunction("orders", requestEchoHandler)).Status.URL)
	require.NoError(t, err)
	var clientHeaders []string
	for _, name := range []string{"X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Forwarded-Prefix", "Forwarded", "X-Real-Ip", "X-Polyfn-Caller"} {
		clientHeaders = append(clientHeaders, name, "from-the-caller")
	}
	receivedRequest := observeRequest(s, http.MethodGet, address.String(), clientHeaders...)
	for name, value := range receivedRequest.Headers {
		assert.NotContains(t, value, "from-the-caller", name)
	}
	assert.Equal(t, address.String(), receivedRequest.Headers["x-forwarded-proto"]+"://"+receivedRequest.Headers["x-forwarded-host"]+receivedRequest.Headers["x-forwarded-prefix"])
}

func TestPathEncoding_DoesNotBypassAuth(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	s := harness.New(t)
	s.Create(
		harness.NewNodeFunction("open", "return 'open'", harness.WithPath("/open")),
		harness.NewNodeFunction("admin", "return 'guarded'", harness.WithPath("/open/admin"), withAuth(v1alpha2.Auth{Type: v1alpha2.AuthAPIKey})),
	)
	s.WaitReady("admin")
	unauthenticatedURL := s.WaitReady("open").Status.URL
	for _, subpath := range []string{"/admin", "/admin/", "//admin", "/./admin", "/x/../admin", "/%61dmin", "/x/%2e%2e/admin", "/admin?x=/.."} {
		assert.Contains(t, []int{http.StatusBadRequest, http.StatusUnauthorized}, s.Send(http.MethodGet, unauthenticatedURL+subpath, "").Status, subpath)
	}
}

func TestPublicListener_ExcludesFunctionWithoutHTTP(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	harness.RequireFeatures(t, driver.Pods)
	s := harness.New(t)
	previousPublicURL := s.Deploy(harness.NewNodeFunction("orders", "return 'private'")).Status.URL
	s.Edit("orders", withoutHTTP)
	privateStatus := s.WaitReady("orders").Status
	assert.Equal(t, privateStatus.InternalURL, privateStatus.URL)

	assert.Equal(t, http.StatusNotFound, s.Send(http.MethodGet, previousPublicURL, "").Status)
	rootURL := strings.TrimSuffix(previousPublicURL, s.Namespace+"/orders")
	for _, host := range []string{"orders", "orders." + s.Namespace, strings.TrimPrefix(privateStatus.InternalURL, "http://")} {
		assert.Equal(t, http.StatusNotFound, s.Send(http.MethodGet, rootURL, "", "Host", host, "X-Polyfn-Function", s.Namespace+"/orders").Status, host)
	}
}

func TestAdmission_RejectsInvalidTriggers(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	s := harness.New(t)
	for spec, field := range map[string]string{
		`http: {path: ""}`:                  "spec.http.path",
		`http: {path: orders}`:              "spec.http.path",
		`http: {path: /a/../b}`:             "spec.http.path",
		`http: {methods: [get]}`:            "spec.http.methods",
		`http: {auth: {type: basic}}`:       "spec.http.auth.secretName",
		`http: {auth: {type: jwt}}`:         "spec.http.auth",
		`stages: [{name: A, revision: a}]`:  "spec.stages[0].name",
		`eventing: {filters: {ce-type: a}}`: "spec.eventing.filters",
		`traffic: [{revision: latest, percent: 50}, {revision: abc, percent: 40}]`: "spec.traffic",
	} {
		out, err := s.TryKubectl(`
apiVersion: serverless.kyma-project.io/v1alpha2
kind: Function
metadata: {name: bad}
spec:
  runtime: nodejs26
  source: {inline: {source: x}}
  `+spec, "apply", "-f", "-")
		require.Error(t, err, spec)
		assert.Contains(t, out, field)
	}
}

func TestOversizedRequest_IsRejected(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	s := harness.New(t)
	address := s.Deploy(harness.NewNodeFunction("orders", "return 'ok'")).Status.URL
	assert.Equal(t, http.StatusRequestHeaderFieldsTooLarge, s.Send(http.MethodGet, address, "", "X-Big", strings.Repeat("x", 100<<10)).Status)
	assert.Equal(t, http.StatusRequestEntityTooLarge, s.Send(http.MethodPost, address, strings.Repeat("x", 32<<20+1)).Status)
	assert.Equal(t, "ok", s.GetBody(address))
}
