package conformance

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/test/crds"
	"github.com/polyfn/polyfn/test/harness"
)

// brokerHandler simulates Knative's channel-based broker: it delivers one event with up to two retries, and
// returns the delivery result.
const brokerHandler = `
const headers = { prefer: 'reply', 'content-type': 'application/json', 'ce-specversion': '1.0', 'ce-id': event.query.id, 'ce-source': 'shop', 'ce-type': 'order.created' };
for (let tries = 1; tries <= 3; tries++) {
  const response = await fetch(event.query.to, { method: 'POST', headers, body: '{"total":5}' });
  const body = await response.text();
  if (response.ok && response.headers.has('ce-id')) return 'replied with an event';
  if (response.ok && body === '') return 'delivered in try ' + tries;
  if (!response.ok && response.status < 500 && ![404, 408, 409, 429].includes(response.status)) break;
}
return 'dead letter';`

// orderHandler returns responses that would cause a redelivery or an event loop if they reached the broker.
const orderHandler = `
globalThis.seen ??= {};
if (event.method === 'GET') return seen;
seen[event.id] = (seen[event.id] ?? 0) + event.data.total / 5;
if (event.id === 'poison' || (event.id === 'flaky' && seen.flaky === 1)) throw new Error('try again');
return event.id === 'echo' ? { specversion: '1.0', id: 'echo', source: 'shop', type: event.type } : 'thank you';`

func TestEventing_DeliversBrokerEventsOnce(t *testing.T) {
	t.Parallel()
	harness.RequireFeatures(t, driver.Eventing, driver.Pods)
	s := harness.New(t)
	trigger := crds.Trigger.New(s.Namespace, "orders-trigger")
	if apimeta.IsNoMatchError(s.Client.Get(t.Context(), client.ObjectKeyFromObject(trigger), trigger)) {
		crds.Install(t, s.Config, crds.Trigger, crds.Broker)
	}
	s.Create(harness.NewNodeFunction("orders", orderHandler, withAllowFrom("billing"), func(s *v1alpha2.FunctionSpec) {
		s.Eventing = &v1alpha2.Eventing{Filters: map[string]string{"type": "order.created"}}
	}))
	brokerURL := s.Deploy(harness.NewNodeFunction("broker", brokerHandler)).Status.URL

	// The test also substitutes for Knative's controller by writing the Trigger's status.
	setReadyCondition := func(conditionFields string) {
		s.Kubectl("patch", "trigger", trigger.GetName(), "--subresource=status", "--type=merge", "--patch",
			`{"status": {"observedGeneration": 1, "conditions": [{"type": "Ready", `+conditionFields+`}]}}`)
	}
	s.WaitUntil(func(c *assert.CollectT) {
		assert.NoError(c, s.Client.Get(t.Context(), client.ObjectKeyFromObject(trigger), trigger))
	})
	setReadyCondition(`"status": "False", "reason": "BrokerDoesNotExist"`)
	s.WaitForFailure("orders", "orders-trigger", "BrokerDoesNotExist")
	setReadyCondition(`"status": "True"`)
	ordersURL := s.WaitReady("orders").Status.URL
	ref, _, err := unstructured.NestedStringMap(trigger.Object, "spec", "subscriber", "ref")
	require.NoError(t, err)

	deliveryURLPrefix := fmt.Sprintf("%s?to=http://%s.%s.svc.cluster.local&id=", brokerURL, ref["name"], ref["namespace"])
	s.WaitForBody(deliveryURLPrefix+"text", "delivered in try 1")
	assert.Equal(t, "delivered in try 1", s.GetBody(deliveryURLPrefix+"echo"))
	assert.Equal(t, "delivered in try 2", s.GetBody(deliveryURLPrefix+"flaky"))
	assert.Equal(t, "dead letter", s.GetBody(deliveryURLPrefix+"poison"))
	assert.JSONEq(t, `{"text": 1, "echo": 1, "flaky": 2, "poison": 3}`, s.Send(http.MethodGet, ordersURL, "").Body)

	s.Edit("orders", func(s *v1alpha2.FunctionSpec) { s.Eventing = nil })
	s.WaitReady("orders")
	assert.Empty(t, s.Kubectl("get", "triggers", "--output=name", "--ignore-not-found"))
}
