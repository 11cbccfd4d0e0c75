package gateway

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
)

func withRules(name string, rules ...routing.RouteMatch) func(*routing.FunctionRoute) {
	return func(object *routing.FunctionRoute) { object.Name, object.Spec.Public.Matches = name, rules }
}

func withMethods(methods ...string) func(*routing.FunctionRoute) {
	return func(object *routing.FunctionRoute) { object.Spec.Public.Methods = methods }
}

func TestPublic_PathEncodingCannotBypassAuth(t *testing.T) {
	f := newFixture(t)
	f.routeToHandler(newStaticHandler("open"), withRules("site", routing.RouteMatch{Path: "/shop"}, routing.RouteMatch{Host: "shop.fn.test", Path: "/"}))
	f.routeToHandler(newStaticHandler("secret"), withName("admin"), withKey("sesame"),
		withRules("admin", routing.RouteMatch{Path: "/shop/admin"}, routing.RouteMatch{Host: "shop.fn.test", Path: "/admin"}))
	for _, target := range []string{
		"/shop/admin", "/shop/admin/", "/shop//admin", "//shop/admin", "/shop/./admin", "/shop/x/../admin", "/shop/x/%2e%2E/admin",
		"/shop/%61dmin", "/../shop/admin", "/shop/admin/x/..", "/shop/admin?/..", "http://any/shop/admin", "http://SHOP.fn.test.:80/admin",
	} {
		request := "GET " + target + " HTTP/1.1\nHost: x\n"
		assert.Equal(t, http.StatusUnauthorized, dialRaw(t, f.publicAddress).send(request+"\n").readResponse().status, target)
		assert.Equal(t, "secret", dialRaw(t, f.publicAddress).send(request+"X-Api-Key: sesame\n\n").readResponse().body, target)
	}
	for _, target := range []string{"/shop/admin/..", "/shop/admin%2F", "/shop/administrator", "/shop/Admin", "/shop/admin;x", `/shop/x\..\admin`} {
		assert.Equal(t, "open", dialRaw(t, f.publicAddress).send("GET "+target+" HTTP/1.1\nHost: x\n\n").readResponse().body, target)
	}
}

func withName(name string) func(*routing.FunctionRoute) {
	return func(object *routing.FunctionRoute) { object.Name = name }
}

func TestPublic_FunctionWithoutHTTPIsNotRouted(t *testing.T) {
	f := newFixture(t)
	f.routeToHandler(newStaticHandler("public"), withRules("other", routing.RouteMatch{Path: "/shop/other"}))
	f.routeToHandler(newStaticHandler("private"), withToken("token"), func(object *routing.FunctionRoute) { object.Spec.Public = nil })
	f.updatePod(nil, newLocalPod("shop", "caller"))
	for _, headers := range [][]string{
		{},
		{"Host", "orders.shop.svc.cluster.local"},
		{routing.HeaderFunction, "shop/orders", routing.HeaderInvokeToken, "token"},
		{"Connection", "Upgrade", "Upgrade", routing.TunnelProtocol},
	} {
		assert.Equal(t, "NoRoute", f.get("/shop/orders", headers...).reason(), headers)
	}
}

func TestPublic_RulesArePerListener(t *testing.T) {
	f, otherAddress := newFixture(t), allocateAddress(t)
	f.routeToHandler(newStaticHandler("first"))
	f.routeToHandler(newStaticHandler("second"), withRules("elsewhere", routing.RouteMatch{Path: "/shop/elsewhere"}),
		func(object *routing.FunctionRoute) { object.Spec.Public.Port = parsePort(t, otherAddress) })
	assert.Equal(t, http.StatusNotFound, f.get("/shop/elsewhere").status)
	f.publicAddress = otherAddress
	assert.Equal(t, "second", f.get("/shop/elsewhere").body)
	assert.Equal(t, http.StatusNotFound, f.get("/shop/orders").status)
}

func TestPublic_RoutesByMethod(t *testing.T) {
	f := newFixture(t)
	f.routeToHandler(newStaticHandler("read"), withRules("reader", routing.RouteMatch{Path: "/a"}), withMethods("GET"))
	writerRoute := f.routeToHandler(newStaticHandler("written"), withRules("writer", routing.RouteMatch{Path: "/a"}), withMethods("POST", "PUT"))
	assert.Equal(t, "read", f.get("/a").body)
	assert.Equal(t, http.StatusOK, f.sendRequest(http.MethodHead, "/a", nil).status)
	assert.Equal(t, "written", f.sendRequest(http.MethodPost, "/a", nil).body)
	rejection := f.sendRequest(http.MethodDelete, "/a", nil)
	assert.Equal(t, http.StatusMethodNotAllowed, rejection.status)
	assert.Equal(t, "GET, HEAD, POST, PUT", rejection.header.Get("Allow"))

	f.updateRoute(writerRoute, nil)
	assert.Equal(t, "GET, HEAD", f.sendRequest(http.MethodPost, "/a", nil).header.Get("Allow"))
}

