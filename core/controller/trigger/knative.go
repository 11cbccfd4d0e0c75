package trigger

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
)

// +kubebuilder:rbac:groups=eventing.knative.dev,resources=triggers,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=eventing.knative.dev,resources=brokers,verbs=get

var (
	knativeTrigger = schema.GroupVersionKind{Group: "eventing.knative.dev", Version: "v1", Kind: "Trigger"}
	knativeBroker  = knativeTrigger.GroupVersion().WithKind("Broker")
)

func (s *Subscriber) ensureTrigger(ctx context.Context, p driver.Placement, eventing v1alpha2.Eventing, existingTriggers []unstructured.Unstructured) error {
	if eventing.DeadLetter == p.Function.Name {
		return driver.Stalled(ReasonUnsupported, "spec.eventing.deadLetter must not be the Function itself")
	}
	for _, trigger := range existingTriggers {
		// A Trigger's spec.broker is immutable.
		if broker, _, _ := unstructured.NestedString(trigger.Object, "spec", "broker"); broker != eventing.Broker {
			return cmp.Or[error](s.deleteAllExcept(ctx, existingTriggers), driver.InProgress(ReasonSubscribing, "deleting the Trigger of the previous broker %q", broker))
		}
	}

	// The stable Service is the same for every driver, so changing the driver does not change the Trigger.
	spec := map[string]any{"broker": eventing.Broker, "subscriber": buildServiceDestination(p, p.Function.Name)}
	if len(eventing.Filters) > 0 {
		attributes := map[string]any{}
		for name, value := range eventing.Filters {
			attributes[name] = value
		}
		spec["filter"] = map[string]any{"attributes": attributes}
	}
	if hasDelivery(eventing) {
		delivery, err := s.buildDelivery(ctx, p, eventing)
		if err != nil {
			return err
		}
		spec["delivery"] = delivery
	}
	trigger := newChildObject(p, knativeTrigger, "trigger", spec)
	if err := s.writer.Ensure(ctx, trigger); err != nil {
		return err
	}
	status := parseStatus(trigger)
	readyCondition := apimeta.FindStatusCondition(status.Conditions, "Ready")
	switch {
	case readyCondition == nil || status.ObservedGeneration != trigger.GetGeneration():
		return newNotReadyError(trigger, nil)
	case readyCondition.Status != metav1.ConditionTrue:
		return newNotReadyError(trigger, readyCondition)
	}
	return nil
}

func hasDelivery(eventing v1alpha2.Eventing) bool {
	return eventing.Retries != nil || eventing.BackoffSeconds != 0 || eventing.DeadLetter != ""
}

// buildDelivery merges the delivery settings of eventing into the Broker's spec.delivery. In Knative, a Trigger's
// spec.delivery replaces the Broker's entirely, so setting only retries would remove the Broker's dead letter sink.
func (s *Subscriber) buildDelivery(ctx context.Context, p driver.Placement, eventing v1alpha2.Eventing) (map[string]any, error) {
	broker := newUnstructured(knativeBroker)
	err := s.liveReader.Get(ctx, client.ObjectKey{Namespace: p.Function.Namespace, Name: eventing.Broker}, broker)
	if client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("read the Broker %s: %w", eventing.Broker, err)
	}
	brokerDelivery, _, _ := unstructured.NestedMap(broker.Object, "spec", "delivery")
	// These are Knative's defaults for a broker.
	delivery := map[string]any{"retry": int64(10), "backoffPolicy": "exponential", "backoffDelay": "PT0.2S"}
	maps.Copy(delivery, brokerDelivery)
	if eventing.Retries != nil {
		delivery["retry"] = int64(*eventing.Retries)
	}
	if eventing.BackoffSeconds != 0 {
		delivery["backoffPolicy"], delivery["backoffDelay"] = "exponential", fmt.Sprintf("PT%dS", eventing.BackoffSeconds)
	}
	if eventing.DeadLetter != "" {
		delivery["deadLetterSink"] = buildServiceDestination(p, eventing.DeadLetter)
	}
	return delivery, nil
}

func buildServiceDestination(p driver.Placement, name string) map[string]any {
	return map[string]any{"ref": map[string]any{"apiVersion": "v1", "kind": "Service", "namespace": p.Function.Namespace, "name": name}}
}
