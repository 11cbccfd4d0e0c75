package trigger

import (
	"context"
	"crypto/sha256"
	"encoding/hex"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/model/eventsource"
	"github.com/polyfn/polyfn/core/protocol/shimenv"
)

// +kubebuilder:rbac:groups=dapr.io,resources=subscriptions,verbs=get;list;watch;create;patch;delete

var daprSubscription = schema.GroupVersionKind{Group: "dapr.io", Version: "v2alpha1", Kind: "Subscription"}

// subscribeToDapr applies the Dapr Subscriptions in desiredSubscriptions and deletes all others. It does not wait for
// the revision to serve, because a sidecar may read its Subscriptions only at startup.
func (s *Subscriber) subscribeToDapr(ctx context.Context, p driver.Placement, desiredSubscriptions eventsource.Subscriptions) error {
	daprInventory, err := s.listInventory(ctx, p, desiredSubscriptions, daprSubscription)
	if err != nil {
		return err
	}
	var topics []v1alpha2.DaprSubscription
	if desiredSubscriptions.Dapr != nil {
		topics = desiredSubscriptions.Dapr.Subscriptions
	}
	if len(topics) > 0 && !daprInventory.isInstalled {
		return driver.Blocked(ReasonDaprMissing, "spec.dapr.subscriptions needs Dapr's CRD %s, which is not installed", daprSubscription.GroupKind()).WithRetryAfter(installRecheckInterval)
	}

	var names []string
	var errs []error
	for _, topic := range topics {
		subscription := buildDaprSubscription(p, desiredSubscriptions.Dapr.AppID, topic)
		names = append(names, subscription.GetName())
		if desiredSubscriptions.Built {
			errs = append(errs, s.writer.Ensure(ctx, subscription))
		}
	}
	return driver.SelectError(append(errs, s.deleteAllExcept(ctx, daprInventory.objects, names...))...)
}

func buildDaprSubscription(p driver.Placement, appID string, topic v1alpha2.DaprSubscription) *unstructured.Unstructured {
	spec := map[string]any{"pubsubname": topic.PubsubName, "topic": topic.Topic, "routes": map[string]any{"default": shimenv.DaprEventsPath}}
	if topic.DeadLetterTopic != "" {
		spec["deadLetterTopic"] = topic.DeadLetterTopic
	}
	sum := sha256.Sum256([]byte(topic.PubsubName + "/" + topic.Topic)) // A topic may contain characters that an object name cannot.
	subscription := newChildObject(p, daprSubscription, "topic-"+hex.EncodeToString(sum[:5]), spec)
	subscription.Object["scopes"] = []any{appID} // Without scopes, every app in the namespace would subscribe.
	return subscription
}
