package exposure

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/core/driver"
)

// +kubebuilder:rbac:groups=gateway.networking.k8s.io,resources=httproutes,verbs=get;create;patch;delete
// +kubebuilder:rbac:groups=gateway.networking.k8s.io,resources=gateways;gatewayclasses,verbs=get

func (e *Exposer) ensureHTTPRoute(ctx context.Context, exposure v1alpha1.Exposure, service *corev1.Service) (origin, error) {
	parent := exposure.HTTPRoute.ParentRef
	key := client.ObjectKey{Namespace: cmp.Or(parent.Namespace, meta.SystemNamespace), Name: parent.Name}
	var gateway gatewayv1.Gateway
	var class gatewayv1.GatewayClass
	gatewayExists, err := e.getOptionalObject(ctx, key, &gateway)
	if gatewayExists {
		_, err = e.getOptionalObject(ctx, client.ObjectKey{Name: string(gateway.Spec.GatewayClassName)}, &class)
	}
	if err != nil {
		return origin{}, fmt.Errorf("read the Gateway %s and its GatewayClass: %w", key, err)
	}

	route := buildHTTPRoute(exposure, service)
	if supportsRequestTimeout(&class) {
		// Zero disables the proxy's default timeout. Polyfn's gateway enforces the timeout of each Function.
		route.Spec.Rules[0].Timeouts = &gatewayv1.HTTPRouteTimeouts{Request: new(gatewayv1.Duration("0s"))}
	}
	err = e.liveWriter.Ensure(ctx, route)
	switch {
	case apimeta.IsNoMatchError(err) || apierrors.IsNotFound(err):
		return origin{}, driver.Blocked(ReasonGatewayAPI, "spec.exposure.httpRoute needs the Gateway API's CRDs, which this cluster lacks")
	case apierrors.IsInvalid(err):
		return origin{}, driver.Stalled("HTTPRouteInvalid", "spec.exposure.httpRoute: %w", err)
	case err != nil:
		return origin{}, err
	case !gatewayExists:
		return origin{}, driver.Blocked(ReasonGatewayAPI, "spec.exposure.httpRoute.parentRef: the Gateway %s does not exist", key)
	}
	if err := checkRouteAccepted(route); err != nil {
		return origin{}, err
	}
	return findGatewayOrigin(exposure, &gateway)
}

// getOptionalObject reads obj from the API server. A missing object or CRD is not an error.
func (e *Exposer) getOptionalObject(ctx context.Context, key client.ObjectKey, obj client.Object) (found bool, err error) {
	err = e.liveClient.Get(ctx, key, obj)
	if apierrors.IsNotFound(err) || apimeta.IsNoMatchError(err) {
		return false, nil
	}
	return err == nil, err
}

// supportsRequestTimeout reports whether the controller of class supports the optional field timeouts.request. If class
// lists no supported features, it returns false only for GKE, which rejects a route that has the field.
func supportsRequestTimeout(class *gatewayv1.GatewayClass) bool {
	if supportedFeatures := class.Status.SupportedFeatures; len(supportedFeatures) > 0 {
		return slices.Contains(supportedFeatures, gatewayv1.SupportedFeature{Name: "HTTPRouteRequestTimeout"})
	}
	return class.Spec.ControllerName != "networking.gke.io/gateway"
}

func buildHTTPRoute(exposure v1alpha1.Exposure, service *corev1.Service) *gatewayv1.HTTPRoute {
	parent := exposure.HTTPRoute.ParentRef
	ref := gatewayv1.ParentReference{
		Name:      gatewayv1.ObjectName(parent.Name),
		Namespace: new(gatewayv1.Namespace(cmp.Or(parent.Namespace, meta.SystemNamespace))),
	}
	if parent.SectionName != "" {
		ref.SectionName = new(gatewayv1.SectionName(parent.SectionName))
	}
	route := &gatewayv1.HTTPRoute{ObjectMeta: buildProxyObjectMeta(service)}
	route.Spec.ParentRefs = []gatewayv1.ParentReference{ref}
	if hostname := getRouteHostname(exposure); hostname != "" {
		route.Spec.Hostnames = []gatewayv1.Hostname{gatewayv1.Hostname(hostname)}
	}
	backend := gatewayv1.HTTPBackendRef{}
	backend.Name, backend.Port = gatewayv1.ObjectName(service.Name), new(service.Spec.Ports[0].Port)
	route.Spec.Rules = []gatewayv1.HTTPRouteRule{{BackendRefs: []gatewayv1.HTTPBackendRef{backend}}}
	return route
}

// getRouteHostname returns the HTTPRoute hostname for exposure. One wildcard covers all namespaces, because it matches
// any number of DNS labels.
func getRouteHostname(exposure v1alpha1.Exposure) string {
	if exposure.Domain != "" {
		return "*." + exposure.Domain
	}
	return exposure.Host
}

// checkRouteAccepted returns an error if a Gateway has rejected the current generation of route.
func checkRouteAccepted(route *gatewayv1.HTTPRoute) error {
	for _, parent := range route.Status.Parents {
		acceptedCondition := apimeta.FindStatusCondition(parent.Conditions, string(gatewayv1.RouteConditionAccepted))
		if acceptedCondition != nil && acceptedCondition.Status == metav1.ConditionFalse && acceptedCondition.ObservedGeneration == route.Generation {
			return driver.Blocked(ReasonGatewayAPI, "the Gateway %s rejected the HTTPRoute %s: %s",
				parent.ParentRef.Name, route.Name, cmp.Or(acceptedCondition.Message, acceptedCondition.Reason))
		}
	}
	return nil
}

// findGatewayOrigin returns the origin of the listener of gateway that serves exposure. It prefers HTTPS to HTTP.
func findGatewayOrigin(exposure v1alpha1.Exposure, gateway *gatewayv1.Gateway) (origin, error) {
	sectionName := exposure.HTTPRoute.ParentRef.SectionName
	for _, protocol := range []gatewayv1.ProtocolType{gatewayv1.HTTPSProtocolType, gatewayv1.HTTPProtocolType} {
		for _, listener := range gateway.Spec.Listeners {
			hostname := string(ptr.Deref(listener.Hostname, ""))
			if listener.Protocol != protocol || sectionName != "" && string(listener.Name) != sectionName || !matchesHostname(hostname, getRouteHostname(exposure)) {
				continue
			}
			address := origin{tls: protocol == gatewayv1.HTTPSProtocolType, host: cmp.Or(getHost(exposure), hostname), port: listener.Port}
			if address.host != "" {
				return address, nil
			}
			if len(gateway.Status.Addresses) == 0 {
				return address, driver.Blocked(driver.ReasonAddressPending, "the Gateway %s has no address yet", gateway.Name)
			}
			address.host = gateway.Status.Addresses[0].Value
			return address, nil
		}
	}
	return origin{}, driver.Blocked(ReasonGatewayAPI, "the Gateway %s has no HTTP or HTTPS listener that matches spec.exposure's host, domain and sectionName", gateway.Name)
}

// matchesHostname reports whether listenerHostname matches routeHostname. An empty routeHostname matches only a
// listener without a wildcard, so that the listener's hostname or address is usable in a URL.
func matchesHostname(listenerHostname, routeHostname string) bool {
	if suffix, isWildcard := strings.CutPrefix(listenerHostname, "*"); isWildcard {
		return strings.HasSuffix(routeHostname, suffix)
	}
	return listenerHostname == "" || routeHostname == "" || listenerHostname == routeHostname
}
