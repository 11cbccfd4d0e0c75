package trigger

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/apply"
	"github.com/polyfn/polyfn/core/model/eventsource"
)

// Condition reasons of the classified errors that Subscribe returns.
const (
	ReasonEventingMissing = "EventingMissing"
	ReasonDaprMissing     = "DaprMissing"
	ReasonUnsupported     = "Unsupported"
	ReasonNotSubscribed   = "NotSubscribed"
	ReasonSubscribing     = "Subscribing"
)

// installRecheckInterval is the polling interval while a required eventing system is not installed.
const installRecheckInterval = 10 * time.Second

// Subscriber implements function.Subscriber. Knative Eventing, Kyma Eventing and Dapr are all optional.
type Subscriber struct {
	writer        *apply.Writer
	liveReader    client.Reader
	clusterDomain driver.ClusterDomain
}

// NewSubscriber returns a Subscriber that reads from a manager's cache.
func NewSubscriber(mgr cluster.Cluster, clusterDomain driver.ClusterDomain) (*Subscriber, error) {
	// The manager's own client would send every read of an unstructured object to the API server.
	cachedClient, err := client.New(mgr.GetConfig(), client.Options{
		HTTPClient: mgr.GetHTTPClient(), Mapper: mgr.GetRESTMapper(), Cache: &client.CacheOptions{Reader: mgr.GetCache(), Unstructured: true},
	})
	if err != nil {
		return nil, fmt.Errorf("create a client: %w", err)
	}
	return &Subscriber{writer: apply.NewWriter(cachedClient, mgr.GetAPIReader()), liveReader: mgr.GetAPIReader(), clusterDomain: clusterDomain}, nil
}

// Subscribe implements function.Subscriber.
func (s *Subscriber) Subscribe(ctx context.Context, p driver.Placement, desiredSubscriptions eventsource.Subscriptions) error {
	return driver.SelectError(s.subscribeToDapr(ctx, p, desiredSubscriptions), s.subscribeToEventing(ctx, p, desiredSubscriptions))
}

func (s *Subscriber) subscribeToEventing(ctx context.Context, p driver.Placement, desiredSubscriptions eventsource.Subscriptions) error {
	knativeInventory, err := s.listInventory(ctx, p, desiredSubscriptions, knativeTrigger)
	if err != nil {
		return err
	}
	kymaInventory, err := s.listInventory(ctx, p, desiredSubscriptions, kymaSubscription)
	if err != nil {
		return err
	}
	switch {
	case desiredSubscriptions.Eventing == nil:
		return s.deleteAllExcept(ctx, slices.Concat(knativeInventory.objects, kymaInventory.objects))
	case !knativeInventory.isInstalled && !kymaInventory.isInstalled:
		return driver.Blocked(ReasonEventingMissing, "spec.eventing needs Knative Eventing or Kyma Eventing, and this cluster has neither").WithRetryAfter(installRecheckInterval)
	case !desiredSubscriptions.Serving:
		return nil
	// Installing Knative must not migrate a Function whose events are published to Kyma Eventing.
	case !knativeInventory.isInstalled || len(kymaInventory.objects) > 0 && checkKymaSupport(*desiredSubscriptions.Eventing) == nil:
		return s.ensureKymaSubscription(ctx, p, *desiredSubscriptions.Eventing)
	}
	if err := s.ensureTrigger(ctx, p, *desiredSubscriptions.Eventing, knativeInventory.objects); err != nil {
		return err
	}
	return s.deleteAllExcept(ctx, kymaInventory.objects)
}

// kindInventory holds a Function's objects of one optional kind.
type kindInventory struct {
	isInstalled bool
	objects     []unstructured.Unstructured
}

func (s *Subscriber) listInventory(ctx context.Context, p driver.Placement, desiredSubscriptions eventsource.Subscriptions, kind schema.GroupVersionKind) (kindInventory, error) {
	if installed, err := desiredSubscriptions.Installed(newUnstructured(kind)); !installed {
		return kindInventory{}, err
	}
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := s.writer.List(ctx, p, &list); err != nil {
		return kindInventory{}, fmt.Errorf("list %s: %w", kind.GroupKind(), err)
	}
	return kindInventory{isInstalled: true, objects: list.Items}, nil
}

func (s *Subscriber) deleteAllExcept(ctx context.Context, objects []unstructured.Unstructured, names ...string) error {
	for i := range objects {
		if slices.Contains(names, objects[i].GetName()) {
			continue
		}
		if err := s.writer.Delete(ctx, &objects[i]); err != nil {
			return err
		}
	}
	return nil
}

func newUnstructured(kind schema.GroupVersionKind) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(kind)
	return obj
}

// newChildObject returns an object that is owned by the Function of p.
func newChildObject(p driver.Placement, kind schema.GroupVersionKind, suffix string, spec map[string]any) *unstructured.Unstructured {
	objectMeta, obj := p.ObjectMeta(driver.ChildName(p.Function.Name, suffix)), newUnstructured(kind)
	obj.SetNamespace(objectMeta.Namespace)
	obj.SetName(objectMeta.Name)
	obj.SetLabels(objectMeta.Labels)
	obj.SetOwnerReferences(objectMeta.OwnerReferences)
	obj.Object["spec"] = spec
	return obj
}
