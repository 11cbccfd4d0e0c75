package exposure_test

import (
	"context"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/controller/exposure"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/apply"
	"github.com/polyfn/polyfn/test/apiserver"
	"github.com/polyfn/polyfn/test/testutil"
)

func TestMain(m *testing.M) { apiserver.Main(m) }

// fixture runs a minimal Serverless controller that calls an Exposer, in the system namespace.
type fixture struct {
	t           *testing.T
	adminClient client.Client
}

func newFixture(t *testing.T) fixture {
	t.Helper()
	f := fixture{t: t, adminClient: apiserver.NewAdminClient(t, gatewayv1.Install)}
	t.Cleanup(func() {
		for _, kind := range []client.Object{&v1alpha1.Serverless{}, &corev1.Service{}, &networkingv1.Ingress{}} {
			assert.NoError(t, f.adminClient.DeleteAllOf(context.Background(), kind, client.InNamespace(meta.SystemNamespace)))
		}
	})
	f.createObject(&corev1.Service{ObjectMeta: newObjectMeta("polyfn-gateway"), Spec: corev1.ServiceSpec{
		Selector: map[string]string{"app": "gateway"}, Ports: []corev1.ServicePort{{Port: 8000}},
	}})

	mgr, _ := apiserver.NewManager(t, apply.CacheOptions(&v1alpha1.Serverless{}, &routing.FunctionRoute{}))
	exposer, err := exposure.NewExposer(mgr, "corp.example")
	require.NoError(t, err)
	b := builder.ControllerManagedBy(mgr).For(&v1alpha1.Serverless{}, builder.WithPredicates(predicate.ResourceVersionChangedPredicate{}))
	require.NoError(t, exposer.Watch(b).Complete(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		var serverless v1alpha1.Serverless
		if mgr.GetClient().Get(ctx, request.NamespacedName, &serverless) != nil {
			return reconcile.Result{}, exposer.Prune(ctx)
		}
		status, recheckAfter, err := exposer.Expose(ctx, &serverless)
		serverless.Status = v1alpha1.ServerlessStatus{ObservedGeneration: serverless.Generation, Exposure: status}
		if classifiedErr, classified := driver.AsClassified(err); classified {
			serverless.Status.Driver = classifiedErr.Error()
		} else if err != nil {
			return reconcile.Result{}, err
		}
		if err := f.adminClient.Status().Update(ctx, &serverless); err != nil {
			return reconcile.Result{}, err
		}
		return reconcile.Result{RequeueAfter: recheckAfter / 100}, exposer.Prune(ctx)
	})))
	apiserver.StartManager(t, mgr)
	return f
}

func newObjectMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: meta.SystemNamespace, Name: name}
}

// getObject reads the object name into obj, and leaves obj empty if it does not exist.
func getObject[T client.Object](f fixture, name string, obj T) T {
	assert.NoError(f.t, client.IgnoreNotFound(f.adminClient.Get(f.t.Context(), client.ObjectKey{Namespace: meta.SystemNamespace, Name: name}, obj)))
	return obj
}

func (f fixture) createObject(obj client.Object) {
	f.t.Helper()
	require.NoError(f.t, f.adminClient.Create(f.t.Context(), obj))
}

func (f fixture) deleteObject(obj client.Object) {
	f.t.Helper()
	require.NoError(f.t, f.adminClient.Delete(f.t.Context(), obj))
}

func (f fixture) setExposure(name string, exposure v1alpha1.Exposure) {
	f.t.Helper()
	testutil.WaitUntil(f.t, func(c *assert.CollectT) {
		serverless := getObject(f, name, &v1alpha1.Serverless{ObjectMeta: newObjectMeta(name)})
		serverless.Spec.Exposure = &exposure
		if serverless.UID == "" {
			require.NoError(c, f.adminClient.Create(f.t.Context(), serverless))
		} else {
			require.NoError(c, f.adminClient.Update(f.t.Context(), serverless))
		}
	})
}

