package exposure

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/core/driver"
)

const (
	firstListenerPort, lastListenerPort = 8100, 8199

	// portName and servicePort identify the only port of the Service of a listener.
	portName    = "http"
	servicePort = 80

	// labelExposure is the digest of the exposure that a listener's objects were created for.
	labelExposure = "polyfn.io/exposure"
)

func computeDigest(exposure v1alpha1.Exposure) string {
	exposureJSON, _ := json.Marshal(exposure) //nolint:errchkjson // exposure contains only strings, so Marshal cannot fail.
	sum := sha256.Sum256(exposureJSON)
	return hex.EncodeToString(sum[:8])
}

func formatListenerName(port int32) string {
	return "polyfn-public-" + strconv.Itoa(int(port-firstListenerPort))
}

func getListenerPort(service *corev1.Service) int32 { return service.Spec.Ports[0].TargetPort.IntVal }

// isListenerUsed reports whether one of serverlesses has port in its status, or has the exposure that service was
// created for. service may be nil.
func isListenerUsed(serverlesses []v1alpha1.Serverless, port int32, service *corev1.Service) bool {
	return slices.ContainsFunc(serverlesses, func(serverless v1alpha1.Serverless) bool {
		return serverless.Status.Exposure.ListenerPort == port || service != nil && service.Labels[labelExposure] == computeDigest(getExposure(&serverless))
	})
}

// chooseListener returns the listener port for serverless. It prefers the listener of an equal exposure. Otherwise,
// serverless keeps its current listener unless one of otherServerlesses uses it, because a new Service would get a
// different load balancer address or node port.
func chooseListener(serverless *v1alpha1.Serverless, otherServerlesses []v1alpha1.Serverless, services map[string]*corev1.Service) (int32, error) {
	digest := computeDigest(getExposure(serverless))
	freePort := int32(0)
	for port := int32(lastListenerPort); port >= firstListenerPort; port-- {
		service := services[formatListenerName(port)]
		if service != nil && service.Labels[labelExposure] == digest {
			return port, nil
		}
		if service == nil && !isListenerUsed(otherServerlesses, port, nil) {
			freePort = port
		}
	}
	if currentPort := serverless.Status.Exposure.ListenerPort; currentPort != 0 && !isListenerUsed(otherServerlesses, currentPort, services[formatListenerName(currentPort)]) {
		return currentPort, nil
	}
	if freePort == 0 {
		return 0, driver.Blocked(ReasonNoListener, "there can be at most %d distinct exposures", lastListenerPort-firstListenerPort+1)
	}
	return freePort, nil
}

// ensureListener returns the Service of the listener that serves exposure.
func (e *Exposer) ensureListener(ctx context.Context, serverless *v1alpha1.Serverless, exposure v1alpha1.Exposure) (*corev1.Service, error) {
	// The cache may lack a Service that the previous call created, whose port would then be allocated twice.
	var list corev1.ServiceList
	if err := e.liveClient.List(ctx, &list, client.InNamespace(meta.SystemNamespace)); err != nil {
		return nil, fmt.Errorf("list Services: %w", err)
	}
	services := map[string]*corev1.Service{}
	for i := range list.Items {
		services[list.Items[i].Name] = &list.Items[i]
	}
	gatewayService := services[meta.GatewayName]
	if gatewayService == nil {
		return nil, driver.Blocked(ReasonNoListener, "the Service %s is missing from the installation", meta.GatewayName).WithRetryAfter(addressRecheckInterval)
	}
	otherServerlesses, err := e.listServerlesses(ctx)
	if err != nil {
		return nil, err
	}
	otherServerlesses = slices.DeleteFunc(otherServerlesses, func(other v1alpha1.Serverless) bool { return other.Name == serverless.Name })
	port, err := chooseListener(serverless, otherServerlesses, services)
	if err != nil {
		return nil, err
	}

	desiredService := buildListenerService(port, exposure, gatewayService.Spec.Selector)
	if currentService := services[desiredService.Name]; currentService != nil && currentService.Labels[labelExposure] != desiredService.Labels[labelExposure] {
		if err := e.deleteStaleObjects(ctx, currentService, exposure); err != nil {
			return nil, err
		}
	}
	return desiredService, e.liveWriter.Ensure(ctx, desiredService)
}

// deleteStaleObjects deletes the Ingress, HTTPRoute and service of a listener if they are incompatible with exposure.
func (e *Exposer) deleteStaleObjects(ctx context.Context, service *corev1.Service, exposure v1alpha1.Exposure) error {
	// spec.clusterIP is immutable, and the objects that a Service owns cannot be transferred to its replacement.
	mustReplaceService := isHeadless(service) != (exposure.ServiceType == v1alpha1.ServiceHeadless)
	var staleObjects []client.Object
	if mustReplaceService || exposure.Ingress == nil {
		staleObjects = append(staleObjects, &networkingv1.Ingress{ObjectMeta: buildProxyObjectMeta(service)})
	}
	if mustReplaceService || exposure.HTTPRoute == nil {
		staleObjects = append(staleObjects, &gatewayv1.HTTPRoute{ObjectMeta: buildProxyObjectMeta(service)})
	}
	if mustReplaceService {
		staleObjects = append(staleObjects, service)
	}
	for _, obj := range staleObjects {
		if err := e.liveWriter.Delete(ctx, obj); err != nil && !apimeta.IsNoMatchError(err) {
			return err
		}
	}
	return nil
}

func buildListenerService(port int32, exposure v1alpha1.Exposure, selector map[string]string) *corev1.Service {
	service := &corev1.Service{
		Namespace: meta.SystemNamespace,
		Name:      formatListenerName(port),
		Labels:    map[string]string{labelExposure: computeDigest(exposure)},
		Spec: corev1.ServiceSpec{
			Type:     corev1.ServiceType(exposure.ServiceType),
			Selector: selector,
			Ports:    []corev1.ServicePort{{Name: portName, Protocol: corev1.ProtocolTCP, Port: servicePort, TargetPort: intstr.FromInt32(port)}},
		},
	}
	if exposure.ServiceType == v1alpha1.ServiceHeadless {
		service.Spec.Type, service.Spec.ClusterIP = corev1.ServiceTypeClusterIP, corev1.ClusterIPNone
		service.Spec.Ports[0].Port = port // A headless Service has no port mapping.
	}
	return service
}

func isHeadless(service *corev1.Service) bool { return service.Spec.ClusterIP == corev1.ClusterIPNone }

// buildProxyObjectMeta returns the metadata of the Ingress or HTTPRoute that routes to service.
func buildProxyObjectMeta(service *corev1.Service) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: service.Namespace,
		Name:      service.Name,
		Labels:    map[string]string{labelExposure: service.Labels[labelExposure]},
		OwnerReferences: []metav1.OwnerReference{{
			APIVersion: "v1", Kind: "Service", Name: service.Name, UID: service.UID, Controller: new(true),
		}},
	}
}
