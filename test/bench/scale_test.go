package bench

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/test/harness"
)

const (
	// writerCount equals the controller's worker count.
	writerCount           = 16
	functionsPerNamespace = 100
)

func runInParallel(b *testing.B, count int, action func(n int) error) {
	b.Helper()
	var group errgroup.Group
	group.SetLimit(writerCount)
	for n := range count {
		group.Go(func() error { return action(n) })
	}
	require.NoError(b, group.Wait())
}

func formatTeamNamespace(n int) string { return fmt.Sprint("team-", n/functionsPerNamespace) }

func (a *apiServer) createNamespaces(functionCount int) {
	for n := 0; n < functionCount; n += functionsPerNamespace {
		require.NoError(a.b, a.client.Create(a.b.Context(), &corev1.Namespace{Name: formatTeamNamespace(n)}))
	}
}

func withNoReplicas(s *v1alpha2.FunctionSpec) { s.Replicas = v1alpha2.NewReplicas(0) }

// newIdleFunction returns a Function with no replicas and unique source, and therefore a unique image.
func newIdleFunction(namespace, name string) *v1alpha2.Function {
	fn := harness.NewNodeFunction(name, "return '"+name+"'", harness.WithAPIKey, withNoReplicas)
	fn.Namespace = namespace
	return fn
}

// measureTimeToReady creates count Functions, and returns the duration until the last is Ready.
func (i *installation) measureTimeToReady(count int, newFunction func(n int) *v1alpha2.Function) time.Duration {
	var list v1alpha2.FunctionList
	require.NoError(i.b, i.client.List(i.b.Context(), &list, client.Limit(1)))
	watcher, err := i.client.Watch(i.b.Context(), &list, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.ResourceVersion}})
	require.NoError(i.b, err)
	defer watcher.Stop()
	readyCount := make(chan int, 1)
	go func() {
		readyFunctions := map[client.ObjectKey]bool{}
		defer func() { readyCount <- len(readyFunctions) }()
		for event := range watcher.ResultChan() {
			if fn, ok := event.Object.(*v1alpha2.Function); ok && apimeta.IsStatusConditionTrue(fn.Status.Conditions, v1alpha2.ConditionReady) {
				if readyFunctions[client.ObjectKeyFromObject(fn)] = true; len(readyFunctions) == count {
					return
				}
			}
		}
	}()
	start := time.Now()
	runInParallel(i.b, count, func(n int) error { return i.client.Create(i.b.Context(), newFunction(n)) })
	defer time.AfterFunc(time.Minute+time.Duration(count)*time.Second/4, watcher.Stop).Stop()
	require.Equal(i.b, count, <-readyCount, "Functions that became Ready\n%s", driver.TruncateMiddle(i.controller.Log(), 4000))
	return time.Since(start)
}

func (i *installation) measureSingleDeploy(prefix string) float64 {
	var samples []time.Duration
	for n := range 21 {
		time.Sleep(100 * time.Millisecond)
		samples = append(samples, i.measureTimeToReady(1, func(int) *v1alpha2.Function { return newIdleFunction("default", fmt.Sprint(prefix, n)) }))
	}
	return Millis(Percentile(samples[1:], 50))
}

var reconcileCountPattern = regexp.MustCompile(`(?m)^controller_runtime_reconcile_time_seconds_count\{controller="function"\} (\S+)`)

// waitUntilIdle returns once the controller's reconcile count is at least minReconcileCount and has stopped increasing.
func (i *installation) waitUntilIdle(minReconcileCount int) {
	for previousCount, currentCount := -1.0, 0.0; currentCount < float64(minReconcileCount) || currentCount != previousCount; time.Sleep(2 * time.Second) {
		i.controller.startTime = time.Now()
		if metrics, _ := i.controller.WaitForURL("http://" + i.metrics + "/metrics"); reconcileCountPattern.MatchString(metrics) {
			previousCount, currentCount = currentCount, parseNumber(i.b, reconcileCountPattern, metrics)
		}
	}
}

// countWritesSince returns the number of writes since the snapshot previousCounts, and logs them by verb and
// resource.
func (i *installation) countWritesSince(previousCounts map[string]float64) (total float64) {
	for request, count := range i.countWrites() {
		if count -= previousCounts[request]; count > 0 && request != "POST functions" {
			i.b.Logf("%.0f %s", count, request)
			total += count
		}
	}
	return total
}

