package trigger

import (
	"context"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
)

// +kubebuilder:rbac:groups=eventing.kyma-project.io,resources=subscriptions,verbs=get;list;watch;create;patch;delete

var kymaSubscription = schema.GroupVersionKind{Group: "eventing.kyma-project.io", Version: "v1alpha2", Kind: "Subscription"}

// checkKymaSupport rejects settings that a Kyma Subscription cannot express.
func checkKymaSupport(eventing v1alpha2.Eventing) error {
	newUnsupportedError := func(field, limitation string) error {
		return driver.Blocked(ReasonUnsupported, "spec.eventing%s needs Knative Eventing: Kyma Eventing %s", field, limitation).WithRetryAfter(installRecheckInterval)
	}
	for _, name := range slices.Sorted(maps.Keys(eventing.Filters)) {
		if name != "type" && name != "source" {
			return newUnsupportedError(".filters."+name, "filters by type and source only")
		}
	}
	switch {
	case eventing.Broker != "default":
		return newUnsupportedError(".broker", "has no brokers")
	case hasDelivery(eventing):
		return newUnsupportedError("", "has no retries, backoffSeconds or deadLetter to set")
	case !strings.Contains(eventing.Filters["type"], "."):
		return newUnsupportedError(".filters", "needs a type with at least two dotted parts")
	}
	return nil
}

func (s *Subscriber) ensureKymaSubscription(ctx context.Context, p driver.Placement, eventing v1alpha2.Eventing) error {
	if err := checkKymaSupport(eventing); err != nil {
		return err
	}
	source, typeMatching := eventing.Filters["source"], "standard"
	if source == "" {
		typeMatching = "exact" // "standard" matching requires a source.
	}
	subscription := newChildObject(p, kymaSubscription, "trigger", map[string]any{
		"sink": s.clusterDomain.FormatServiceURL(p.Function), "types": []any{eventing.Filters["type"]}, "source": source, "typeMatching": typeMatching,
	})
	if err := s.writer.Ensure(ctx, subscription); err != nil {
		return err
	}
	status := parseStatus(subscription)
	if status.Ready {
		return nil
	}
	for _, condition := range status.Conditions {
		if condition.Status == metav1.ConditionFalse {
			return newNotReadyError(subscription, &condition)
		}
	}
	return newNotReadyError(subscription, nil)
}
