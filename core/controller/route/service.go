package route

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/model/publish"
)

const (
	portName    = "http"
	servicePort = 80
	defaultPort = 8080

	// noRevision is a selector value that matches no pod. Without a selector, Kubernetes would keep the stale pod
	// endpoints; with noRevision it removes them, and only the gateway endpoints remain.
	noRevision = "none"

	// switchRecheckInterval is the polling interval between the steps of a switch to or from direct mode.
	switchRecheckInterval = time.Second / 2

	// annotationDrainDeadline holds the time until which a direct route admits the previously allowed namespaces.
	annotationDrainDeadline = "polyfn.io/stragglers-until"
	// connectionDrainPeriod exceeds the idle connection timeout of common HTTP clients.
	connectionDrainPeriod = 3 * time.Minute
)

// canBypassGateway reports whether in-cluster requests can be sent directly to the pods.
func canBypassGateway(placement driver.Placement, r publish.Routing) bool {
	if placement.Scale.Autoscaled() || len(r.Triggers.AllowFrom) > 0 || len(listWeightedTargets(r)) > 1 {
		return false
	}
	target := getPrimaryTarget(r)
	return target == nil || target.State.Upstream.PodPort != 0
}

// getPrimaryTarget returns the first revision that receives requests, or else r.Candidate, which may be nil.
func getPrimaryTarget(r publish.Routing) *publish.Target {
	if targets := listWeightedTargets(r); len(targets) > 0 {
		return &targets[0]
	}
	return r.Candidate
}

func buildService(placement driver.Placement, r publish.Routing) *corev1.Service {
	revision, port := noRevision, int32(0)
	if target := getPrimaryTarget(r); target != nil {
		port = target.State.Upstream.PodPort
		if canBypassGateway(placement, r) {
			revision = target.Revision
		}
	}
	return &corev1.Service{
		ObjectMeta: placement.ObjectMeta(placement.Function.Name, placement.Labels),
		Spec: corev1.ServiceSpec{
			Type:     corev1.ServiceTypeClusterIP,
			Selector: driver.RevisionSelector(placement.Function.Name, revision),
			Ports: []corev1.ServicePort{{
				Name: portName, Protocol: corev1.ProtocolTCP, Port: servicePort, TargetPort: intstr.FromInt32(cmp.Or(port, defaultPort)),
			}},
		},
	}
}

// getOrCreateService returns the Function's existing Service unchanged, or creates it.
func (p *Publisher) getOrCreateService(ctx context.Context, placement driver.Placement, r publish.Routing) (*corev1.Service, error) {
	if p.Loopback {
		return nil, nil
	}
	service := buildService(placement, r)
	found, err := p.writer.Get(ctx, service)
	if err == nil && !found {
		err = p.writer.Ensure(ctx, service)
	}
	if err != nil {
		return nil, err
	}
	return service, nil
}

// updateServiceEndpoints routes the Service to the pods or to the gateways. It adds the new endpoints before it
// removes the old ones, so the Service always has endpoints.
func (p *Publisher) updateServiceEndpoints(ctx context.Context, placement driver.Placement, r publish.Routing, currentService *corev1.Service, result *publish.Result) error {
	desiredService := buildService(placement, r)
	if canBypassGateway(placement, r) {
		if err := p.writer.Ensure(ctx, desiredService); err != nil {
			return err
		}
		return p.deleteGatewaySlice(ctx, placement, r, result)
	}

	isSwitching := currentService.Spec.Selector[meta.LabelRevision] != noRevision
	if isSwitching && !p.Gateways.IsAcknowledged(placement.Function, result.Generation) {
		// A gateway without the new route would reject callers that the route admits.
		result.RecheckAfter = switchRecheckInterval
		return nil
	}
	if err := p.ensureGatewaySlice(ctx, placement, currentService); err != nil {
		return err
	}
	return p.writer.Ensure(ctx, desiredService)
}

func (p *Publisher) ensureGatewaySlice(ctx context.Context, placement driver.Placement, service *corev1.Service) error {
	existingSlice := newGatewaySlice(placement)
	found, err := p.writer.Get(ctx, existingSlice)
	if err != nil || found && len(existingSlice.OwnerReferences) > 0 {
		return err // endpointMirror updates an existing slice.
	}
	slice := newGatewaySlice(placement)
	slice.AddressType = discoveryv1.AddressType(service.Spec.IPFamilies[0])
	if err := setGatewayEndpoints(ctx, p.cachedReader, slice); err != nil {
		return err
	}
	return p.writer.Ensure(ctx, slice)
}

// deleteGatewaySlice removes the gateways from the Service once it has a ready pod endpoint.
func (p *Publisher) deleteGatewaySlice(ctx context.Context, placement driver.Placement, r publish.Routing, result *publish.Result) error {
	var endpointSlices discoveryv1.EndpointSliceList
	err := p.cachedReader.List(ctx, &endpointSlices, client.InNamespace(placement.Function.Namespace), client.MatchingLabels{
		meta.LabelFunction: placement.Function.Name, discoveryv1.LabelServiceName: placement.Function.Name,
	})
	if err != nil {
		return fmt.Errorf("list EndpointSlices: %w", err)
	}
	if !slices.ContainsFunc(endpointSlices.Items, func(slice discoveryv1.EndpointSlice) bool { return isMirrored(&slice) }) {
		return nil
	}
	hasPod := slices.ContainsFunc(endpointSlices.Items, func(slice discoveryv1.EndpointSlice) bool {
		return !isMirrored(&slice) && slices.ContainsFunc(slice.Endpoints, isReady)
	})
	if !hasPod && placement.Scale.Min > 0 && getPrimaryTarget(r) != nil {
		result.RecheckAfter = switchRecheckInterval
		return nil
	}
	return p.writer.Delete(ctx, newGatewaySlice(placement))
}

// allowDrainingNamespaces keeps the previous AllowFrom namespaces for connectionDrainPeriod after route becomes
// direct. Their gateway connections outlive the switch and must not be rejected. The first periodic resync after the
// deadline removes them.
func (p *Publisher) allowDrainingNamespaces(ctx context.Context, route *routing.FunctionRoute) error {
	if !route.Spec.Internal.Direct {
		return nil
	}
	var storedRoute routing.FunctionRoute
	if err := p.cachedReader.Get(ctx, client.ObjectKeyFromObject(route), &storedRoute); err != nil {
		return client.IgnoreNotFound(err)
	}
	allowedNamespaces := computeUnion(route.Spec.Internal.AllowFrom, storedRoute.Spec.Internal.AllowFrom)
	deadline, err := time.Parse(time.RFC3339, storedRoute.Annotations[annotationDrainDeadline])
	if !storedRoute.Spec.Internal.Direct {
		deadline, err = time.Now().Add(connectionDrainPeriod), nil
	}
	if err == nil && time.Now().Before(deadline) && len(allowedNamespaces) > len(route.Spec.Internal.AllowFrom) {
		route.Spec.Internal.AllowFrom = allowedNamespaces
		route.Annotations = map[string]string{annotationDrainDeadline: deadline.UTC().Format(time.RFC3339)}
	}
	return nil
}
