package gateway

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	operator "github.com/polyfn/polyfn/api/operator/v1alpha1"
	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/test/mirror"
)

func TestUpdateServerless_CABundleAppliesToIssuersAndTraces(t *testing.T) {
	t.Parallel()
	var discoveryRequested, tracesExported atomic.Bool
	url, certificate := mirror.ServeTLS(t, "127.0.0.1", http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/v1/traces" {
			tracesExported.Store(true)
		} else {
			discoveryRequested.Store(true)
		}
	}))
	f := newFixture(t)
	serverless := &operator.Serverless{Name: "corp", Status: operator.ServerlessStatus{TracingEndpoint: url}}
	f.updateServerless(nil, serverless)
	f.setRoute(newPodsTarget(parsePort(t, startUpstream(t, newStaticHandler("ok")))), func(object *routing.FunctionRoute) {
		object.Spec.Serverless = serverless.Name
		object.Spec.Public.Auth = routing.Auth{Type: routing.AuthJWT, JWT: &routing.JWT{Issuer: url, AllowLocalAddresses: true}}
	})
	assert.Contains(t, f.get("/shop/orders", "Authorization", "Bearer a.b.c").body, "spec.build.caBundleConfigMapName")
	assert.False(t, discoveryRequested.Load())

	serverless.Status.CABundle = certificate
	f.updateServerless(serverless, serverless)
	f.get("/shop/orders", "Authorization", "Bearer a.b.c")
	assert.True(t, discoveryRequested.Load())

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
	require.NoError(t, err)
	f.exporters.startSpan(serverless.Name, request, "orders").End(http.StatusOK)
	f.exporters.close()
	assert.True(t, tracesExported.Load())
}
