package gatewaysync

import (
	"context"
	"fmt"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// GatewayLister returns the names of the gateways that serve requests, connected or not. It is called
// several times a second.
type GatewayLister func(ctx context.Context) ([]string, error)

// NewStaticLister returns a GatewayLister for a fixed list of names.
func NewStaticLister(names ...string) GatewayLister {
	return func(context.Context) ([]string, error) { return names, nil }
}

// +kubebuilder:rbac:groups=discovery.k8s.io,resources=endpointslices,verbs=get;list;watch

// NewServiceLister returns a GatewayLister for the serving endpoints of service. reader should be a cache.
func NewServiceLister(reader client.Reader, service types.NamespacedName) GatewayLister {
	return func(ctx context.Context) ([]string, error) {
		var list discoveryv1.EndpointSliceList
		err := reader.List(ctx, &list, client.InNamespace(service.Namespace), client.MatchingLabels{discoveryv1.LabelServiceName: service.Name})
		if err != nil {
			return nil, fmt.Errorf("list the endpoints of Service %s: %w", service, err)
		}
		var names []string
		for _, slice := range list.Items {
			for _, endpoint := range slice.Endpoints {
				if endpoint.TargetRef != nil && ptr.Deref(endpoint.Conditions.Serving, true) {
					names = append(names, endpoint.TargetRef.Name)
				}
			}
		}
		return names, nil
	}
}
