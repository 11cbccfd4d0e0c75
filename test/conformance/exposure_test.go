package conformance

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/test/harness"
)

// exposureFixture holds a test namespace whose Function "orders" has a stage and uses a dedicated Serverless.
type exposureFixture struct {
	*harness.TestNamespace
	serverless *v1alpha1.Serverless
	// transport resolves hosts under .test to the node's address.
	transport *http.Transport
}

func newExposureFixture(t *testing.T) exposureFixture {
	t.Parallel()
	harness.RequireDefaultDriver(t)
	nodeAddress, s := harness.RequireNodeAddress(t), harness.New(t)
	var sharedServerless v1alpha1.Serverless
	require.NoError(t, s.Client.Get(t.Context(), client.ObjectKey{Namespace: meta.SystemNamespace, Name: s.Serverless}, &sharedServerless))
	dedicatedServerless := &v1alpha1.Serverless{Namespace: meta.SystemNamespace, Name: s.Namespace, Spec: sharedServerless.Spec}
	s.Create(dedicatedServerless)
	t.Cleanup(func() { assert.NoError(t, s.Client.Delete(context.Background(), dedicatedServerless)) })
	s.Deploy(harness.NewNodeFunction("orders", requestEchoHandler, harness.WithStage("prod", v1alpha2.LatestRevision), harness.WithServerless(dedicatedServerless.Name)))

	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		if host, port, _ := net.SplitHostPort(address); strings.HasSuffix(host, ".test") {
			address = net.JoinHostPort(nodeAddress, port)
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}}
	return exposureFixture{TestNamespace: s, serverless: dedicatedServerless, transport: transport}
}

func (e exposureFixture) setExposure(exposure v1alpha1.Exposure) {
	require.NoError(e.T, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		require.NoError(e.T, e.Client.Get(e.T.Context(), client.ObjectKeyFromObject(e.serverless), e.serverless))
		e.serverless.Spec.Exposure = &exposure
		return e.Client.Update(e.T.Context(), e.serverless)
	}))
}

// waitForURL waits until status.url matches pattern and both status.url and the stage URL respond. "NS" in pattern
// is replaced with the namespace name.
func (e exposureFixture) waitForURL(pattern string) {
	e.T.Helper()
	e.WaitForFunction("orders", func(t *assert.CollectT, fn *v1alpha2.Function) {
		require.Regexp(t, "^"+strings.ReplaceAll(pattern, "NS", e.Namespace)+"$", fn.Status.URL)
		endpoint, _ := e.GetEndpoint("orders")
		require.Equal(t, fn.Status.URL, endpoint)
		for _, address := range []string{fn.Status.URL, fn.Status.Stages[0].URL} {
			request, err := http.NewRequestWithContext(e.T.Context(), http.MethodGet, address+"/7", nil)
			require.NoError(t, err)
			response, err := (&http.Client{Transport: e.transport, Timeout: harness.Timeout / 20}).Do(request)
			require.NoError(t, err)
			var receivedRequest observedRequest
			err = json.NewDecoder(response.Body).Decode(&receivedRequest)
			require.NoError(t, response.Body.Close())
			require.NoError(t, err, "%s: %s", address, response.Status)
			assert.Equal(t, address+"/7", fmt.Sprint(receivedRequest.Headers["x-forwarded-proto"], "://", receivedRequest.Headers["x-forwarded-host"], receivedRequest.Headers["x-forwarded-prefix"], receivedRequest.Path))
		}
	})
}

func (e exposureFixture) getListenerService() (service corev1.Service) {
	require.NoError(e.T, e.Client.Get(e.T.Context(), client.ObjectKeyFromObject(e.serverless), e.serverless))
	require.NoError(e.T, e.Client.Get(e.T.Context(), client.ObjectKey{Namespace: meta.SystemNamespace, Name: e.serverless.Status.Exposure.ServiceName}, &service))
	return service
}

