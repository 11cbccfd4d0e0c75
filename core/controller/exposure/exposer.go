// Package exposure publishes the gateway outside the cluster. For the spec.exposure of each Serverless,
// an Exposer writes a Service for one of the gateway's listeners, and an Ingress or an HTTPRoute.
package exposure

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/apply"
	"github.com/polyfn/polyfn/core/kube/scheme"
)

// +kubebuilder:rbac:groups=operator.kyma-project.io,resources=serverlesses,verbs=list;watch

// addressRecheckInterval is the polling interval for the nodes and Gateways that an address depends on.
const addressRecheckInterval = 15 * time.Second

// Condition reasons of an exposure that cannot be applied.
const (
	ReasonGatewayAPI = "GatewayAPINotReady"
	ReasonNoListener = "NoListener"
)

// Exposer allocates a gateway listener for each distinct exposure, and writes the objects that route to it.
type Exposer struct {
	cachedReader client.Reader
	writer       *apply.Writer
	// liveClient bypasses the cache. The Gateway API's kinds are not cached, because their CRDs can be deleted at any
	// time.
	liveClient    client.Client
	liveWriter    *apply.Writer
	clusterDomain driver.ClusterDomain

	// mu makes choosing a listener and writing its Service atomic.
	mu sync.Mutex
}

// NewExposer returns an Exposer.
func NewExposer(mgr manager.Manager, clusterDomain driver.ClusterDomain) (*Exposer, error) {
	liveClient, err := client.New(mgr.GetConfig(), client.Options{
		HTTPClient: mgr.GetHTTPClient(), Mapper: mgr.GetRESTMapper(), Scheme: scheme.New(gatewayv1.Install),
	})
	if err != nil {
		return nil, fmt.Errorf("create a client: %w", err)
	}
	return &Exposer{
		cachedReader:  mgr.GetClient(),
		writer:        apply.NewWriter(mgr.GetClient(), liveClient),
		liveClient:    liveClient,
		liveWriter:    apply.NewWriter(liveClient, liveClient),
		clusterDomain: clusterDomain,
	}, nil
}

// Expose applies the objects for the spec.exposure of serverless and returns its address. The status must be stored
// even with an error, because it records the listener; its URL is empty while there is no address. A nonzero duration
// is the delay after which Expose must be called again.
func (e *Exposer) Expose(ctx context.Context, serverless *v1alpha1.Serverless) (v1alpha1.ExposureStatus, time.Duration, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	exposure := getExposure(serverless)
	service, err := e.ensureListener(ctx, serverless, exposure)
	if err != nil {
		return serverless.Status.Exposure, 0, err
	}

	var address origin
	var recheckAfter time.Duration
	switch {
	case exposure.Ingress != nil:
		address, err = e.ensureIngress(ctx, exposure, service)
	case exposure.HTTPRoute != nil:
		address, err = e.ensureHTTPRoute(ctx, exposure, service)
		recheckAfter = addressRecheckInterval
	case exposure.ServiceType == v1alpha1.ServiceNodePort && getHost(exposure) == "":
		address, err = e.selectNodeOrigin(ctx, service, serverless.Status.Exposure.URL)
		recheckAfter = addressRecheckInterval
	default:
		address, err = e.getServiceOrigin(exposure, service)
	}
	if err == nil {
		err = e.checkHostConflict(ctx, exposure)
	}
	status := v1alpha1.ExposureStatus{URL: address.formatURL(), ServiceName: service.Name, ListenerPort: getListenerPort(service)}
	if driver.IsTransient(err) && status.ListenerPort == serverless.Status.Exposure.ListenerPort {
		status.URL = serverless.Status.Exposure.URL // A transient error must not remove the URL of every Function.
	}
	return status, recheckAfter, err
}

