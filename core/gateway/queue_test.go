package gateway

import (
	"context"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polyfn/polyfn/api/meta"
	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/protocol/control"
	"github.com/polyfn/polyfn/test/testutil"
)

func newScaledToZeroTarget() routing.Target {
	return routing.Target{Revision: "r1", Weight: 100, Autoscaled: true}
}

func newPodsTarget(port int32) routing.Target {
	target := newScaledToZeroTarget()
	target.Upstream.Pods = &routing.PodsUpstream{Port: port}
	return target
}

func newOrdersPod(ready bool) *corev1.Pod {
	pod := newLocalPod("shop", "orders-1")
	pod.Labels = driver.RevisionSelector("orders", "r1")
	if ready {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	}
	return pod
}

func (f *fixture) queueRequest() <-chan testResponse {
	f.t.Helper()
	previousCount := f.balancer.CountQueued()
	pendingResponse := sendAsync(func() testResponse { return f.get("/shop/orders") })
	f.waitForQueued(previousCount + 1)
	return pendingResponse
}

func TestQueue_ServesBurstExactlyOnce(t *testing.T) {
	const burstSize = 300
	f := newFixture(t)
	f.setRoute(newScaledToZeroTarget())
	var servedCount atomic.Int32
	address := startUpstream(t, func(w http.ResponseWriter, request *http.Request) {
		servedCount.Add(1)
		body, _ := io.ReadAll(request.Body)
		_, _ = w.Write(body)
	})
	f.controlServer.OnScaleFromZero(func(key control.RevisionKey) {
		if f.balancer.CountQueued() == burstSize {
			f.controlServer.SetExtraEndpoints(key, []string{address})
		}
	})
	var callers sync.WaitGroup
	for n := range burstSize {
		callers.Go(func() {
			assert.Equal(t, strconv.Itoa(n), f.sendRequest(http.MethodPost, "/shop/orders", strings.NewReader(strconv.Itoa(n))).body)
		})
	}
	callers.Wait()
	assert.EqualValues(t, burstSize, servedCount.Load())
	f.waitForOpen(0)
}

func TestQueue_DoesNotReadBody(t *testing.T) {
	f := newFixture(t)
	f.setRoute(newScaledToZeroTarget())
	conn := dialRaw(t, f.publicAddress).send("POST /shop/orders HTTP/1.1\nHost: x\nExpect: 100-continue\nContent-Length: 2\n\n")
	f.waitForQueued(1)
	f.controlServer.SetFailure(orders, "broken")
	assert.Equal(t, http.StatusServiceUnavailable, conn.readResponse().status, "a read of the body would have sent 100 first")
}

func TestQueue_RejectedRequestDoesNotScaleFromZero(t *testing.T) {
	f := newFixture(t)
	f.setRoute(newScaledToZeroTarget(), withKey("sesame"))
	require.Equal(t, http.StatusUnauthorized, f.get("/shop/orders").status)
	assert.Empty(t, f.balancer.CollectLoads())
	assert.Empty(t, f.controlServer.Snapshot().Revisions)
}

func TestQueue_Returns429WhenFull(t *testing.T) {
	f := newFixture(t, func(_ *Options, limits *limits) { limits.queued.PerFunction = 2 })
	f.setRoute(newScaledToZeroTarget())
	firstResponse, secondResponse := f.queueRequest(), f.queueRequest()
	rejection := f.get("/shop/orders")
	assert.Equal(t, http.StatusTooManyRequests, rejection.status)
	assert.Equal(t, "1", rejection.header.Get("Retry-After"))
	f.controlServer.SetExtraEndpoints(orders, []string{startUpstream(t, newStaticHandler("ok"))})
	assert.Equal(t, "okok", (<-firstResponse).body+(<-secondResponse).body)
}

func TestScaleFromZero_FailureReturns503WithCause(t *testing.T) {
	f := newFixture(t)
	f.setRoute(newScaledToZeroTarget())
	queuedResponse := f.queueRequest()
	f.controlServer.SetFailure(orders, `the Secret "db" is missing`)
	actual := <-queuedResponse
	assert.Equal(t, http.StatusServiceUnavailable, actual.status)
	assert.Contains(t, actual.body, `the Secret "db" is missing`)

	f.waitForOpen(0)
	var scaleRequested atomic.Bool
	f.controlServer.OnScaleFromZero(func(control.RevisionKey) { scaleRequested.Store(true) })
	assert.Equal(t, http.StatusServiceUnavailable, f.get("/shop/orders").status)
	testutil.WaitUntilTrue(t, scaleRequested.Load, "a rejected request must still trigger scale from zero")
}