func TestPublicURL_FollowsServiceType(t *testing.T) {
	e := newExposureFixture(t)
	e.setExposure(v1alpha1.Exposure{ServiceType: v1alpha1.ServiceNodePort})
	e.waitForURL(`http://[\d.]+:3\d{4}/NS/orders`)
	e.setExposure(v1alpha1.Exposure{ServiceType: v1alpha1.ServiceNodePort, Domain: e.Namespace + ".test"})
	e.waitForURL(`http://orders.NS.NS.test:3\d{4}`)
	e.setExposure(v1alpha1.Exposure{ServiceType: v1alpha1.ServiceHeadless})
	e.waitForURL(`http://polyfn-public-\d+.polyfn-system.svc.cluster.local:81\d\d/NS/orders`)

	// The test cluster has no load balancers. kube-proxy serves the address in the Service's status.
	e.setExposure(v1alpha1.Exposure{ServiceType: v1alpha1.ServiceLoadBalancer})
	e.WaitForFailure("orders", "no public address yet")
	service := e.getListenerService()
	service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: "10.96.255.254"}}
	require.NoError(t, e.Client.Status().Update(t.Context(), &service))
	e.waitForURL(`http://10.96.255.254/NS/orders`)

	e.setExposure(v1alpha1.Exposure{})
	e.waitForURL(`http://polyfn-public-\d+.polyfn-system.svc.cluster.local/NS/orders`)
	e.WaitUntil(func(t *assert.CollectT) {
		if e.Client.Get(e.T.Context(), client.ObjectKeyFromObject(&service), &service) == nil {
			assert.NotEqual(t, corev1.ServiceTypeLoadBalancer, service.Spec.Type, "the load balancer must be released")
		}
	})
}

func TestPublicURL_RoutesThroughTraefik(t *testing.T) {
	e := newExposureFixture(t)
	if e.Client.Get(t.Context(), client.ObjectKey{Name: "traefik"}, &networkingv1.IngressClass{}) != nil {
		t.Skip("this case needs testcluster up --with traefik")
	}
	domain := e.Namespace + ".test"
	certificate, key, err := cert.GenerateSelfSignedCertKey(domain, nil, []string{"*." + domain, "*." + e.Namespace + "." + domain})
	require.NoError(t, err)
	secret := &corev1.Secret{
		Namespace: meta.SystemNamespace, Name: e.Namespace,
		Type: corev1.SecretTypeTLS,
		Data: map[string][]byte{corev1.TLSCertKey: certificate, corev1.TLSPrivateKeyKey: key},
	}
	e.Create(secret)
	t.Cleanup(func() { assert.NoError(t, e.Client.Delete(context.Background(), secret)) })
	roots, err := cert.NewPoolFromBytes(certificate)
	require.NoError(t, err)
	e.transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	tlsIngress := &v1alpha1.Ingress{ClassName: "traefik", TLSSecretName: secret.Name, Annotations: map[string]string{
		"traefik.ingress.kubernetes.io/router.tls": "true",
	}}

	e.setExposure(v1alpha1.Exposure{Host: domain, Ingress: tlsIngress})
	e.waitForURL(`https://NS.test/NS/orders`)
	e.setExposure(v1alpha1.Exposure{Domain: domain, Ingress: tlsIngress})
	e.waitForURL(`https://orders.NS.NS.test`)
	e.Edit("orders", harness.WithPath("/shop/orders"))
	e.waitForURL(`https://NS.NS.test/shop/orders`)
	e.setExposure(v1alpha1.Exposure{Ingress: &v1alpha1.Ingress{ClassName: "traefik"}})
	e.waitForURL(`http://[\d.]+/NS/shop/orders`)

	httpRoute := &v1alpha1.HTTPRoute{ParentRef: v1alpha1.ParentRef{Namespace: "traefik", Name: "traefik"}}
	e.setExposure(v1alpha1.Exposure{Domain: domain, HTTPRoute: httpRoute})
	e.waitForURL(`http://NS.NS.test/shop/orders`)
	e.setExposure(v1alpha1.Exposure{Host: domain, HTTPRoute: httpRoute, ServiceType: v1alpha1.ServiceHeadless})
	e.waitForURL(`http://NS.test/NS/shop/orders`)
}
