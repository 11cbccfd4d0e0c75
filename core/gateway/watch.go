package gateway

import (
	"context"
	"fmt"
	"net"
	"slices"

	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	operator "github.com/polyfn/polyfn/api/operator/v1alpha1"
	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/gateway/balance"
	"github.com/polyfn/polyfn/core/protocol/control"
)

// defaultServerless names the Serverless that configures the metrics endpoint, since metrics cover every Function.
const defaultServerless = "default"

// CacheScopes returns the scopes for the cache of a gateway in a cluster.
func CacheScopes(namespace string) map[client.Object]cache.ByObject {
	return map[client.Object]cache.ByObject{
		&routing.FunctionRoute{}: {Transform: cache.TransformStripManagedFields()},
		&operator.Serverless{}:   {Namespaces: map[string]cache.Config{namespace: {}}},
		&corev1.Pod{}:            {Transform: trimPod},
	}
}

// startWatches returns once all existing objects have been applied.
func (g *Gateway) startWatches(ctx context.Context) error {
	if g.options.Internal != nil {
		if err := watchKind(ctx, g.options.Cache, &corev1.Pod{}, g.updatePod); err != nil {
			return err
		}
	}
	if err := watchKind(ctx, g.options.Cache, &operator.Serverless{}, g.updateServerless); err != nil {
		return err
	}
	return watchKind(ctx, g.options.Cache, &routing.FunctionRoute{}, g.updateRoute)
}

// watchKind calls update for each change to an object of kind. oldObject is nil on creation, and newObject is nil on
// deletion.
func watchKind[T client.Object](ctx context.Context, informers cache.Informers, kind T, update func(oldObject, newObject T)) error {
	castObject := func(object any) T {
		if tombstone, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
			object = tombstone.Obj
		}
		result, _ := object.(T)
		return result
	}
	informer, err := informers.GetInformer(ctx, kind, cache.BlockUntilSynced(false))
	if err != nil {
		return fmt.Errorf("watch %T: %w", kind, err)
	}
	registration, err := informer.AddEventHandlerWithResyncPeriod(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(newObject any) { update(castObject(nil), castObject(newObject)) },
		UpdateFunc: func(oldObject, newObject any) { update(castObject(oldObject), castObject(newObject)) },
		DeleteFunc: func(oldObject any) { update(castObject(oldObject), castObject(nil)) },
	}, 0)
	if err != nil {
		return fmt.Errorf("watch %T: %w", kind, err)
	}
	if !toolscache.WaitForCacheSync(ctx.Done(), registration.HasSynced) {
		return ctx.Err()
	}
	return nil
}

func (g *Gateway) updateRoute(oldObject, newObject *routing.FunctionRoute) {
	var nextRoute *route
	if newObject != nil {
		oldObject, nextRoute = newObject, g.compileRoute(newObject)
		if public := newObject.Spec.Public; public != nil {
			g.openPublicListener(public.Port)
		}
	}
	name := client.ObjectKeyFromObject(oldObject)
	if replacedRoute := g.routes.replace(name, nextRoute); replacedRoute != nil {
		for _, oldRevision := range replacedRoute.revisions {
			if nextRoute == nil || !slices.Contains(nextRoute.revisions, oldRevision) {
				g.balancer.DeleteRoute(control.NewRevisionKey(name, oldRevision))
			}
		}
		if nextRoute == nil {
			replacedRoute.functionMetrics.remove()
		}
	}
	g.pendingReport.markRouteChanged(name)
}

func (g *Gateway) openPublicListener(port int32) {
	if g.options.Internal == nil {
		return
	}
	host, _, _ := net.SplitHostPort(g.options.Internal.Addr().String())
	g.listeners.openPort(host, port, g.newHandler(func(c *exchange) *responseError { return g.admitPublic(c, port) }))
}

