package trigger_test

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/controller/trigger"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/apply"
	"github.com/polyfn/polyfn/core/model/eventsource"
	"github.com/polyfn/polyfn/test/apiserver"
	"github.com/polyfn/polyfn/test/crds"
	"github.com/polyfn/polyfn/test/testutil"
)

var installCRDsOnce sync.Once

// subscriberFixture simulates a serving Function on a cluster that serves installedKinds.
type subscriberFixture struct {
	fixture
	eventsource.Subscriptions

	installedKinds []crds.Kind
	subscriber     *trigger.Subscriber
}

func newSubscriberFixture(t *testing.T, installedKinds ...crds.Kind) *subscriberFixture {
	s := &subscriberFixture{fixture: newFixture(t, "orders"), installedKinds: installedKinds}
	installCRDsOnce.Do(func() {
		crds.Install(t, apiserver.GetControlPlane(t).Admin, crds.Trigger, crds.Broker, crds.KymaSubscription, crds.DaprSubscription)
	})
	s.Subscriptions = eventsource.Subscriptions{Built: true, Serving: true, Installed: func(kind client.Object) (bool, error) {
		return slices.Contains(s.installedKinds, crds.Kind(kind.GetObjectKind().GroupVersionKind())), nil
	}}
	config, writes := apiserver.CountWrites(apiserver.GetControlPlane(t).ConfigFor("polyfn-controller"))
	c, err := cluster.New(config, func(o *cluster.Options) { o.Cache, o.NewCache = apply.CacheOptions(), apply.NewCache })
	require.NoError(t, err)
	go func() { assert.NoError(t, c.Start(t.Context())) }()
	require.True(t, c.GetCache().WaitForCacheSync(t.Context()))
	s.writes = writes
	s.subscriber, err = trigger.NewSubscriber(c, "corp.example")
	require.NoError(t, err)
	return s
}

// subscribeUntil calls Subscribe until check passes. outcome is the error as "Reason: message", or "" on success.
func (s *subscriberFixture) subscribeUntil(check func(c *assert.CollectT, outcome string)) {
	s.t.Helper()
	testutil.WaitUntil(s.t, func(c *assert.CollectT) {
		outcome := ""
		if err := s.subscriber.Subscribe(s.t.Context(), s.placement, s.Subscriptions); err != nil {
			outcome = driver.NewErrorCondition("", err).Reason + ": " + err.Error()
		}
		check(c, outcome)
	})
}

func (s *subscriberFixture) waitForOutcome(pattern string) {
	s.t.Helper()
	s.subscribeUntil(func(c *assert.CollectT, outcome string) { assert.Regexp(c, pattern, outcome) })
}

func (s *subscriberFixture) listObjects(kind crds.Kind) []unstructured.Unstructured {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(kind.New("", "").GroupVersionKind())
	assert.NoError(s.t, s.adminClient.List(s.t.Context(), &list, client.InNamespace(s.placement.Function.Namespace)))
	return list.Items
}

// getSpecJSON returns the spec of the only object of kind, with the namespace replaced by NS.
func (s *subscriberFixture) getSpecJSON(kind crds.Kind) string {
	objects := s.listObjects(kind)
	if len(objects) != 1 {
		return ""
	}
	text, _ := json.Marshal(objects[0].Object["spec"])
	return strings.ReplaceAll(string(text), s.placement.Function.Namespace, "NS")
}

func (s *subscriberFixture) setStatus(kind crds.Kind, status string) {
	patch := client.RawPatch(types.MergePatchType, []byte(`{"status":`+status+`}`))
	require.NoError(s.t, s.adminClient.Status().Patch(s.t.Context(), &s.listObjects(kind)[0], patch))
}

func (s *subscriberFixture) createObject(kind crds.Kind, name string, spec map[string]any) {
	obj := kind.New(s.placement.Function.Namespace, name)
	obj.Object["spec"] = spec
	require.NoError(s.t, s.adminClient.Create(s.t.Context(), obj))
}

