package serverless

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/core/driver"
)

const (
	defaultTrustedNamespace = "kyma-system"

	httpPort       = 80
	otlpHTTPPort   = 4318
	prometheusPort = 9090
)

// endpoint is a URL, which is empty if disabled, and the field or Service that it came from.
type endpoint struct{ url, source string }

// provider is a kind of Service that can be discovered.
type provider struct {
	matches func(*corev1.Service) bool
	// port is matched against the Service's port and targetPort.
	port int32
	path string
}

// Each provider list is in order of preference: the Kyma module, an OpenTelemetry collector, then a telemetry backend.
var (
	eventingProviders = []provider{{matchName("eventing-publisher-proxy"), httpPort, "/publish"}}
	tracingProviders  = []provider{
		{matchName("telemetry-otlp-traces"), otlpHTTPPort, "/v1/traces"},
		{matchProducts("opentelemetry-collector", "otel-collector"), otlpHTTPPort, "/v1/traces"},
		{matchProducts("jaeger"), otlpHTTPPort, "/v1/traces"},
	}
	metricsProviders = []provider{
		{matchName("telemetry-otlp-metrics"), otlpHTTPPort, "/v1/metrics"},
		{matchProducts("opentelemetry-collector", "otel-collector"), otlpHTTPPort, "/v1/metrics"},
		{matchProducts("prometheus"), prometheusPort, "/api/v1/otlp/v1/metrics"},
	}
)

func matchName(name string) func(*corev1.Service) bool {
	return func(service *corev1.Service) bool { return service.Name == name }
}

// matchProducts returns a predicate for Services whose name, name label or component label contains one of products.
// Helm charts and operators set these to the product name.
func matchProducts(products ...string) func(*corev1.Service) bool {
	return func(service *corev1.Service) bool {
		names := service.Name + " " + service.Labels["app.kubernetes.io/name"] + " " + service.Labels["app.kubernetes.io/component"]
		return slices.ContainsFunc(products, func(product string) bool { return strings.Contains(names, product) })
	}
}

func (r *reconciler) resolveEndpoints(ctx context.Context, serverless *v1alpha1.Serverless) error {
	spec, status := &serverless.Spec, &serverless.Status
	trustedNamespaces := []string{defaultTrustedNamespace}
	if spec.Discovery != nil && spec.Discovery.Namespaces != nil {
		trustedNamespaces = spec.Discovery.Namespaces
	}
	services, err := r.services.listServices(ctx, client.ObjectKeyFromObject(serverless), trustedNamespaces)
	resolveEndpoint := func(url, source *string, configuredEndpoints []endpoint, providers []provider) {
		switch {
		case len(configuredEndpoints) > 0:
			*url, *source = configuredEndpoints[0].url, configuredEndpoints[0].source
		case err == nil:
			discoveredEndpoint := discoverEndpoint(services, providers, r.ClusterDomain)
			*url, *source = discoveredEndpoint.url, discoveredEndpoint.source
		}
	}
	resolveEndpoint(&status.EventingEndpoint, &status.EndpointSources.Eventing, listEventingEndpoints(spec), eventingProviders)
	resolveEndpoint(&status.TracingEndpoint, &status.EndpointSources.Tracing, listTracingEndpoints(spec), tracingProviders)
	resolveEndpoint(&status.MetricsEndpoint, &status.EndpointSources.Metrics, readURLField("otlpMetricsEndpoint", spec.OTLPMetricsEndpoint), metricsProviders)
	return err
}

func listEventingEndpoints(spec *v1alpha1.ServerlessSpec) []endpoint {
	return append(readURLField("eventingPublisherProxy", spec.EventingPublisherProxy), readEndpointBlock("eventing", spec.Eventing)...)
}

func listTracingEndpoints(spec *v1alpha1.ServerlessSpec) []endpoint {
	return append(readURLField("otlpTracesEndpoint", spec.OTLPTracesEndpoint), readEndpointBlock("tracing", spec.Tracing)...)
}

func readURLField(field string, url *string) []endpoint {
	if url == nil {
		return nil
	}
	return []endpoint{{*url, "spec." + field}}
}

func readEndpointBlock(field string, block *v1alpha1.Endpoint) []endpoint {
	if block == nil {
		return nil
	}
	return readURLField(field+".endpoint", &block.Endpoint)
}

// discoverEndpoint returns the endpoint of the first of providers that matches one of services. The result does not
// depend on the order of services, because a changed endpoint restarts Functions.
func discoverEndpoint(services []*corev1.Service, providers []provider, clusterDomain driver.ClusterDomain) endpoint {
	// Operators often create a headless Service as well. Prefer the load-balanced one.
	rankService := func(service *corev1.Service) int {
		if service.Spec.ClusterIP == corev1.ClusterIPNone {
			return 1
		}
		return 0
	}
	services = slices.SortedFunc(slices.Values(services), func(a, b *corev1.Service) int {
		return cmp.Or(rankService(a)-rankService(b), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	for _, p := range providers {
		for _, service := range services {
			if port, ok := findServicePort(service, p.port); ok && p.matches(service) {
				host := clusterDomain.FormatServiceHost(client.ObjectKeyFromObject(service))
				if port != httpPort {
					host = fmt.Sprintf("%s:%d", host, port)
				}
				return endpoint{"http://" + host + p.path, "Service " + service.Namespace + "/" + service.Name}
			}
		}
	}
	return endpoint{}
}

// findServicePort returns the port that clients use to reach wellKnownPort on service.
func findServicePort(service *corev1.Service, wellKnownPort int32) (int32, bool) {
	if service.Spec.Type == corev1.ServiceTypeExternalName && len(service.Spec.Ports) == 0 {
		return wellKnownPort, true
	}
	for _, port := range service.Spec.Ports {
		if port.Port != wellKnownPort && port.TargetPort.IntVal != wellKnownPort {
			continue
		}
		if service.Spec.ClusterIP == corev1.ClusterIPNone {
			// DNS resolves to the pod IPs, so there is no port mapping.
			return cmp.Or(port.TargetPort.IntVal, port.Port), true
		}
		return port.Port, true
	}
	return 0, false
}
