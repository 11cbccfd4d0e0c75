package exposure

import (
	"cmp"
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/core/driver"
)

// +kubebuilder:rbac:groups=networking.k8s.io,resources=ingresses,verbs=get;list;watch;create;patch;delete

func (e *Exposer) ensureIngress(ctx context.Context, exposure v1alpha1.Exposure, service *corev1.Service) (origin, error) {
	hosts := []string{exposure.Host}
	if exposure.Domain != "" {
		namespaces, err := e.listNamespacesOnListener(ctx, getListenerPort(service))
		if err != nil {
			return origin{}, err
		}
		hosts = listDomainHosts(exposure.Domain, namespaces)
	}
	ingress := buildIngress(*exposure.Ingress, hosts, service)
	err := e.writer.Ensure(ctx, ingress)
	if apierrors.IsInvalid(err) {
		return origin{}, driver.Stalled("IngressInvalid", "spec.exposure.ingress: %w", err)
	}
	if err != nil {
		return origin{}, err
	}

	address := origin{tls: exposure.Ingress.TLSSecretName != "", host: getHost(exposure)}
	if loadBalancers := ingress.Status.LoadBalancer.Ingress; len(loadBalancers) > 0 {
		address.host = cmp.Or(address.host, loadBalancers[0].Hostname, loadBalancers[0].IP)
	}
	if address.host == "" {
		return address, driver.Blocked(driver.ReasonAddressPending, "the Ingress %s has no address yet; set spec.exposure.host if its controller publishes none", ingress.Name)
	}
	return address, nil
}

// listDomainHosts returns the hosts under domain for each of namespaces, because an Ingress wildcard matches only one
// DNS label.
func listDomainHosts(domain string, namespaces []string) []string {
	if len(namespaces) == 0 {
		// An Ingress requires a rule, and deleting it would release its address. No Function has this host.
		return []string{meta.SystemNamespace + "." + domain}
	}
	hosts := make([]string, 0, 2*len(namespaces))
	for _, namespace := range namespaces {
		hosts = append(hosts, namespace+"."+domain, "*."+namespace+"."+domain)
	}
	return hosts
}

// buildIngress returns an Ingress that routes hosts to service. An empty host matches all hosts.
func buildIngress(settings v1alpha1.Ingress, hosts []string, service *corev1.Service) *networkingv1.Ingress {
	ingress := &networkingv1.Ingress{ObjectMeta: buildProxyObjectMeta(service)}
	ingress.Annotations = buildIngressAnnotations(settings.Annotations)
	if settings.ClassName != "" {
		ingress.Spec.IngressClassName = &settings.ClassName
	}
	catchAllRule := networkingv1.IngressRuleValue{HTTP: &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{{
		Path:     "/",
		PathType: new(networkingv1.PathTypePrefix),
		Backend: networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{
			Name: service.Name, Port: networkingv1.ServiceBackendPort{Name: portName},
		}},
	}}}}
	tls := networkingv1.IngressTLS{SecretName: settings.TLSSecretName}
	for _, host := range hosts {
		ingress.Spec.Rules = append(ingress.Spec.Rules, networkingv1.IngressRule{Host: host, IngressRuleValue: catchAllRule})
		if host != "" {
			tls.Hosts = append(tls.Hosts, host)
		}
	}
	if tls.SecretName != "" {
		ingress.Spec.TLS = []networkingv1.IngressTLS{tls}
	}
	return ingress
}

// buildIngressAnnotations returns annotations that raise the timeouts and body size limits of ingress controllers,
// whose defaults are below a Function's maximums. Polyfn's gateway enforces the limits of each Function. Entries of
// overrides take precedence.
func buildIngressAnnotations(overrides map[string]string) map[string]string {
	// A request may be queued for the maximum timeoutSeconds, one day, and then run for another day.
	const timeoutSeconds = "172800"
	annotations := map[string]string{
		"haproxy.router.openshift.io/timeout":            timeoutSeconds + "s",
		"nginx.ingress.kubernetes.io/proxy-read-timeout": timeoutSeconds,
		"nginx.ingress.kubernetes.io/proxy-send-timeout": timeoutSeconds,
		"nginx.ingress.kubernetes.io/proxy-body-size":    "0",
		// Otherwise nginx would store a body of any size before the gateway could reject it.
		"nginx.ingress.kubernetes.io/proxy-request-buffering": "off",
	}
	maps.Copy(annotations, overrides)
	return annotations
}