func TestSubscribe_ReportsTriggerReadinessAndIsIdempotent(t *testing.T) {
	s := newSubscriberFixture(t, crds.Trigger, crds.KymaSubscription)
	s.Eventing = &v1alpha2.Eventing{Broker: "default", Filters: map[string]string{"type": "order.created"}}
	s.waitForOutcome("^Subscribing: the Trigger orders-trigger is not ready yet")
	assert.JSONEq(t, `{"broker": "default", "filter": {"attributes": {"type": "order.created"}},
		"subscriber": {"ref": {"apiVersion": "v1", "kind": "Service", "namespace": "NS", "name": "orders"}}}`, s.getSpecJSON(crds.Trigger))

	s.setStatus(crds.Trigger, `{"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "False", "reason": "BrokerDoesNotExist"}]}`)
	s.waitForOutcome("^NotSubscribed: .*BrokerDoesNotExist$")

	defaultedTrigger := &s.listObjects(crds.Trigger)[0]
	require.NoError(t, s.adminClient.Patch(t.Context(), defaultedTrigger, client.RawPatch(types.MergePatchType, []byte(
		`{"metadata": {"labels": {"eventing.knative.dev/broker": "default"}, "annotations": {"eventing.knative.dev/creator": "creator"}}}`))))
	s.setStatus(crds.Trigger, `{"conditions": [{"type": "Ready", "status": "True"}]}`)
	s.waitForOutcome("^$")
	assert.Len(t, s.writes.All(), 1, "Knative's defaults must cause no write")

	s.Eventing.Filters = nil
	s.waitForOutcome("^Subscribing") // The status is for the previous generation.
	assert.NotContains(t, s.getSpecJSON(crds.Trigger), "order.created")
	assert.Equal(t, "creator", s.listObjects(crds.Trigger)[0].GetAnnotations()["eventing.knative.dev/creator"])

	s.Eventing.Broker = "other"
	s.subscribeUntil(func(c *assert.CollectT, _ string) { assert.Contains(c, s.getSpecJSON(crds.Trigger), "other") })
	assert.NotEqual(t, defaultedTrigger.GetUID(), s.listObjects(crds.Trigger)[0].GetUID(), "spec.broker is immutable")
}

func TestSubscribe_CreatesWhenServingAndDeletesImmediately(t *testing.T) {
	s := newSubscriberFixture(t, crds.Trigger)
	s.Eventing, s.Serving = &v1alpha2.Eventing{Broker: "default"}, false
	s.waitForOutcome("^$")
	assert.Empty(t, s.listObjects(crds.Trigger))
	s.Serving = true
	s.waitForOutcome("^Subscribing")

	s.Eventing, s.Serving = nil, false
	s.subscribeUntil(func(c *assert.CollectT, _ string) { assert.Empty(c, s.listObjects(crds.Trigger)) })
}

func TestSubscribe_MergesBrokerDeliverySettings(t *testing.T) {
	s := newSubscriberFixture(t, crds.Trigger)
	waitForDelivery := func(expected string) {
		s.subscribeUntil(func(c *assert.CollectT, _ string) {
			assert.Contains(c, s.getSpecJSON(crds.Trigger), `"delivery":`+expected)
		})
	}
	s.Eventing = &v1alpha2.Eventing{Broker: "default", DeadLetter: "failures"}
	waitForDelivery(`{"backoffDelay":"PT0.2S","backoffPolicy":"exponential",` +
		`"deadLetterSink":{"ref":{"apiVersion":"v1","kind":"Service","name":"failures","namespace":"NS"}},"retry":10}`)

	s.createObject(crds.Broker, "default", map[string]any{"delivery": map[string]any{"deadLetterSink": map[string]any{"uri": "http://archive"}}})
	s.Eventing = &v1alpha2.Eventing{Broker: "default", Retries: new(int32(0)), BackoffSeconds: 2}
	waitForDelivery(`{"backoffDelay":"PT2S","backoffPolicy":"exponential","deadLetterSink":{"uri":"http://archive"},"retry":0}`)

	s.Eventing.DeadLetter = "orders"
	s.waitForOutcome("must not be the Function itself")
}