// checkHostConflict returns an error if a different exposure has the same proxy and host. The proxy would send all
// requests to one of the two listeners.
func (e *Exposer) checkHostConflict(ctx context.Context, exposure v1alpha1.Exposure) error {
	serverlesses, err := e.listServerlesses(ctx)
	for i := range serverlesses {
		otherExposure := getExposure(&serverlesses[i])
		hasSameProxy := exposure.Ingress != nil && otherExposure.Ingress != nil && exposure.Ingress.ClassName == otherExposure.Ingress.ClassName ||
			exposure.HTTPRoute != nil && otherExposure.HTTPRoute != nil && *exposure.HTTPRoute == *otherExposure.HTTPRoute
		if hasSameProxy && otherExposure.Host == exposure.Host && otherExposure.Domain == exposure.Domain && computeDigest(otherExposure) != computeDigest(exposure) {
			return driver.Blocked(driver.ReasonRouteConflict, "spec.exposure has the same hosts as that of the Serverless %q; make the two equal, or give each its own", serverlesses[i].Name).WithRetryAfter(addressRecheckInterval)
		}
	}
	return err
}

// Prune deletes the Service of each listener that no Serverless and no route uses.
func (e *Exposer) Prune(ctx context.Context) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	var services corev1.ServiceList
	if err := e.cachedReader.List(ctx, &services, client.InNamespace(meta.SystemNamespace), client.HasLabels{labelExposure}); err != nil {
		return fmt.Errorf("list Services: %w", err)
	}
	serverlesses, err := e.listServerlesses(ctx)
	if err != nil {
		return err
	}
	for i := range services.Items {
		service := &services.Items[i]
		if isListenerUsed(serverlesses, getListenerPort(service), service) {
			continue
		}
		namespaces, err := e.listNamespacesOnListener(ctx, getListenerPort(service))
		if err == nil && len(namespaces) == 0 {
			err = e.writer.Delete(ctx, service) // The garbage collector deletes the Ingress or HTTPRoute that service owns.
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Watch adds the watches that Expose and Prune depend on to a controller of Serverless resources.
func (e *Exposer) Watch(b *builder.Builder) *builder.Builder {
	return b.
		Watches(&corev1.Service{}, e.newListenerHandler()).
		Watches(&networkingv1.Ingress{}, e.newListenerHandler()).
		Watches(&routing.FunctionRoute{}, e.newRouteHandler())
}

func (e *Exposer) listServerlesses(ctx context.Context) ([]v1alpha1.Serverless, error) {
	var list v1alpha1.ServerlessList
	if err := e.cachedReader.List(ctx, &list, client.InNamespace(meta.SystemNamespace)); err != nil {
		return nil, fmt.Errorf("list Serverless resources: %w", err)
	}
	return list.Items, nil
}

// listNamespacesOnListener returns the sorted namespaces that have a route on the listener with port.
func (e *Exposer) listNamespacesOnListener(ctx context.Context, port int32) ([]string, error) {
	var routes routing.FunctionRouteList
	if err := e.cachedReader.List(ctx, &routes, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list routes: %w", err)
	}
	var namespaces []string
	for i := range routes.Items {
		if key := getListenerNamespace(&routes.Items[i]); key.port == port {
			namespaces = append(namespaces, key.namespace)
		}
	}
	return sets.List(sets.New(namespaces...)), nil
}

func getExposure(serverless *v1alpha1.Serverless) v1alpha1.Exposure {
	var exposure v1alpha1.Exposure
	if serverless.Spec.Exposure != nil {
		exposure = *serverless.Spec.Exposure
	}
	exposure.ServiceType = cmp.Or(exposure.ServiceType, v1alpha1.ServiceClusterIP)
	return exposure
}

func getHost(exposure v1alpha1.Exposure) string { return cmp.Or(exposure.Domain, exposure.Host) }

// Loopback replaces Exposer if one listener at a fixed URL serves every Serverless.
type Loopback struct {
	URL string
}

// Expose returns the fixed URL.
func (l Loopback) Expose(context.Context, *v1alpha1.Serverless) (v1alpha1.ExposureStatus, time.Duration, error) {
	return v1alpha1.ExposureStatus{URL: l.URL}, 0, nil
}

// Prune is a no-op.
func (Loopback) Prune(context.Context) error { return nil }

// Watch returns b unchanged.
func (Loopback) Watch(b *builder.Builder) *builder.Builder { return b }