// waitForURL waits for expectedURL, with NODEPORT replaced by the Service's node port, and for an error that contains
// expectedError. An empty expectedError requires success.
func (f fixture) waitForURL(name, expectedURL, expectedError string) (service *corev1.Service) {
	f.t.Helper()
	testutil.WaitUntil(f.t, func(c *assert.CollectT) {
		serverless := getObject(f, name, &v1alpha1.Serverless{})
		require.Equal(c, serverless.Generation, serverless.Status.ObservedGeneration)
		require.NotEmpty(c, serverless.Status.Exposure.ServiceName)
		service = getObject(f, serverless.Status.Exposure.ServiceName, &corev1.Service{})
		require.NotEmpty(c, service.Spec.Ports)
		assert.Equal(c, strings.ReplaceAll(expectedURL, "NODEPORT", strconv.Itoa(int(service.Spec.Ports[0].NodePort))), serverless.Status.Exposure.URL)
		assert.Equal(c, expectedError == "", serverless.Status.Driver == "", serverless.Status.Driver)
		assert.Contains(c, serverless.Status.Driver, expectedError)
	})
	return service
}

func (f fixture) updateStatus(obj client.Object) {
	f.t.Helper()
	require.NoError(f.t, f.adminClient.Status().Update(f.t.Context(), obj))
}

func TestExpose_ReturnsURLForEachServiceType(t *testing.T) {
	f := newFixture(t)
	f.setExposure("default", v1alpha1.Exposure{})
	service := f.waitForURL("default", "http://polyfn-public-0.polyfn-system.svc.corp.example", "")
	assert.Equal(t, map[string]string{"app": "gateway"}, service.Spec.Selector)

	f.setExposure("default", v1alpha1.Exposure{ServiceType: "Headless"})
	service = f.waitForURL("default", "http://polyfn-public-0.polyfn-system.svc.corp.example:8100", "")
	assert.Equal(t, "None", service.Spec.ClusterIP)

	f.setExposure("default", v1alpha1.Exposure{ServiceType: "NodePort"})
	f.waitForURL("default", "", "no node is ready")
	f.createObject(&corev1.Node{Name: "node", Status: corev1.NodeStatus{
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "10.0.0.1"}, {Type: corev1.NodeExternalIP, Address: "2001:db8::1"}},
	}})
	f.waitForURL("default", "http://[2001:db8::1]:NODEPORT", "")
	f.setExposure("default", v1alpha1.Exposure{ServiceType: "NodePort", Domain: "fn.test"})
	f.waitForURL("default", "http://fn.test:NODEPORT", "")

	f.setExposure("default", v1alpha1.Exposure{ServiceType: "LoadBalancer"})
	service = f.waitForURL("default", "", "has no load balancer yet")
	service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: "192.0.2.7"}}
	f.updateStatus(service)
	f.waitForURL("default", "http://192.0.2.7", "")
	f.setExposure("default", v1alpha1.Exposure{ServiceType: "LoadBalancer", Domain: "fn.test"})
	assert.Equal(t, service.UID, f.waitForURL("default", "http://fn.test", "").UID, "DNS points at this load balancer")

	f.setExposure("default", v1alpha1.Exposure{Host: "fn.test"})
	assert.Equal(t, corev1.ServiceTypeClusterIP, f.waitForURL("default", "http://fn.test", "").Spec.Type)
}

func TestExpose_EqualExposuresShareListener(t *testing.T) {
	f := newFixture(t)
	f.setExposure("one", v1alpha1.Exposure{Host: "a.test"})
	f.setExposure("two", v1alpha1.Exposure{Host: "a.test", ServiceType: "ClusterIP"})
	sharedService := f.waitForURL("one", "http://a.test", "")
	assert.Equal(t, sharedService.UID, f.waitForURL("two", "http://a.test", "").UID)

	f.setExposure("two", v1alpha1.Exposure{Host: "b.test"})
	dedicatedService := f.waitForURL("two", "http://b.test", "")
	assert.NotEqual(t, sharedService.Spec.Ports[0].TargetPort, dedicatedService.Spec.Ports[0].TargetPort)
	assert.Equal(t, sharedService.ResourceVersion, f.waitForURL("one", "http://a.test", "").ResourceVersion)

	f.deleteObject(&v1alpha1.Serverless{ObjectMeta: newObjectMeta("two")})
	testutil.WaitUntil(t, func(c *assert.CollectT) { assert.Empty(c, getObject(f, dedicatedService.Name, &corev1.Service{}).UID) })
}

