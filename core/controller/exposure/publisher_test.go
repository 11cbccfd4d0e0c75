package exposure_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/controller/route"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/apply"
	"github.com/polyfn/polyfn/core/kube/identity"
	"github.com/polyfn/polyfn/core/kube/refcache"
	"github.com/polyfn/polyfn/core/model/publish"
	"github.com/polyfn/polyfn/test/apiserver"
	"github.com/polyfn/polyfn/test/testutil"
)

// fakeGateways acknowledges every route.
type fakeGateways struct{}

func (fakeGateways) IsAcknowledged(types.NamespacedName, int64) bool { return true }
func (fakeGateways) IsDrained(types.NamespacedName, string) bool     { return true }

// newRoutePublisher returns a new namespace, and a function that publishes the route of one Function in
// it on listenerPort.
func newRoutePublisher(t *testing.T, listenerPort int32) (namespace string, publishRoute func(*v1alpha2.HTTP)) {
	t.Helper()
	mgr, _ := apiserver.NewManager(t, apply.CacheOptions(&v1alpha1.Serverless{}, &routing.FunctionRoute{}))
	secrets := refcache.NewCache(mgr.GetAPIReader(), metadata.NewForConfigOrDie(mgr.GetConfig()))
	require.NoError(t, mgr.Add(secrets))
	enqueue := func(types.NamespacedName) {}
	publisher, err := route.NewPublisher(mgr, route.Options{
		Identity: identity.New(), Secrets: secrets.NewReader(enqueue), Gateways: fakeGateways{}, Enqueue: enqueue, ClusterDomain: "corp.example",
	})
	require.NoError(t, err)
	apiserver.StartManager(t, mgr)

	placement := driver.Placement{
		Function: types.NamespacedName{Namespace: apiserver.CreateNamespace(t), Name: "orders"},
		Owner: metav1.OwnerReference{
			APIVersion: v1alpha2.GroupVersion.String(), Kind: "Function", Name: "orders", UID: "uid-orders", Controller: new(true),
		},
		Scale: driver.Scale{Min: 1, Max: 1},
		Settings: driver.Settings{
			Name:     "default",
			Exposure: v1alpha1.Exposure{Host: "fn.example.com"},
			Address:  v1alpha1.ExposureStatus{URL: "https://fn.example.com", ListenerPort: listenerPort},
		},
	}
	traffic := []publish.Target{{
		Revision: "aaa", Percent: 100, Timeout: 30 * time.Second, MaxBodyBytes: 1 << 20,
		State: driver.RevisionState{Ready: true, Upstream: driver.Upstream{PodPort: 8080}},
	}}
	return placement.Function.Namespace, func(http *v1alpha2.HTTP) {
		t.Helper()
		testutil.WaitUntil(t, func(c *assert.CollectT) {
			_, err := publisher.Publish(t.Context(), placement, publish.Routing{Triggers: driver.Triggers{HTTP: http}, Traffic: traffic})
			assert.NoError(c, err)
		})
	}
}
