package exposure

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/core/driver"
)

// +kubebuilder:rbac:groups="",resources=nodes,verbs=list

// nodeListLimit is the maximum number of nodes that are read to find a ready one.
const nodeListLimit = 50

// origin is the scheme, host and port of a URL. host is empty while unknown, and port is 0 for the scheme's default.
type origin struct {
	tls  bool
	host string
	port int32
}

func (o origin) formatURL() string {
	if o.host == "" {
		return ""
	}
	scheme, defaultPort := "http", "80"
	if o.tls {
		scheme, defaultPort = "https", "443"
	}
	port := defaultPort
	if o.port != 0 {
		port = strconv.Itoa(int(o.port))
	}
	return scheme + "://" + strings.TrimSuffix(net.JoinHostPort(o.host, port), ":"+defaultPort)
}

// getServiceOrigin returns the origin of a Service that has no Ingress or HTTPRoute.
func (e *Exposer) getServiceOrigin(exposure v1alpha1.Exposure, service *corev1.Service) (origin, error) {
	address := origin{host: getHost(exposure), port: service.Spec.Ports[0].Port}
	switch exposure.ServiceType {
	case v1alpha1.ServiceNodePort:
		address.port = service.Spec.Ports[0].NodePort
	case v1alpha1.ServiceLoadBalancer:
		loadBalancers := service.Status.LoadBalancer.Ingress
		if len(loadBalancers) == 0 {
			return address, driver.Blocked(driver.ReasonAddressPending, "the Service %s has no load balancer yet", service.Name)
		}
		address.host = cmp.Or(address.host, loadBalancers[0].Hostname, loadBalancers[0].IP)
	default:
		address.host = cmp.Or(address.host, e.clusterDomain.FormatServiceHost(client.ObjectKeyFromObject(service)))
	}
	return address, nil
}

// selectNodeOrigin returns the origin of the node port of service on a ready node. It prefers the node in currentURL.
func (e *Exposer) selectNodeOrigin(ctx context.Context, service *corev1.Service, currentURL string) (origin, error) {
	var nodes corev1.NodeList
	if err := e.liveClient.List(ctx, &nodes, client.Limit(nodeListLimit)); err != nil {
		return origin{}, fmt.Errorf("list nodes: %w", err)
	}
	for _, addressType := range []corev1.NodeAddressType{corev1.NodeExternalIP, corev1.NodeInternalIP} {
		var candidateOrigins []origin
		for _, node := range nodes.Items {
			isReady := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
				return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
			})
			for _, address := range node.Status.Addresses {
				if isReady && address.Type == addressType {
					candidateOrigins = append(candidateOrigins, origin{host: address.Address, port: service.Spec.Ports[0].NodePort})
				}
			}
		}
		if len(candidateOrigins) > 0 {
			return candidateOrigins[max(0, slices.IndexFunc(candidateOrigins, func(candidate origin) bool { return candidate.formatURL() == currentURL }))], nil
		}
	}
	return origin{}, driver.Blocked(driver.ReasonAddressPending, "no node is ready and has an address; set spec.exposure.host")
}