func TestExpose_IngressTracksNamespacesWithRoutes(t *testing.T) {
	f := newFixture(t)
	settings := &v1alpha1.Ingress{ClassName: "edge", TLSSecretName: "tls", Annotations: map[string]string{"example.com/a": "b", "nginx.ingress.kubernetes.io/proxy-body-size": "5m"}}
	f.setExposure("default", v1alpha1.Exposure{Domain: "fn.test", Ingress: settings})
	service := f.waitForURL("default", "https://fn.test", "")
	getIngress := func() *networkingv1.Ingress { return getObject(f, service.Name, &networkingv1.Ingress{}) }
	assert.Equal(t, "edge", *getIngress().Spec.IngressClassName)
	assert.Subset(t, getIngress().Annotations, map[string]string{
		"example.com/a": "b",
		"nginx.ingress.kubernetes.io/proxy-body-size":    "5m",
		"nginx.ingress.kubernetes.io/proxy-read-timeout": "172800",
		"haproxy.router.openshift.io/timeout":            "172800s",
	})

	namespace, publishRoute := newRoutePublisher(t, service.Spec.Ports[0].TargetPort.IntVal)
	publishRoute(&v1alpha2.HTTP{Auth: &v1alpha2.Auth{Type: v1alpha2.AuthAPIKey}})
	hosts := []string{namespace + ".fn.test", "*." + namespace + ".fn.test"}
	testutil.WaitUntil(t, func(c *assert.CollectT) { assert.Equal(c, hosts, getIngress().Spec.TLS[0].Hosts) })
	publishRoute(nil)
	testutil.WaitUntil(t, func(c *assert.CollectT) { assert.NotEqual(c, hosts, getIngress().Spec.TLS[0].Hosts) })

	f.setExposure("default", v1alpha1.Exposure{Ingress: &v1alpha1.Ingress{}})
	f.waitForURL("default", "", "has no address yet")
	provisionedIngress := getIngress()
	provisionedIngress.Status.LoadBalancer.Ingress = []networkingv1.IngressLoadBalancerIngress{{Hostname: "lb.test"}}
	f.updateStatus(provisionedIngress)
	f.waitForURL("default", "http://lb.test", "")

	f.setExposure("default", v1alpha1.Exposure{Ingress: &v1alpha1.Ingress{ClassName: "Not a name"}})
	f.waitForURL("default", "", "spec.ingressClassName")

	f.setExposure("default", v1alpha1.Exposure{Host: "fn.test"})
	f.waitForURL("default", "http://fn.test", "")
	assert.Empty(t, getIngress().UID)
}