func TestScaleFromZero_TimeoutReturns503(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.setRoute(newScaledToZeroTarget(), withOneSecondTimeout)
	f.controlServer.SetDelayCause(orders, "no node has room")
	testutil.WaitUntilTrue(t, func() bool {
		start := time.Now()
		actual := f.get("/shop/orders")
		assert.Equal(t, http.StatusServiceUnavailable, actual.status)
		assert.GreaterOrEqual(t, time.Since(start), time.Second)
		return strings.Contains(actual.body, "no node has room")
	})
}

func TestQueue_FollowsRouteUpdates(t *testing.T) {
	f := newFixture(t)
	f.setRoute(newScaledToZeroTarget())
	queuedResponse := f.queueRequest()
	f.setRoute(newTarget("r2", startUpstream(t, newStaticHandler("fixed"))))
	assert.Equal(t, "fixed", (<-queuedResponse).body)

	object := f.setRoute(newScaledToZeroTarget())
	queuedResponse = f.queueRequest()
	f.updateRoute(object, nil)
	assert.Equal(t, http.StatusNotFound, (<-queuedResponse).status)
}

func TestQueue_DisconnectReleasesSlot(t *testing.T) {
	f := newFixture(t)
	f.setRoute(newScaledToZeroTarget())
	conn := dialRaw(t, f.publicAddress).send("GET /shop/orders HTTP/1.1\nHost: x\n\n")
	f.waitForQueued(1)
	require.NoError(t, conn.Close())
	f.waitForQueued(0)
}

func TestPod_ReceivesRequestsOncePortIsOpen(t *testing.T) {
	f, address := newFixture(t), allocateAddress(t)
	f.setRoute(newPodsTarget(parsePort(t, address)))
	f.updatePod(nil, newOrdersPod(false))
	queuedResponse := f.queueRequest()
	startUpstreamAt(t, address, newStaticHandler("ok"))
	assert.Equal(t, "ok", (<-queuedResponse).body)
}

func TestPod_IneligibleReceivesNoRequests(t *testing.T) {
	newModifiedPod := func(ready bool, mutate func(*corev1.Pod)) *corev1.Pod {
		pod := newOrdersPod(ready)
		mutate(pod)
		return pod
	}
	for name, history := range map[string][]*corev1.Pod{
		"terminating":      {newOrdersPod(true), newModifiedPod(true, func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.Now()) })},
		"turned unready":   {newOrdersPod(true), newOrdersPod(false), newOrdersPod(false)},
		"deleted":          {newOrdersPod(true), nil},
		"relabelled":       {newOrdersPod(true), newModifiedPod(true, func(p *corev1.Pod) { p.Labels[meta.LabelRevision] = "r2" })},
		"other namespace":  {newModifiedPod(true, func(p *corev1.Pod) { p.Namespace = "intruder" })},
		"node's address":   {newModifiedPod(true, func(p *corev1.Pod) { p.Spec.HostNetwork = true })},
		"starting sidecar": {newModifiedPod(false, func(p *corev1.Pod) { p.Spec.Containers = append(p.Spec.Containers, corev1.Container{}) })},
		"starting native sidecar": {newModifiedPod(false, func(p *corev1.Pod) {
			p.Spec.InitContainers = []corev1.Container{{}, {RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}}
		})},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.setRoute(newPodsTarget(parsePort(t, startUpstream(t, newStaticHandler("wrong pod")))))
			var previousPod *corev1.Pod
			for _, pod := range history {
				if pod != nil {
					trimmedPod, err := trimPod(pod)
					require.NoError(t, err)
					pod, _ = trimmedPod.(*corev1.Pod)
				}
				f.updatePod(previousPod, pod)
				previousPod = pod
			}
			queuedResponse := f.queueRequest()
			f.waitForOpen(1)
			f.controlServer.SetExtraEndpoints(orders, []string{startUpstream(t, newStaticHandler("new instance"))})
			assert.Equal(t, "new instance", (<-queuedResponse).body)
		})
	}
}

