package serverless

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/core/driver"
)

// +kubebuilder:rbac:groups=networking.istio.io,resources=gateways,verbs=get
// +kubebuilder:rbac:groups=networking.istio.io,resources=virtualservices,verbs=get;create;patch;delete,namespace=polyfn-system

const (
	// istioRecheckInterval is the polling interval for Istio resources. They are not watched, because most clusters
	// lack their CRDs.
	istioRecheckInterval = 5 * time.Second
	httpsPort            = 443
)

var istioVersion = schema.GroupVersion{Group: "networking.istio.io", Version: "v1"}

// istioGateway holds the hosts and ports of an Istio Gateway.
type istioGateway struct {
	Spec struct {
		Servers []struct {
			Hosts []string `json:"hosts"`
			Port  struct {
				Number   int64  `json:"number"`
				Protocol string `json:"protocol"`
			} `json:"port"`
		} `json:"servers"`
	} `json:"spec"`
}

// exposeThroughIstio routes a host of the gateway, given as namespace/name, to the internal registry.
func (r *reconciler) exposeThroughIstio(ctx context.Context, serverless *v1alpha1.Serverless, gateway string) (address string, err error) {
	for _, kind := range []string{"VirtualService", "Gateway"} {
		if served, err := r.isKindServed(ctx, istioVersion.WithKind(kind)); err != nil {
			return "", err
		} else if !served {
			return "", driver.Blocked("IstioMissing",
				"dockerRegistry.gateway needs Istio (%s %s); install it, or remove the field to pull through a node port", istioVersion, kind)
		}
	}
	host, port, err := r.findRegistryHost(ctx, gateway)
	if err != nil {
		return "", err
	}
	route := newVirtualService(serverless)
	route.Object["spec"] = map[string]any{
		"gateways": []any{gateway},
		"hosts":    []any{host},
		"http": []any{map[string]any{
			// Nodes only pull, so write methods are not exposed outside the cluster.
			"match": []any{map[string]any{"uri": map[string]any{"prefix": "/v2/"}, "method": map[string]any{"regex": "GET|HEAD"}}},
			"route": []any{map[string]any{"destination": map[string]any{
				"host": r.ClusterDomain.FormatServiceHost(client.ObjectKey{Namespace: meta.SystemNamespace, Name: registryService}),
				"port": map[string]any{"number": int64(registryPort)},
			}}},
		}},
	}
	if err := r.istioWriter.Ensure(ctx, route); err != nil {
		return "", err
	}
	if port != httpsPort {
		return fmt.Sprintf("%s:%d", host, port), nil
	}
	return host, nil
}

// findRegistryHost returns the registry's host and port on the Istio Gateway gateway. It accepts only HTTPS servers,
// because nodes send credentials to the host.
func (r *reconciler) findRegistryHost(ctx context.Context, gateway string) (host string, port int64, err error) {
	namespace, name, _ := strings.Cut(gateway, "/")
	var object unstructured.Unstructured
	object.SetGroupVersionKind(istioVersion.WithKind("Gateway"))
	if err := r.istioClient.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &object); apierrors.IsNotFound(err) {
		return "", 0, driver.Blocked("GatewayNotFound", "the Istio Gateway %s does not exist", gateway)
	} else if err != nil {
		return "", 0, fmt.Errorf("read the Istio Gateway %s: %w", gateway, err)
	}
	var parsedGateway istioGateway
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &parsedGateway); err != nil {
		return "", 0, fmt.Errorf("read the Istio Gateway %s: %w", gateway, err)
	}
	for _, server := range parsedGateway.Spec.Servers {
		for _, host := range server.Hosts {
			// A "namespace/" prefix restricts which namespace can route the host.
			hostNamespace, hostname, hasNamespace := strings.Cut(host, "/")
			if hasNamespace {
				host = hostname
			}
			isRoutable := !hasNamespace || hostNamespace == "*" || hostNamespace == meta.SystemNamespace || hostNamespace == "." && namespace == meta.SystemNamespace
			host = strings.Replace(host, "*.", "registry.", 1)
			if isRoutable && strings.HasPrefix(host, "registry.") && strings.EqualFold(server.Port.Protocol, "HTTPS") {
				return host, server.Port.Number, nil
			}
		}
	}
	return "", 0, driver.Blocked("GatewayUnsuitable",
		"the Istio Gateway %s has no HTTPS host *.<domain> or registry.<domain> that %s may use", gateway, meta.SystemNamespace)
}

func (r *reconciler) deleteVirtualService(ctx context.Context, serverless *v1alpha1.Serverless) error {
	// A RESTMapper lookup of a missing group would cost an API request in every reconciliation.
	if err := r.client.Get(ctx, client.ObjectKey{Name: "virtualservices." + istioVersion.Group}, newCRDMetadata()); err != nil {
		return client.IgnoreNotFound(err)
	}
	route := newVirtualService(serverless)
	if served, err := r.isKindServed(ctx, route.GroupVersionKind()); !served {
		return err
	}
	return r.istioWriter.Delete(ctx, route)
}

func newVirtualService(serverless *v1alpha1.Serverless) *unstructured.Unstructured {
	route := &unstructured.Unstructured{}
	route.SetGroupVersionKind(istioVersion.WithKind("VirtualService"))
	route.SetNamespace(serverless.Namespace)
	route.SetName(driver.ChildName(registryService, serverless.Name))
	route.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(serverless, v1alpha1.GroupVersion.WithKind(v1alpha1.ServerlessKind))})
	return route
}