func TestExpose_GatewayAPIInstalledAfterStartup(t *testing.T) {
	f := newFixture(t)
	f.setExposure("default", v1alpha1.Exposure{Domain: "fn.test", HTTPRoute: &v1alpha1.HTTPRoute{ParentRef: v1alpha1.ParentRef{Name: "edge"}}})
	f.waitForURL("default", "", "needs the Gateway API's CRDs")

	moduleDirectory, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/gateway-api").Output()
	require.NoError(t, err)
	crdPathPrefix := filepath.Join(strings.TrimSpace(string(moduleDirectory)), "config", "crd", "standard", "gateway.networking.k8s.io_")
	_, err = envtest.InstallCRDs(apiserver.GetControlPlane(t).Admin, envtest.CRDInstallOptions{Paths: []string{crdPathPrefix + "gateways.yaml", crdPathPrefix + "gatewayclasses.yaml", crdPathPrefix + "httproutes.yaml"}})
	require.NoError(t, err)
	f.waitForURL("default", "", "the Gateway polyfn-system/edge does not exist")

	tls := &gatewayv1.ListenerTLSConfig{CertificateRefs: []gatewayv1.SecretObjectReference{{Name: "tls"}}}
	f.createObject(&gatewayv1.Gateway{ObjectMeta: newObjectMeta("edge"), Spec: gatewayv1.GatewaySpec{GatewayClassName: "edge", Listeners: []gatewayv1.Listener{
		{Name: "plain", Protocol: gatewayv1.HTTPProtocolType, Port: 80},
		{Name: "other", Protocol: gatewayv1.HTTPSProtocolType, Port: 443, TLS: tls, Hostname: new(gatewayv1.Hostname("*.other.test"))},
		{Name: "matching", Protocol: gatewayv1.HTTPSProtocolType, Port: 8443, TLS: tls, Hostname: new(gatewayv1.Hostname("*.fn.test"))},
	}}})
	service := f.waitForURL("default", "https://fn.test:8443", "")

	waitForTimeouts := func(expected *gatewayv1.HTTPRouteTimeouts) {
		t.Helper()
		testutil.WaitUntil(t, func(c *assert.CollectT) {
			assert.Equal(c, expected, getObject(f, service.Name, &gatewayv1.HTTPRoute{}).Spec.Rules[0].Timeouts)
		})
	}
	disabledTimeout := &gatewayv1.HTTPRouteTimeouts{Request: new(gatewayv1.Duration("0s"))}
	waitForTimeouts(disabledTimeout)
	class := &gatewayv1.GatewayClass{Name: "edge", Spec: gatewayv1.GatewayClassSpec{ControllerName: "networking.gke.io/gateway"}}
	f.createObject(class)
	waitForTimeouts(nil)
	class.Status.SupportedFeatures = []gatewayv1.SupportedFeature{{Name: "HTTPRoute"}, {Name: "HTTPRouteRequestTimeout"}}
	f.updateStatus(class)
	waitForTimeouts(disabledTimeout)
	class.Status.SupportedFeatures = []gatewayv1.SupportedFeature{{Name: "HTTPRoute"}}
	f.updateStatus(class)
	waitForTimeouts(nil)

	httpRoute := getObject(f, service.Name, &gatewayv1.HTTPRoute{})
	assert.Equal(t, []gatewayv1.Hostname{"*.fn.test"}, httpRoute.Spec.Hostnames)
	httpRoute.Status.Parents = []gatewayv1.RouteParentStatus{{
		ParentRef: httpRoute.Spec.ParentRefs[0], ControllerName: "example.com/edge",
		Conditions: []metav1.Condition{{
			Type: "Accepted", Status: metav1.ConditionFalse, Reason: "NotAllowedByListeners",
			ObservedGeneration: httpRoute.Generation, LastTransitionTime: metav1.Now(),
		}},
	}}
	f.updateStatus(httpRoute)
	f.waitForURL("default", "", "NotAllowedByListeners")

	f.setExposure("default", v1alpha1.Exposure{Host: "fn.test", HTTPRoute: &v1alpha1.HTTPRoute{ParentRef: v1alpha1.ParentRef{Name: "edge", SectionName: "plain"}}})
	f.waitForURL("default", "http://fn.test", "")
	f.setExposure("default", v1alpha1.Exposure{Host: "b.test"})
	f.waitForURL("default", "http://b.test", "")
	assert.Empty(t, getObject(f, service.Name, &gatewayv1.HTTPRoute{}).UID)
}

func TestExpose_ReportsHostConflict(t *testing.T) {
	f := newFixture(t)
	f.setExposure("one", v1alpha1.Exposure{Host: "a.test", Ingress: &v1alpha1.Ingress{ClassName: "outer"}})
	f.waitForURL("one", "http://a.test", "")
	f.setExposure("two", v1alpha1.Exposure{Host: "a.test", Ingress: &v1alpha1.Ingress{ClassName: "outer", TLSSecretName: "tls"}})
	f.waitForURL("two", "https://a.test", `the same hosts as that of the Serverless "one"`)
	f.setExposure("two", v1alpha1.Exposure{Host: "a.test", Ingress: &v1alpha1.Ingress{ClassName: "inner"}})
	f.waitForURL("two", "http://a.test", "")
}