func TestPod_RemovalKeepsInFlightRequest(t *testing.T) {
	f, unblockHandler := newFixture(t), make(chan struct{})
	f.setRoute(newPodsTarget(parsePort(t, startUpstream(t, func(w http.ResponseWriter, request *http.Request) {
		<-unblockHandler
		newStaticHandler("finished")(w, request)
	}))))
	f.updatePod(nil, newOrdersPod(true))
	pendingResponse := sendAsync(func() testResponse { return f.get("/shop/orders") })
	f.waitForOpen(1)
	f.updatePod(newOrdersPod(true), nil)
	f.setRoute(newTarget("r2", startUpstream(t, newStaticHandler("new"))))
	testutil.WaitUntilTrue(t, func() bool { return f.controlServer.IsAcknowledged(orders.FunctionName(), f.generation) })
	assert.Equal(t, 1, f.controlServer.Snapshot().Revisions[orders].Open, "the controller must not consider the old revision drained")
	close(unblockHandler)
	assert.Equal(t, "finished", (<-pendingResponse).body)
	f.waitForOpen(0)
}

func TestOverride_IsClearedOnPodDeletion(t *testing.T) {
	f, warmPod := newFixture(t), newLocalPod("shop", "spare")
	f.setRoute(newScaledToZeroTarget())
	f.updatePod(nil, warmPod)
	f.controlServer.SetExtraEndpoints(orders, []string{startUpstream(t, newStaticHandler("spare"))})
	require.Equal(t, "spare", f.get("/shop/orders").body)
	f.updatePod(warmPod, nil)
	f.queueRequest()
}

func TestBalancing_SelectsLeastBusyInstance(t *testing.T) {
	f, startedInstances, unblockHandler := newFixture(t), make(chan string, 1), make(chan struct{})
	defer close(unblockHandler)
	startInstance := func(name string) string {
		return startUpstream(t, func(w http.ResponseWriter, request *http.Request) {
			if request.URL.Path == "/long" {
				startedInstances <- name
				<-unblockHandler
			}
			newStaticHandler(name)(w, request)
		})
	}
	f.setRoute(newTarget("r1", startInstance("a"), startInstance("b"), startInstance("c")))
	sendAsync(func() testResponse { return f.get("/shop/orders/long") })
	busyInstance, counts := <-startedInstances, map[string]int{}
	for range 30 {
		counts[f.get("/shop/orders").body]++
	}
	assert.NotContains(t, counts, busyInstance)
	assert.Len(t, counts, 2)
}

func TestDrain_FailsNoRequest(t *testing.T) {
	f := newFixture(t, func(options *Options, _ *limits) {
		options.IdlePeriod, options.GracePeriod = 3*time.Second, testutil.Timeout
	})
	unblockHandler := make(chan struct{})
	f.routeToHandler(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/long" {
			<-unblockHandler
		}
		newStaticHandler("ok")(w, request)
	})
	const request = "GET /shop/orders HTTP/1.1\nHost: x\n\n"
	reusedConn, idleConn := dialRaw(t, f.publicAddress), dialRaw(t, f.publicAddress)
	require.Equal(t, "okok", reusedConn.send(request).readResponse().body+idleConn.send(request).readResponse().body)
	longResponse := sendAsync(func() testResponse { return f.get("/shop/orders/long") })
	f.waitForOpen(1)

	go f.stop()
	testutil.WaitUntilTrue(t, f.listeners.draining.Load)
	for _, conn := range []*rawConn{reusedConn, dialRaw(t, f.publicAddress)} {
		assert.Equal(t, "ok", conn.send(request).readResponse().body)
		conn.requireClosed()
	}
	idleConn.requireClosed()
	assert.Equal(t, 1, f.controlServer.Snapshot().Revisions[orders].Open, "a draining gateway must report its open requests")
	close(unblockHandler)
	assert.Equal(t, "ok", (<-longResponse).body)
}

func TestDrain_WaitsForEndpointRemoval(t *testing.T) {
	const idlePeriod = 10 * time.Millisecond
	var controllerUp atomic.Bool
	f := newFixture(t, func(options *Options, _ *limits) {
		dial := options.Controller
		options.IdlePeriod, options.Controller = idlePeriod, func(ctx context.Context) (net.Conn, error) {
			if !controllerUp.Load() {
				return nil, io.EOF
			}
			return dial(ctx)
		}
	})
	f.routeToHandler(newStaticHandler("ok"))
	require.Equal(t, "ok", f.get("/shop/orders").body, "warm requests need no controller")
	go f.stop()
	time.Sleep(2 * maxIdlePeriods * idlePeriod)
	assert.Equal(t, "ok", f.get("/shop/orders").body)
	controllerUp.Store(true)
	testutil.WaitUntilTrue(t, func() bool { return !f.Ready() })
}
