package faults

import (
	"encoding/json"
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/controller/route"
	"github.com/polyfn/polyfn/test/harness"
)

// proxyHandlerCode sends the request that the event body describes, from inside its own namespace.
const proxyHandlerCode = `const response = await fetch(event.data.URL, { headers: event.data.Headers });
return { statusCode: response.status, body: await response.text() }`

func TestTenantIsolation_PreventsInvocationImageAccessAndStarvation(t *testing.T) {
	targetTenant, otherTenant := newTestNamespace(t), newTestNamespace(t)
	targetTenant.Create(newFunction("fn", "secret", harness.WithAPIKey, harness.WithScaleToZero(1)))
	otherTenant.Create(harness.NewNodeFunction("fn", proxyHandlerCode, harness.WithAPIKey))
	targetStatus := targetTenant.WaitReady("fn").Status
	otherTenant.WaitReady("fn")
	_, targetKey := targetTenant.GetEndpoint("fn")
	otherURL, otherKey := otherTenant.GetEndpoint("fn")

	var secret corev1.Secret
	require.NoError(t, otherTenant.Client.Get(t.Context(), otherTenant.Key("fn"), &secret))
	token, targetName := string(secret.Data[v1alpha2.SecretKeyInvokeToken]), targetTenant.Key("fn").String()
	type headers = map[string]string
	for _, request := range []struct {
		URL      string
		Headers  headers
		expected int
	}{
		{targetStatus.URL, headers{routing.HeaderAPIKey: targetKey}, http.StatusOK},
		{targetStatus.URL, headers{routing.HeaderAPIKey: otherKey}, http.StatusUnauthorized},
		{targetStatus.InternalURL, headers{}, http.StatusForbidden},
		{targetStatus.InternalURL, headers{routing.HeaderCaller: targetTenant.Namespace}, http.StatusForbidden},
		{targetStatus.InternalURL, headers{routing.HeaderFunction: targetName, routing.HeaderInvokeToken: token}, http.StatusForbidden},
		{route.InternalURL(), headers{routing.HeaderFunction: targetName}, http.StatusForbidden},
	} {
		body, err := json.Marshal(request)
		require.NoError(t, err)
		response := otherTenant.Send(http.MethodPost, otherURL, string(body), routing.HeaderAPIKey, otherKey, "Content-Type", "application/json")
		assert.Equal(t, request.expected, response.Status, "%s: %s", body, response.Body)
	}

	// The image is cached on the node, so any pod that references it could run it without credentials.
	otherTenant.Create(
		harness.NewNodeFunction("image", "", func(spec *v1alpha2.FunctionSpec) {
			spec.Runtime, spec.Source = "", v1alpha2.Source{Image: &v1alpha2.ImageSource{Name: targetStatus.ImageDigest}}
		}),
		harness.NewNodeFunction("base", "return 1", func(spec *v1alpha2.FunctionSpec) { spec.RuntimeImageOverride = targetStatus.ImageDigest }),
	)
	for _, name := range []string{"image", "base"} {
		assert.Empty(t, otherTenant.WaitForFailure(name).Status.ServingRevision)
		for _, pod := range otherTenant.ListReplicas(t, name) {
			assert.Equal(t, corev1.PodPending, pod.Status.Phase, name)
		}
	}

	slowURL := otherTenant.Deploy(harness.NewNodeFunction("slow", "await new Promise((done) => setTimeout(done, 8000))", harness.WithScaleToZero(1))).Status.URL
	targetTenant.WaitScaledToZero("fn")
	var requests sync.WaitGroup
	defer requests.Wait()
	for range 1000 {
		requests.Go(func() { _, _ = otherTenant.TrySend(t.Context(), http.MethodPost, slowURL, "load") })
	}
	for range 20 {
		assert.Equal(t, targetTenant.Namespace+" secret", targetTenant.GetBody(targetStatus.URL, routing.HeaderAPIKey, targetKey))
	}
}
