package conformance

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/test/crds"
	"github.com/polyfn/polyfn/test/harness"
)

// The cluster has no sidecar injector, so the status reports a missing sidecar. The shim's tests cover a real Dapr sidecar.
func TestDaprSubscriber_RequestsSidecarAndKeepsOneReplica(t *testing.T) {
	t.Parallel()
	harness.RequireFeatures(t, driver.Dapr)
	s := harness.New(t)
	absentSubscription := crds.DaprSubscription.New(s.Namespace, "absent")
	if apimeta.IsNoMatchError(s.Client.Get(t.Context(), client.ObjectKeyFromObject(absentSubscription), absentSubscription)) {
		crds.Install(t, s.Config, crds.DaprSubscription)
	}
	s.Create(harness.NewNodeFunction("orders", "return 'ok'", harness.WithScaleToZero(2), func(s *v1alpha2.FunctionSpec) {
		s.Dapr = &v1alpha2.Dapr{Enabled: true, Subscriptions: []v1alpha2.DaprSubscription{{PubsubName: "pubsub", Topic: "placed"}}}
	}))
	assert.Contains(t, strings.Join(s.WaitForFailure("orders", "got no sidecar").Status.Notes, "\n"), "raised to 1")
	pods := s.ListPods(t, client.MatchingLabels{"app": "orders"})
	require.Len(t, pods, 1)
	assert.Subset(t, pods[0].Annotations, map[string]string{
		"dapr.io/enabled": "true", "dapr.io/app-id": "orders", "dapr.io/app-port": "8080", "dapr.io/metrics-port": "9095",
	})
	getSubscriptions := func() string {
		return s.Kubectl("get", "subscriptions.dapr.io", "--output=jsonpath={.items[*]['spec.topic','scopes']}")
	}
	s.WaitUntil(func(t *assert.CollectT) { assert.Equal(t, `placed ["orders"]`, getSubscriptions()) })

	s.Edit("orders", func(s *v1alpha2.FunctionSpec) { s.Dapr.Subscriptions = nil })
	s.WaitUntil(func(t *assert.CollectT) { assert.Empty(t, getSubscriptions()) })
}
