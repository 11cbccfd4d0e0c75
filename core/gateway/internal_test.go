package gateway

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/core/protocol/control"
	"github.com/polyfn/polyfn/test/testutil"
)

func withToken(token string) func(*routing.FunctionRoute) {
	return func(object *routing.FunctionRoute) {
		object.Spec.Internal.TokenHash = routing.HashCredential(testKey, object.Namespace, object.Name, token)
	}
}

func withShortCallerTimeout(_ *Options, limits *limits) {
	limits.unknownCallerTimeout = time.Millisecond
}

func TestInternal_AcceptsAllServiceNamesWithoutKey(t *testing.T) {
	f := newFixture(t)
	f.routeToHandler(echoRequest, withKey("sesame"), withMethods("POST"), func(object *routing.FunctionRoute) {
		object.Spec.Internal.ClusterIPs = []string{"10.96.0.7", "fd00::7"}
	})
	f.updatePod(nil, newLocalPod("shop", "caller"))
	for _, host := range []string{"orders", "orders:80", "orders.shop", "orders.shop.svc", "Orders.shop.svc.cluster.local.", "orders.shop.svc.corp.example", "10.96.0.7", "[fd00::7]:80"} {
		actual := f.getInternal("//a/../b", "Host", host).decodeEcho(t)
		assert.Equal(t, "//a/../b", actual.URI, "as on a Service that selects the pods")
		assert.Equal(t, "shop", actual.Header.Get(routing.HeaderCaller))
	}
	f.getInternal("/", routing.HeaderFunction, "shop/orders").decodeEcho(t)
	for _, host := range []string{"other", "orders.other", "orders.shop.example.com", "10.96.0.8"} {
		assert.Equal(t, "NoRoute", f.getInternal("/", "Host", host).reason(), host)
	}
}

func TestInternal_EnforcesAllowFrom(t *testing.T) {
	hostNetworkPod, completedPod := newLocalPod("shop", "agent"), newLocalPod("shop", "job")
	hostNetworkPod.Spec.HostNetwork, completedPod.Status.Phase = true, corev1.PodSucceeded
	for name, c := range map[string]struct {
		caller *corev1.Pod
		host   string
		status int
	}{
		"listed":                {newLocalPod("billing", "caller"), "orders.shop", 200},
		"not listed":            {newLocalPod("intruder", "caller"), "orders.shop", 403},
		"short name of another": {newLocalPod("billing", "caller"), "orders", 404},
		"a node's own address":  {hostNetworkPod, "orders.shop", 403},
		"completed pod":         {completedPod, "orders.shop", 403},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, withShortCallerTimeout)
			f.routeToHandler(echoRequest, func(object *routing.FunctionRoute) { object.Spec.Internal.AllowFrom = []string{"billing"} })
			f.updatePod(nil, c.caller)
			assert.Equal(t, c.status, f.getInternal("/", "Host", c.host, "X-Forwarded-For", "10.0.0.1", routing.HeaderCaller, "shop").status)
		})
	}
}

func TestInternal_AddressResolvesToNewestPod(t *testing.T) {
	f := newFixture(t, withShortCallerTimeout)
	f.routeToHandler(echoRequest)
	previousPod, newestPod := newLocalPod("shop", "former"), newLocalPod("intruder", "successor")
	previousPod.DeletionTimestamp = new(metav1.Now())
	f.updatePod(nil, previousPod)
	assert.Equal(t, http.StatusOK, f.getInternal("/", "Host", "orders.shop").status, "a pod may call while it shuts down")
	f.updatePod(nil, newestPod)
	assert.Equal(t, http.StatusForbidden, f.getInternal("/", "Host", "orders.shop").status)
	f.updatePod(previousPod, nil)
	assert.Contains(t, f.getInternal("/", "Host", "orders.shop").body, "intruder")
}

func TestInternal_WaitsForUnreportedAddress(t *testing.T) {
	f := newFixture(t)
	f.routeToHandler(echoRequest)
	pendingResponse := sendAsync(func() testResponse { return f.getInternal("/", "Host", "orders") })
	testutil.WaitUntilTrue(t, func() bool { return f.listeners.openRequests.Load() == 1 })
	f.updatePod(nil, newLocalPod("shop", "new-pod"))
	(<-pendingResponse).decodeEcho(t)
}

func TestInternal_DirectServiceClosesConnection(t *testing.T) {
	f := newFixture(t)
	f.routeToHandler(newStaticHandler("ok"), func(object *routing.FunctionRoute) { object.Spec.Internal.Direct = true })
	f.updatePod(nil, newLocalPod("shop", "caller"))
	conn := dialRaw(t, f.internalAddress).send("GET / HTTP/1.1\nHost: orders\n\n")
	assert.Equal(t, "ok", conn.readResponse().body)
	conn.requireClosed()
}

func TestInvokeToken_AuthorizesOneFunction(t *testing.T) {
	for name, mode := range map[string]func(*Options, *limits){"cluster": withShortCallerTimeout, "dev": withLoopback} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, mode)
			f.routeToHandler(echoRequest, withKey("sesame"), withToken("token"))
			f.routeToHandler(echoRequest, withRules("other"), withToken("another"))
			f.routeToHandler(echoRequest, withRules("tokenless"))
			actual := f.getInternal("/a", routing.HeaderFunction, "shop/orders", routing.HeaderInvokeToken, "token").decodeEcho(t)
			assert.Equal(t, "/a", actual.URI)
			assert.NotContains(t, actual.Header, routing.HeaderInvokeToken)
			for _, function := range []string{"shop/other", "shop/tokenless", "shop/missing", "orders"} {
				assert.Equal(t, http.StatusForbidden, f.getInternal("/", routing.HeaderFunction, function, routing.HeaderInvokeToken, "token").status)
			}
		})
	}
}

func TestTunnel_RequiresInvokeToken(t *testing.T) {
	f := newFixture(t)
	f.routeToHandler(newStaticHandler("ok"), withToken("token"))
	f.updatePod(nil, newLocalPod("shop", "relay"))
	conn := dialRaw(t, f.internalAddress).send("GET / HTTP/1.1\nHost: x\nConnection: Upgrade\nUpgrade: polyfn-tunnel\n\n")
	require.Equal(t, http.StatusSwitchingProtocols, conn.readResponse().status)
	assert.Equal(t, http.StatusForbidden, conn.send("GET / HTTP/1.1\nHost: orders.shop\n\n").readResponse().status)
	assert.Equal(t, "ok", conn.send("GET / HTTP/1.1\nHost: x\nX-Polyfn-Function: shop/orders\nX-Polyfn-Invoke-Token: token\n\n").readResponse().body)
}

func TestReadyNotification_RequiresMatchingSourceAddress(t *testing.T) {
	f, notifications := newFixture(t), make(chan control.ReadyNotification, 2)
	f.controlServer.OnPodReady(func(notification control.ReadyNotification) { notifications <- notification })
	notifyReady := func(ip string) int {
		return dialRaw(t, f.internalAddress).send("POST /.polyfn/loaded?namespace=shop&pod=p&uid=u&ip=" + ip +
			" HTTP/1.1\nHost: polyfn-gateway.polyfn-system.svc:8000\nAuthorization: Bearer proof\n\n").readResponse().status
	}
	assert.Equal(t, http.StatusForbidden, notifyReady("10.0.0.9"))
	require.Equal(t, http.StatusNoContent, notifyReady("127.0.0.1"))
	assert.Equal(t, control.ReadyNotification{Namespace: "shop", Pod: "p", UID: "u", IP: "127.0.0.1", Token: "proof"}, <-notifications)
}