// listOwnedObjects returns each Function in the team namespaces, followed by the objects that it owns.
func (i *installation) listOwnedObjects() (groups [][]client.Object) {
	index := map[client.ObjectKey]int{}
	for _, list := range []client.ObjectList{
		&v1alpha2.FunctionList{}, &corev1.SecretList{}, &appsv1.ControllerRevisionList{}, &corev1.ServiceAccountList{},
		&appsv1.DeploymentList{}, &corev1.ServiceList{}, &routing.FunctionRouteList{},
	} {
		require.NoError(i.b, i.client.List(i.b.Context(), list))
		require.NoError(i.b, apimeta.EachListItem(list, func(item runtime.Object) error {
			obj := item.(client.Object)
			if !strings.HasPrefix(obj.GetNamespace(), "team-") {
				return nil
			}
			if _, ok := obj.(*v1alpha2.Function); ok {
				index[client.ObjectKeyFromObject(obj)], groups = len(groups), append(groups, []client.Object{obj})
			} else {
				groupIndex := index[client.ObjectKey{Namespace: obj.GetNamespace(), Name: obj.GetLabels()[meta.LabelFunction]}]
				groups[groupIndex] = append(groups[groupIndex], obj)
			}
			return nil
		}))
	}
	return groups
}

// measurePlainClient returns the time to create groups, including each Function's status, in a new API server. It
// builds no image.
func measurePlainClient(b *testing.B, groups [][]client.Object) time.Duration {
	b.Helper()
	server := startAPIServer(b)
	server.createNamespaces(len(groups))
	start := time.Now()
	runInParallel(b, len(groups), func(n int) error {
		fn := groups[n][0].(*v1alpha2.Function)
		status := fn.Status.DeepCopy()
		for _, obj := range groups[n] {
			obj.SetResourceVersion("")
			obj.SetManagedFields(nil)
			if service, ok := obj.(*corev1.Service); ok {
				service.Spec.ClusterIP, service.Spec.ClusterIPs = "", nil
			}
			if err := server.client.Create(b.Context(), obj); err != nil {
				return err
			}
		}
		fn.Status = *status
		return server.client.Status().Update(b.Context(), fn)
	})
	return time.Since(start)
}

func (i *installation) createUnrelatedObjects(count int) {
	runInParallel(i.b, count, func(n int) error {
		objectMeta, data := metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint("unrelated-", n)}, map[string]string{"data": strings.Repeat("x", 2048)}
		if n%2 == 0 {
			return i.client.Create(i.b.Context(), &corev1.Secret{ObjectMeta: objectMeta, StringData: data})
		}
		return i.client.Create(i.b.Context(), &corev1.ConfigMap{ObjectMeta: objectMeta, Data: data})
	})
}

func BenchmarkScale(b *testing.B) {
	for _, count := range []int{500, 5000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) { measureScale(b, count) })
	}
}

func measureScale(b *testing.B, count int) {
	b.Helper()
	i := startInstallation(b)
	i.createNamespaces(count)
	baselineMillis := i.measureSingleDeploy("alone-")

	previousCounts := i.countWrites()
	elapsed := i.measureTimeToReady(count, func(n int) *v1alpha2.Function {
		return newIdleFunction(formatTeamNamespace(n), fmt.Sprint("function-", n))
	})
	i.waitUntilIdle(count)
	writeCount, controllerPSS, gatewayPSS := i.countWritesSince(previousCounts), i.controller.PSS(), i.gateway.PSS()
	loadedMillis := i.measureSingleDeploy("among-")

	measureRestart := func() (controllerPSS, gatewayPSS, writeCount float64) {
		i.stopComponents()
		previousCounts := i.countWrites()
		i.startComponents()
		i.waitUntilIdle(count)
		return i.controller.PSS(), i.gateway.PSS(), i.countWritesSince(previousCounts)
	}
	restartedController, restartedGateway, restartWrites := measureRestart()
	i.createUnrelatedObjects(4 * count)
	controllerWithUnrelated, gatewayWithUnrelated, _ := measureRestart()
	groups := i.listOwnedObjects()
	i.stopComponents()

	Report(fmt.Sprint(count, " Functions with no replicas"),
		Row{Measure: "apply to all Ready, s, vs. a plain client", Polyfn: elapsed.Seconds(), Peer: measurePlainClient(b, groups).Seconds(), AtMost: 1.5},
		Row{Measure: "writes per Function, vs. the limit", Polyfn: writeCount / float64(count), Peer: 12, AtMost: 1},
		Row{Measure: "writes on a restart, vs. the number of Functions", Polyfn: restartWrites, Peer: float64(count)},
		Row{Measure: "one more Function, ms, vs. one alone", Polyfn: loadedMillis, Peer: baselineMillis, AtMost: 1.2},
		Row{Measure: "controller PSS MiB, vs. the limit", Polyfn: controllerPSS, Peer: 300, AtMost: 1},
		Row{Measure: "gateway PSS MiB, vs. the limit", Polyfn: gatewayPSS, Peer: 150, AtMost: 1},
		Row{Measure: fmt.Sprint("controller MiB, restarted among ", 4*count, " unrelated objects, vs. none"), Polyfn: controllerWithUnrelated, Peer: restartedController},
		Row{Measure: "gateway MiB, the same", Polyfn: gatewayWithUnrelated, Peer: restartedGateway},
	)
}
