package conformance

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/test/harness"
)

// relayHandler sends a POST from inside the cluster without retries, on a keep-alive connection unless ?fresh is set.
const relayHandler = `
return new Promise((resolve, reject) => {
  const options = { method: 'POST', agent: event.query.fresh ? false : undefined };
  require('node:http').request(event.query.to, options, async (response) => {
    resolve({ statusCode: response.statusCode, body: Buffer.concat(await response.toArray()).toString() });
  }).on('error', (error) => resolve({ statusCode: 502, body: error.message })).end('relayed');
});`

// callerNamespaceHandler responds with the caller namespace that a gateway admitted, or "direct".
const callerNamespaceHandler = "return event.headers['x-polyfn-caller'] ?? 'direct'"

// deployRelay deploys relayHandler, and returns a function that builds the URL that relays a request to targetURL.
func deployRelay(s *harness.TestNamespace) func(targetURL string) string {
	address := s.Deploy(harness.NewNodeFunction("relay", relayHandler)).Status.URL
	return func(targetURL string) string { return address + "?to=" + url.QueryEscape(targetURL) }
}

func withAllowFrom(namespaces ...string) harness.Mutation {
	return func(s *v1alpha2.FunctionSpec) { s.AllowFrom = namespaces }
}

// startInClusterLoad sends requests to relayURL on keep-alive and new connections concurrently, until stopLoad is called.
func startInClusterLoad(s *harness.TestNamespace, relayURL string) (stopLoad func()) {
	stopKeepAliveLoad, stopNewConnectionLoad := s.StartLoad(relayURL), s.StartLoad(relayURL+"&fresh=1")
	return func() {
		stopKeepAliveLoad()
		stopNewConnectionLoad()
	}
}

func TestService_AcceptsEveryHostnameAndAdmitsByNamespace(t *testing.T) {
	t.Parallel()
	harness.RequireFeatures(t, driver.DirectService)
	s, billingNamespace, untrustedNamespace := harness.New(t), harness.New(t), harness.New(t)
	s.Create(harness.NewNodeFunction("orders", callerNamespaceHandler, withoutHTTP))
	buildOwnRelayURL, buildBillingRelayURL, buildUntrustedRelayURL := deployRelay(s), deployRelay(billingNamespace), deployRelay(untrustedNamespace)
	internalURL := s.WaitReady("orders").Status.InternalURL
	require.Equal(t, "http://orders."+s.Namespace+".svc.cluster.local", internalURL)
	var service corev1.Service
	require.NoError(t, s.Client.Get(t.Context(), s.Key("orders"), &service))
	serviceURLs := []string{"http://orders", "http://orders." + s.Namespace, "http://orders." + s.Namespace + ".svc:80", internalURL, internalURL + ".", "http://" + service.Spec.ClusterIP}

	for _, serviceURL := range serviceURLs {
		s.WaitForBody(buildOwnRelayURL(serviceURL)+"&fresh=1", "direct")
	}
	assert.Equal(t, "direct", s.GetBody(buildUntrustedRelayURL(internalURL)+"&fresh=1"))

	s.Edit("orders", withAllowFrom(billingNamespace.Namespace))
	for _, serviceURL := range serviceURLs {
		s.WaitForBody(buildOwnRelayURL(serviceURL)+"&fresh=1", s.Namespace)
	}
	s.WaitForBody(buildBillingRelayURL(internalURL)+"&fresh=1", billingNamespace.Namespace) // The Service briefly has both pod and gateway endpoints.
	waitForStatus(s, http.StatusForbidden, buildUntrustedRelayURL(internalURL)+"&fresh=1")
}

func TestServiceModeChange_FailsNoAdmittedRequest(t *testing.T) {
	t.Parallel()
	harness.RequireFeatures(t, driver.DirectService)
	s, billingNamespace := harness.New(t), harness.New(t)
	s.Create(harness.NewNodeFunction("orders", callerNamespaceHandler, withoutHTTP))
	buildBillingRelayURL, buildOwnRelayURL := deployRelay(billingNamespace), deployRelay(s)
	initialStatus := s.WaitReady("orders").Status
	waitForMode := func(responseBody string) {
		s.WaitReady("orders")
		s.WaitForBody(buildOwnRelayURL(initialStatus.InternalURL)+"&fresh=1", responseBody)
		time.Sleep(2 * time.Second) // Keep the Service in this mode under load.
	}
	waitForMode("direct")
	stopOwnNamespaceLoad, stopBillingLoad := startInClusterLoad(s, buildOwnRelayURL(initialStatus.InternalURL)), startInClusterLoad(s, buildBillingRelayURL(initialStatus.InternalURL))

	s.Edit("orders", withAllowFrom(billingNamespace.Namespace))
	waitForMode(s.Namespace)
	s.Edit("orders", withAllowFrom())
	waitForMode("direct")
	stopBillingLoad()

	s.Edit("orders", harness.WithBody("/* second */ "+callerNamespaceHandler), withTraffic(initialStatus.Revision, 50))
	waitForMode(s.Namespace)
	s.Edit("orders", withoutTraffic)
	waitForMode("direct")
	s.Edit("orders", harness.WithBody("return 'third'"))
	waitForMode("third")
	stopOwnNamespaceLoad()
}