func (g *Gateway) updateServerless(oldServerless, newServerless *operator.Serverless) {
	var endpoints telemetryEndpoints
	var caBundle string
	if newServerless != nil {
		oldServerless = newServerless
		endpoints.traces, caBundle = newServerless.Status.TracingEndpoint, newServerless.Status.CABundle
	}
	if oldServerless.Namespace != g.options.Namespace {
		return
	}
	if newServerless != nil && newServerless.Status.Exposure.ListenerPort != 0 {
		// The listener must pass the load balancer's health check before the first Function uses it.
		g.openPublicListener(newServerless.Status.Exposure.ListenerPort)
	}
	if newServerless != nil && newServerless.Name == defaultServerless {
		endpoints.metrics = newServerless.Status.MetricsEndpoint
	}
	g.exporters.configureExporter(oldServerless.Name, endpoints, caBundle)
	g.checker.SetCABundle(oldServerless.Name, caBundle)
}

func (g *Gateway) updatePod(oldPod, newPod *corev1.Pod) {
	g.callers.updatePod(oldPod, newPod)
	oldKey, wasServing := getServingKey(oldPod)
	key, isServing := getServingKey(newPod)
	if isServing {
		g.balancer.SetPod(key, string(newPod.UID), balance.Pod{
			IP:    newPod.Status.PodIP,
			Ready: slices.ContainsFunc(newPod.Status.Conditions, isReady),
			// With a sidecar, an open port does not imply readiness: the sidecar may accept connections before the
			// handler has loaded, or the handler may depend on it.
			ListensWhenLoaded: len(newPod.Spec.Containers) == 1 && !slices.ContainsFunc(newPod.Spec.InitContainers, isSidecar),
		})
	}
	if wasServing && (!isServing || key != oldKey || oldPod.UID != newPod.UID) {
		g.balancer.RemovePod(oldKey, string(oldPod.UID))
	}
	// A pod can be added to an endpoint override and start terminating before its address is reported.
	for _, pod := range []*corev1.Pod{oldPod, newPod} {
		if pod != nil && pod.Status.PodIP != "" && !isActivePod(newPod) && !g.callers.isInUse(pod.Status.PodIP) {
			g.balancer.ClearOverrides(pod.Status.PodIP)
		}
	}
}

// getServingKey returns the revision that pod may serve requests for.
func getServingKey(pod *corev1.Pod) (control.RevisionKey, bool) {
	if !isActivePod(pod) {
		return control.RevisionKey{}, false
	}
	key := control.RevisionKey{Namespace: pod.Namespace, Function: pod.Labels[meta.LabelFunction], Revision: pod.Labels[meta.LabelRevision]}
	return key, key.Function != "" && key.Revision != ""
}

// hasOwnAddress reports whether pod has exclusive use of its IP address: it has not terminated and does not use the
// host network.
func hasOwnAddress(pod *corev1.Pod) bool {
	return pod != nil && pod.Status.PodIP != "" && !pod.Spec.HostNetwork &&
		pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}

func isActivePod(pod *corev1.Pod) bool { return hasOwnAddress(pod) && pod.DeletionTimestamp == nil }

func isReady(condition corev1.PodCondition) bool {
	return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
}

func isSidecar(container corev1.Container) bool { return container.RestartPolicy != nil }

// trimPod keeps only the fields that the gateway reads. The gateway caches every pod in the cluster, so this bounds
// its memory and excludes other workloads' environment variables.
func trimPod(object any) (any, error) {
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return object, nil
	}
	trimmedPod := &corev1.Pod{
		Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion,
		CreationTimestamp: pod.CreationTimestamp, DeletionTimestamp: pod.DeletionTimestamp,
		Spec:   corev1.PodSpec{HostNetwork: pod.Spec.HostNetwork},
		Status: corev1.PodStatus{Phase: pod.Status.Phase, PodIP: pod.Status.PodIP, PodIPs: pod.Status.PodIPs},
	}
	if revision := pod.Labels[meta.LabelRevision]; revision != "" {
		trimmedPod.Labels = driver.RevisionSelector(pod.Labels[meta.LabelFunction], revision)
		trimmedPod.Spec.Containers = make([]corev1.Container, len(pod.Spec.Containers))
		if i := slices.IndexFunc(pod.Spec.InitContainers, isSidecar); i >= 0 {
			trimmedPod.Spec.InitContainers = []corev1.Container{{RestartPolicy: pod.Spec.InitContainers[i].RestartPolicy}}
		}
		if i := slices.IndexFunc(pod.Status.Conditions, isReady); i >= 0 {
			trimmedPod.Status.Conditions = []corev1.PodCondition{pod.Status.Conditions[i]}
		}
	}
	return trimmedPod, nil
}
