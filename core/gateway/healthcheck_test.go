package gateway

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	operator "github.com/polyfn/polyfn/api/operator/v1alpha1"
	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
)

func TestHealthCheck_SucceedsBeforeFirstRoute(t *testing.T) {
	f := newFixture(t)
	f.updateServerless(nil, &operator.Serverless{Name: "default", Status: operator.ServerlessStatus{
		Exposure: operator.ExposureStatus{ListenerPort: f.publicPort},
	}})
	for _, request := range []string{
		"GET / HTTP/1.1\nHost: 10.4.0.7\nUser-Agent: GoogleHC/1.0\n",
		"GET / HTTP/1.1\nHost: 10.4.0.7:8100\nUser-Agent: ELB-HealthChecker/2.0\n",
		"GET / HTTP/1.1\nHost: [fd00::7]:8100\nUser-Agent: ELB-HealthChecker/2.0\n",
		"GET / HTTP/1.1\nHost: localhost\nUser-Agent: Microsoft-Azure-Application-LB/AGC\n",
		"GET / HTTP/1.1\nHost: 127.0.0.1\n",
		"GET / HTTP/1.1\nHost: fn.example.com\n",
		"GET / HTTP/1.0\n",
	} {
		assert.Equal(t, http.StatusOK, dialRaw(t, f.publicAddress).send(request+"\n").readResponse().status, request)
	}
	assert.Equal(t, http.StatusOK, f.sendRequest(http.MethodHead, "/", nil).status)
}

func TestHealthCheck_DoesNotAffectOtherRequests(t *testing.T) {
	f := newFixture(t)
	f.routeToHandler(newStaticHandler("function"), withRules("site", routing.RouteMatch{Host: "site.shop.fn.test", Path: "/"}))
	assert.Equal(t, "function", dialRaw(t, f.publicAddress).send("GET / HTTP/1.1\nHost: site.shop.fn.test\n\n").readResponse().body)
	assert.Equal(t, "NoRoute", f.get("/", "Host", "typo.shop.fn.test").reason())
	assert.Equal(t, "NoRoute", f.get("/shop").reason())
	assert.Equal(t, "NoRoute", f.sendRequest(http.MethodPost, "/", nil).reason())
	assert.Equal(t, "NoRoute", newFixture(t, withLoopback).get("/").reason())
}

func TestHealthCheck_FailsWhileDraining(t *testing.T) {
	f := newFixture(t)
	f.routeToHandler(newStaticHandler("function"))
	f.listeners.draining.Store(true)
	response := f.get("/")
	assert.Equal(t, http.StatusServiceUnavailable, response.status)
	assert.Equal(t, "Draining", response.reason())
	assert.Equal(t, "function", f.get("/shop/orders").body)
}