func TestPublic_RoutesByStageAndWeight(t *testing.T) {
	f := newFixture(t)
	stableTarget, canaryTarget, zeroWeightTarget := newTarget("r1", startUpstream(t, newStaticHandler("stable"))), newTarget("r2", startUpstream(t, newStaticHandler("canary"))), newTarget("r3", startUpstream(t, newStaticHandler("unused")))
	stableTarget.Weight, canaryTarget.Weight, zeroWeightTarget.Weight = 80, 20, 0
	f.setRoute(stableTarget, func(object *routing.FunctionRoute) {
		object.Spec.Targets = append(object.Spec.Targets, zeroWeightTarget, canaryTarget)
		object.Spec.Stages = []routing.Stage{{Name: "next", Target: zeroWeightTarget}}
		object.Spec.Public.Matches = append(object.Spec.Public.Matches,
			routing.RouteMatch{Path: "/shop/next--orders", Stage: "next"}, routing.RouteMatch{Path: "/shop/gone--orders", Stage: "gone"})
	})
	counts := map[string]int{}
	for range 1000 {
		counts[f.get("/shop/orders").body]++
	}
	assert.Len(t, counts, 2)
	assert.InDelta(t, 200, counts["canary"], 80, "six standard deviations")
	assert.Equal(t, "unused", f.get("/shop/next--orders").body)
	assert.Equal(t, "NoStage", f.get("/shop/gone--orders").reason(), "a stage never falls back to another revision")
}

func TestCORS_AppliesOnlyIfConfigured(t *testing.T) {
	const origin = "https://shop.example.com"
	f := newFixture(t)
	sendPreflight := func(origin, method string) testResponse {
		return f.sendRequest(http.MethodOptions, "/shop/orders", nil,
			"Origin", origin, "Access-Control-Request-Method", method, "Access-Control-Request-Headers", "x-api-key")
	}
	f.routeToHandler(echoRequest, withKey("sesame"))
	assert.Equal(t, http.StatusUnauthorized, sendPreflight(origin, "POST").status)
	assert.Empty(t, f.get("/shop/orders", "Origin", origin, "X-Api-Key", "sesame").header.Get("Access-Control-Allow-Origin"))

	f.routeToHandler(func(w http.ResponseWriter, request *http.Request) {
		assert.NotEqual(t, http.MethodOptions, request.Method, "a preflight has no key, so it must not reach the handler")
		w.Header().Set("Access-Control-Allow-Origin", "*")
	}, withKey("sesame"), withMethods("GET", "POST"), func(object *routing.FunctionRoute) {
		object.Spec.Public.CORS = &routing.CORS{AllowOrigins: []string{origin}}
	})
	allowedResponse := sendPreflight(origin, "POST")
	require.Equal(t, http.StatusNoContent, allowedResponse.status)
	assert.Equal(t, origin, allowedResponse.header.Get("Access-Control-Allow-Origin"))
	assert.Equal(t, "x-api-key", allowedResponse.header.Get("Access-Control-Allow-Headers"))
	assert.Empty(t, sendPreflight("https://evil.test", "POST").header.Get("Access-Control-Allow-Origin"))
	assert.Empty(t, sendPreflight(origin, "DELETE").header.Get("Access-Control-Allow-Origin"))

	assert.Equal(t, []string{origin}, f.get("/shop/orders", "Origin", origin, "X-Api-Key", "sesame").header["Access-Control-Allow-Origin"])
	assert.Equal(t, []string{origin}, f.get("/shop/orders", "Origin", origin).header["Access-Control-Allow-Origin"], "a page may read its 401")
	assert.Empty(t, f.get("/shop/orders", "Origin", "https://evil.test", "X-Api-Key", "sesame").header["Access-Control-Allow-Origin"])
}

func TestLoopback_RejectsCrossOriginRequests(t *testing.T) {
	f := newFixture(t, withLoopback)
	f.routeToHandler(newStaticHandler("ok"))
	for host, status := range map[string]int{
		"localhost:8080": 200, "127.0.0.1": 200, "[::1]:8080": 200, "orders.LOCALHOST.": 200,
		"rebound.test:8080": 421, "localhost.rebound.test": 421, "127.0.0.1.rebound.test": 421, "0.0.0.0": 421,
	} {
		assert.Equal(t, status, f.get("/shop/orders", "Host", host).status, host)
	}
	assert.Equal(t, "CrossOrigin", f.sendRequest(http.MethodPost, "/shop/orders", nil, "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document").reason())
	assert.Equal(t, "CrossOrigin", f.get("/shop/orders", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "image").reason())
	assert.Equal(t, "CrossOrigin", f.get("/shop/orders", "Origin", "https://evil.test").reason())
	assert.Equal(t, "ok", f.get("/shop/orders", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document").body, "a link")
	assert.Equal(t, "ok", f.sendRequest(http.MethodPost, "/shop/orders", nil, "Sec-Fetch-Site", "same-origin").body)
}
