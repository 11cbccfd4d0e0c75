package gateway

import (
	"context"
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/core/controller/gatewaysync"
	"github.com/polyfn/polyfn/core/kube/scheme"
	"github.com/polyfn/polyfn/test/apiserver"
	"github.com/polyfn/polyfn/test/testutil"
)

func TestMain(m *testing.M) { apiserver.Main(m) }

func TestWatch_SyncsWithShippedRBACAndSurvivesDisconnect(t *testing.T) {
	t.Parallel()
	adminClient, namespace, ctx := apiserver.NewAdminClient(t), apiserver.CreateNamespace(t), t.Context()
	f := &fixture{t: t, publicAddress: allocateAddress(t), client: &http.Client{Timeout: testutil.Timeout}}
	object := newRoute(parsePort(t, f.publicAddress), newPodsTarget(parsePort(t, startUpstream(t, newStaticHandler("ok")))))
	object.Namespace = namespace
	require.NoError(t, adminClient.Create(ctx, object))
	pod := newOrdersPod(true)
	pod.Namespace, pod.Spec.Containers[0].Env = namespace, []corev1.EnvVar{{Name: "PASSWORD", Value: "sesame"}}
	status := pod.Status
	require.NoError(t, adminClient.Create(ctx, pod))
	pod.Status = status
	require.NoError(t, adminClient.Status().Update(ctx, pod))

	informers, err := cache.New(apiserver.GetControlPlane(t).ConfigFor("polyfn-gateway"), cache.Options{Scheme: scheme.New(), ByObject: CacheScopes(meta.SystemNamespace)})
	require.NoError(t, err)
	controlServer := gatewaysync.NewServer(gatewaysync.ServerOptions{ListGateways: gatewaysync.NewStaticLister("test"), Enqueue: func(types.NamespacedName) {}})
	internalListener := listen(t, "127.0.0.1:0")
	f.internalAddress = internalListener.Addr().String()
	f.Gateway = New(Options{Name: "test", Namespace: meta.SystemNamespace, Cache: informers, Controller: controlServer.DialLocal, Internal: internalListener})
	connectionCtx, cancelConnection := context.WithCancel(ctx)
	var goroutines sync.WaitGroup
	t.Cleanup(goroutines.Wait)
	goroutines.Go(func() { assert.NoError(t, informers.Start(connectionCtx)) })
	goroutines.Go(func() { assert.NoError(t, controlServer.Start(connectionCtx)) })
	goroutines.Go(func() { assert.NoError(t, f.Start(ctx)) })

	testutil.WaitUntilTrue(t, f.Ready)
	assert.Equal(t, "ok", f.get("/shop/orders").body, "a gateway that is ready knows every route")
	assert.Equal(t, "ok", f.getInternal("/", "Host", "orders").body)
	var cachedPod corev1.Pod
	require.NoError(t, informers.Get(ctx, client.ObjectKeyFromObject(pod), &cachedPod))
	assert.NotContains(t, cachedPod.String(), "sesame")

	object.Spec.Public.Matches[0].Path = "/shop/moved"
	require.NoError(t, adminClient.Update(ctx, object))
	testutil.WaitUntilTrue(t, func() bool {
		return controlServer.IsAcknowledged(client.ObjectKeyFromObject(object), object.Generation)
	})
	assert.Equal(t, http.StatusNotFound, f.get("/shop/orders").status)

	cancelConnection()
	assert.Equal(t, "ok", f.get("/shop/moved").body)
}