func TestSubscribe_DoesNotModifyForeignTrigger(t *testing.T) {
	s := newSubscriberFixture(t, crds.Trigger)
	s.createObject(crds.Trigger, "orders-trigger", map[string]any{"broker": "foreign"})
	s.Eventing = &v1alpha2.Eventing{Broker: "default"}
	s.waitForOutcome("^NotOwned")
	s.Eventing = nil
	s.waitForOutcome("^$")
	assert.Empty(t, s.writes.All())
}

func TestSubscribe_UsesKymaEventingWithoutKnative(t *testing.T) {
	s := newSubscriberFixture(t)
	s.Eventing = &v1alpha2.Eventing{Broker: "default", Filters: map[string]string{"type": "order.created.v1", "source": "shop"}}
	s.waitForOutcome("^EventingMissing")

	s.installedKinds = []crds.Kind{crds.KymaSubscription}
	s.waitForOutcome("^Subscribing")
	assert.JSONEq(t, `{"sink": "http://orders.NS.svc.corp.example", "source": "shop", "types": ["order.created.v1"], "typeMatching": "standard"}`,
		s.getSpecJSON(crds.KymaSubscription))
	s.setStatus(crds.KymaSubscription, `{"ready": false, "conditions": [{"type": "Subscription active", "status": "False", "message": "NATS is down"}]}`)
	s.waitForOutcome("^NotSubscribed: .*NATS is down")
	s.setStatus(crds.KymaSubscription, `{"ready": true}`)
	s.waitForOutcome("^$")

	supportedEventing := s.Eventing
	for field, unsupportedEventing := range map[string]v1alpha2.Eventing{
		"broker":          {Broker: "other", Filters: supportedEventing.Filters},
		"deadLetter":      {Broker: "default", Filters: supportedEventing.Filters, DeadLetter: "failures"},
		"filters.subject": {Broker: "default", Filters: map[string]string{"type": "a.b", "subject": "c"}},
		"needs a type":    {Broker: "default"},
	} {
		s.Eventing = &unsupportedEventing
		s.waitForOutcome("^Unsupported: .*" + field)
	}

	s.Eventing, s.installedKinds = supportedEventing, append(s.installedKinds, crds.Trigger)
	s.waitForOutcome("^$")
	assert.Empty(t, s.listObjects(crds.Trigger), "events are still published to Kyma Eventing")
	s.Eventing.Broker = "other"
	s.waitForOutcome("^Subscribing: the Trigger")
	assert.Len(t, s.listObjects(crds.KymaSubscription), 1, "the Subscription is kept until the Trigger is ready")
	s.setStatus(crds.Trigger, `{"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}]}`)
	s.subscribeUntil(func(c *assert.CollectT, _ string) { assert.Empty(c, s.listObjects(crds.KymaSubscription)) })
}

func TestSubscribe_ScopesDaprSubscriptionsToAppID(t *testing.T) {
	s := newSubscriberFixture(t)
	s.Serving = false
	s.Dapr = &v1alpha2.Dapr{Enabled: true, AppID: "shop", Subscriptions: []v1alpha2.DaprSubscription{
		{PubsubName: "pubsub", Topic: "Orders/#", DeadLetterTopic: "failures"}, {PubsubName: "pubsub", Topic: "refunds"},
	}}
	s.waitForOutcome("^DaprMissing")
	s.installedKinds = []crds.Kind{crds.DaprSubscription}
	s.waitForOutcome("^$")
	s.waitForOutcome("^$")
	assert.Len(t, s.writes.All(), 2)

	s.Dapr.Subscriptions = s.Dapr.Subscriptions[:1]
	s.subscribeUntil(func(c *assert.CollectT, _ string) {
		assert.JSONEq(c, `{"pubsubname": "pubsub", "topic": "Orders/#", "deadLetterTopic": "failures", "routes": {"default": "/dapr/events"}}`,
			s.getSpecJSON(crds.DaprSubscription))
	})
	assert.Equal(t, []any{"shop"}, s.listObjects(crds.DaprSubscription)[0].Object["scopes"])

	s.Dapr = nil
	s.subscribeUntil(func(c *assert.CollectT, _ string) { assert.Empty(c, s.listObjects(crds.DaprSubscription)) })
}
