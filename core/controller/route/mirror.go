package route

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/apply"
)

// +kubebuilder:rbac:groups=discovery.k8s.io,resources=endpointslices,verbs=get;list;watch;create;update;patch;delete

// OpenShift requires this permission to write pod addresses into an EndpointSlice.
// +kubebuilder:rbac:groups=discovery.k8s.io,resources=endpointslices/restricted,verbs=create

// InternalURL returns the URL of the gateway's internal listener, for callers that name the Function in a header.
func InternalURL() string {
	return fmt.Sprintf("http://%s.%s.svc:%d", meta.GatewayName, meta.SystemNamespace, meta.GatewayPort)
}

const (

	// sliceManager is the managed-by label value that makes Kubernetes' controllers ignore the mirrored slices.
	sliceManager = "route.polyfn.io"
	// mirrorWorkerCount is high because a terminating gateway must be removed from every EndpointSlice within its
	// termination grace period.
	mirrorWorkerCount = 16
)

// endpointMirror copies the gateways' addresses into the EndpointSlice of each Service that routes to them, because a
// Service cannot select pods in another namespace. It is separate from the Function reconciler, so that a gateway
// rollout is never queued behind other work.
type endpointMirror struct {
	client client.Client
}

func addEndpointMirror(mgr manager.Manager, enqueue driver.EnqueueFunc) error {
	m := endpointMirror{client: mgr.GetClient()}
	deleteHandler := handler.Funcs{
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, _ workqueue.TypedRateLimitingInterface[reconcile.Request]) {
			if isMirrored(e.Object) {
				enqueue(types.NamespacedName{Namespace: e.Object.GetNamespace(), Name: e.Object.GetLabels()[meta.LabelFunction]})
			}
		},
	}
	return builder.ControllerManagedBy(mgr).
		Named("gateway-endpoints").
		WithOptions(controller.Options{MaxConcurrentReconciles: mirrorWorkerCount}).
		Watches(&discoveryv1.EndpointSlice{}, handler.EnqueueRequestsFromMapFunc(m.mapToMirroredSlices)).
		Watches(&discoveryv1.EndpointSlice{}, deleteHandler).
		Complete(m)
}

func (m endpointMirror) mapToMirroredSlices(ctx context.Context, changedSlice client.Object) []reconcile.Request {
	if isMirrored(changedSlice) {
		return []reconcile.Request{{NamespacedName: client.ObjectKeyFromObject(changedSlice)}}
	}
	if changedSlice.GetNamespace() != meta.SystemNamespace || changedSlice.GetLabels()[discoveryv1.LabelServiceName] != meta.GatewayName {
		return nil
	}
	var mirroredSlices discoveryv1.EndpointSliceList
	if err := m.client.List(ctx, &mirroredSlices, client.MatchingLabels{discoveryv1.LabelManagedBy: sliceManager}, client.UnsafeDisableDeepCopy); err != nil {
		log.FromContext(ctx).Error(err, "Cannot list EndpointSlices")
	}
	requests := make([]reconcile.Request, len(mirroredSlices.Items))
	for i := range mirroredSlices.Items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&mirroredSlices.Items[i])
	}
	return requests
}

// Reconcile implements reconcile.Reconciler.
func (m endpointMirror) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var currentSlice discoveryv1.EndpointSlice
	if err := m.client.Get(ctx, request.NamespacedName, &currentSlice); err != nil || !isMirrored(&currentSlice) {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	desiredSlice := currentSlice.DeepCopy()
	if err := setGatewayEndpoints(ctx, m.client, desiredSlice); err != nil || equality.Semantic.DeepEqual(&currentSlice, desiredSlice) {
		return reconcile.Result{}, err
	}
	err := m.client.Update(ctx, desiredSlice, client.FieldOwner(apply.FieldManager))
	if apierrors.IsConflict(err) {
		return reconcile.Result{}, nil // The newer version triggers another reconciliation.
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}

func newGatewaySlice(placement driver.Placement) *discoveryv1.EndpointSlice {
	return &discoveryv1.EndpointSlice{ObjectMeta: placement.ObjectMeta(driver.ChildName(placement.Function.Name, "gateway"), map[string]string{
		discoveryv1.LabelServiceName: placement.Function.Name,
		discoveryv1.LabelManagedBy:   sliceManager,
	})}
}

// setGatewayEndpoints sets the endpoints of slice to the ready gateways or, if there are none, to the terminating
// gateways that are still serving.
func setGatewayEndpoints(ctx context.Context, cachedReader client.Reader, slice *discoveryv1.EndpointSlice) error {
	var sources discoveryv1.EndpointSliceList
	err := cachedReader.List(ctx, &sources, client.InNamespace(meta.SystemNamespace), client.MatchingLabels{discoveryv1.LabelServiceName: meta.GatewayName})
	if err != nil {
		return fmt.Errorf("list the gateway's endpoints: %w", err)
	}
	var readyEndpoints, terminatingEndpoints []discoveryv1.Endpoint
	for _, source := range sources.Items {
		for _, endpoint := range source.Endpoints {
			endpoint.Hints = nil // Hints are specific to the gateway Service's traffic policy.
			switch {
			case source.AddressType != slice.AddressType:
			case isReady(endpoint):
				readyEndpoints = append(readyEndpoints, endpoint)
			case ptr.Deref(endpoint.Conditions.Serving, false):
				terminatingEndpoints = append(terminatingEndpoints, endpoint)
			}
		}
	}
	if slice.Endpoints = readyEndpoints; len(readyEndpoints) == 0 {
		slice.Endpoints = terminatingEndpoints
	}
	slices.SortFunc(slice.Endpoints, func(a, b discoveryv1.Endpoint) int { return strings.Compare(a.Addresses[0], b.Addresses[0]) })
	slice.Ports = []discoveryv1.EndpointPort{{Name: new(portName), Protocol: new(corev1.ProtocolTCP), Port: new(int32(meta.GatewayPort))}}
	return nil
}

func isMirrored(slice client.Object) bool {
	return slice.GetLabels()[discoveryv1.LabelManagedBy] == sliceManager
}

func isReady(endpoint discoveryv1.Endpoint) bool { return ptr.Deref(endpoint.Conditions.Ready, true) }
