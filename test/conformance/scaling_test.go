package conformance

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/test/harness"
)

var soakDuration = flag.Duration("soak", 20*time.Second, "duration of the random burst test")

// delayHandler sleeps for ?ms=, and responds with its process ID, the process's invocation count and the request body.
const delayHandler = `globalThis.id ??= require('crypto').randomUUID();
	const call = globalThis.calls = (globalThis.calls ?? 0) + 1;
	await new Promise(done => setTimeout(done, Number(event.query.ms ?? 0)));
	return [id, call, event.rawBody].join(' ')`

// sendBurst sends requestCount concurrent POST requests to url, which the handler delays by delay. It asserts that
// each request receives its own response, and returns the response count for each process ID.
func sendBurst(s *harness.TestNamespace, url string, requestCount int, delay time.Duration) map[string]int {
	s.T.Helper()
	var (
		requestGroup    sync.WaitGroup
		mu              sync.Mutex
		countsByProcess = map[string]int{}
		failures        []string
	)
	for i := range requestCount {
		requestGroup.Go(func() {
			response, err := s.TrySend(s.T.Context(), http.MethodPost, fmt.Sprint(url, "?ms=", delay.Milliseconds()), strconv.Itoa(i))
			mu.Lock()
			defer mu.Unlock()
			if fields := strings.Fields(response.Body); err == nil && response.Status == http.StatusOK && len(fields) == 3 && fields[2] == strconv.Itoa(i) {
				countsByProcess[fields[0]]++
			} else {
				failures = append(failures, fmt.Sprint(time.Now().Format("15:04:05.000 "), response.Status, " ", response.Body, " ", err))
			}
		})
	}
	requestGroup.Wait()
	assert.Empty(s.T, failures[:min(len(failures), 5)], "%d of %d requests failed", len(failures), requestCount)
	return countsByProcess
}

func TestIdleFunction_ScalesToZeroAndFromZero(t *testing.T) {
	t.Parallel()
	harness.RequireFeatures(t, driver.CoreAutoscaler)
	s := harness.New(t)
	url := s.Deploy(harness.NewNodeFunction("orders", delayHandler, harness.WithScaleToZero(1))).Status.URL

	var processes []string
	for range 2 {
		s.WaitScaledToZero("orders")
		fields := strings.Fields(s.Send(http.MethodPost, url, "x").Body)
		require.Len(t, fields, 3)
		assert.Equal(t, "1", fields[1], "the request ran more than once, or in an old process")
		assert.NotContains(t, processes, fields[0])
		processes = append(processes, fields[0])
		time.Sleep(time.Second) // A warm pod responds before the status reports the scale from zero.
	}
}

func TestLongRequest_PreventsScaleToZero(t *testing.T) {
	t.Parallel()
	harness.RequireFeatures(t, driver.CoreAutoscaler)
	s := harness.New(t)
	url := s.Deploy(harness.NewNodeFunction("orders", delayHandler, harness.WithScaleToZero(1))).Status.URL

	var requestGroup sync.WaitGroup
	requestGroup.Go(func() { sendBurst(s, url, 1, 12*time.Second) })
	defer requestGroup.Wait()
	time.Sleep(6 * time.Second)
	s.WaitForFunction("orders", func(t *assert.CollectT, fn *v1alpha2.Function) { assert.EqualValues(t, 1, fn.Status.Replicas) })
}

func TestRequestDuringScaleToZero_IsServedOnce(t *testing.T) {
	t.Parallel()
	harness.RequireFeatures(t, driver.CoreAutoscaler)
	s := harness.New(t)
	url := s.Deploy(harness.NewNodeFunction("orders", delayHandler, harness.WithScaleToZero(1))).Status.URL

	// The values of pause span the time at which the one-second idle timeout stops the replica.
	responseCounts := map[string]int{}
	for pause := 900 * time.Millisecond; pause < 1800*time.Millisecond; pause += 100 * time.Millisecond {
		s.GetBody(url)
		time.Sleep(pause)
		response := s.Send(http.MethodPost, url, "x")
		require.Equal(t, http.StatusOK, response.Status, response.Body)
		responseCounts[response.Body]++
	}
	assert.Len(t, responseCounts, 9)
}

func TestBurstAtZero_IsQueuedAndRespectsMaxReplicas(t *testing.T) {
	t.Parallel()
	harness.RequireFeatures(t, driver.CoreAutoscaler)
	s := harness.New(t)
	url := s.Deploy(harness.NewNodeFunction("orders", delayHandler, harness.WithScaleToZero(3))).Status.URL
	s.WaitScaledToZero("orders")

	var requestGroup sync.WaitGroup
	requestGroup.Go(func() { sendBurst(s, url, 500, 15*time.Second) })
	defer requestGroup.Wait()
	defer s.StartLoad(url)()
	peakReplicas := 0
	s.WaitForFunction("orders", func(t *assert.CollectT, fn *v1alpha2.Function) {
		peakReplicas = max(peakReplicas, int(fn.Status.Replicas), len(s.ListReplicas(t, "orders")))
		assert.EqualValues(t, 3, fn.Status.Replicas)
	})
	requestGroup.Wait()
	assert.Len(t, sendBurst(s, url, 600, time.Second), 3, "new requests must be distributed over exactly the 3 replicas")
	assert.Equal(t, 3, peakReplicas)
}

func TestScaleDown_DrainsInFlightRequests(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	harness.RequireFeatures(t, driver.Draining)
	s := harness.New(t)
	withReplicas := func(replicaCount int) harness.Mutation {
		return func(f *v1alpha2.FunctionSpec) { f.Replicas = v1alpha2.NewReplicas(replicaCount) }
	}
	waitForReplicas := func(replicaCount int) {
		s.WaitForFunction("orders", func(t *assert.CollectT, fn *v1alpha2.Function) {
			assert.EqualValues(t, replicaCount, fn.Status.Replicas)
		})
	}
	url := s.Deploy(harness.NewNodeFunction("orders", delayHandler, withReplicas(4))).Status.URL
	waitForReplicas(4)

	stopLoad := s.StartLoad(url)
	var requestGroup sync.WaitGroup
	requestGroup.Go(func() { sendBurst(s, url, 40, 5*time.Second) })
	time.Sleep(time.Second)
	s.Edit("orders", withReplicas(1))
	waitForReplicas(1)
	requestGroup.Wait()
	stopLoad()
}

func TestScaleFromZero_ReportsFailureAndRecovers(t *testing.T) {
	t.Parallel()
	harness.RequireFeatures(t, driver.CoreAutoscaler)
	s := harness.New(t)
	s.ApplySecret("db", map[string]string{"STATE": "working"})
	url := s.Deploy(harness.NewInlineFunction("orders", v1alpha2.NodeJS26,
		`if (process.env.STATE !== 'working') throw new Error('no database'); exports.main = () => 'ok'`,
		harness.WithScaleToZero(1), withEnvFromSecret("db"))).Status.URL
	s.WaitScaledToZero("orders")

	s.ApplySecret("db", map[string]string{"STATE": "broken"})
	var response harness.Response
	s.WaitUntil(func(t *assert.CollectT) {
		response, _ = s.TrySend(s.T.Context(), http.MethodGet, url, "")
		if !assert.Equal(t, http.StatusServiceUnavailable, response.Status) {
			time.Sleep(5 * time.Second) // The replica started with the old STATE value. Wait for the next scale to zero.
		}
	})
	assert.Contains(t, response.Body, "HandlerFailed")
	assert.NotContains(t, response.Body, "no database")
	time.Sleep(3 * time.Second)
	s.WaitForFailure("orders", "no database")

	s.ApplySecret("db", map[string]string{"STATE": "working"})
	s.WaitForBody(url, "ok")
	s.WaitScaledToZero("orders")
}

func TestControllerOutage_ServesWarmRequestsAndQueuesColdRequests(t *testing.T) {
	harness.RequireFeatures(t, driver.CoreAutoscaler, driver.Pods)
	s := harness.New(t)
	s.Create(harness.NewNodeFunction("warm", delayHandler), harness.NewNodeFunction("cold", delayHandler, harness.WithScaleToZero(1)))
	warmURL, coldURL := s.WaitReady("warm").Status.URL, s.WaitScaledToZero("cold").Status.URL

	key := client.ObjectKey{Namespace: meta.SystemNamespace, Name: "polyfn-controller"}
	var controller appsv1.Deployment
	require.NoError(t, s.Client.Get(t.Context(), key, &controller))
	scaleController := func(replicas int32) {
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas))
		assert.NoError(t, s.Client.Patch(context.WithoutCancel(t.Context()), controller.DeepCopy(), patch))
	}
	defer scaleController(*controller.Spec.Replicas)
	stopLoad := s.StartLoad(warmURL)
	scaleController(0)
	s.WaitUntil(func(t *assert.CollectT) {
		var pods corev1.PodList
		require.NoError(t, s.Client.List(s.T.Context(), &pods, client.InNamespace(key.Namespace), client.MatchingLabels(controller.Spec.Selector.MatchLabels)))
		assert.Zero(t, apimeta.LenList(&pods))
	})

	var queuedRequests sync.WaitGroup
	queuedRequests.Go(func() { sendBurst(s, coldURL, 10, 0) })
	time.Sleep(2 * time.Second)
	assert.Empty(t, s.ListReplicas(t, "cold"))
	scaleController(*controller.Spec.Replicas)
	queuedRequests.Wait()
	stopLoad()
}

func TestRandomBursts_FailNoRequest(t *testing.T) {
	t.Parallel()
	harness.RequireFeatures(t, driver.CoreAutoscaler)
	s := harness.New(t)
	url := s.Deploy(harness.NewNodeFunction("orders", delayHandler, harness.WithScaleToZero(3))).Status.URL

	random := rand.New(rand.NewPCG(1, 2))
	generateDuration := func(limit time.Duration) time.Duration { return time.Duration(random.Int64N(int64(limit))) }
	requestCount, processes := 0, map[string]bool{}
	for deadline := time.Now().Add(*soakDuration); time.Now().Before(deadline) && !t.Failed(); {
		burstSize := 1 + random.IntN(1<<random.IntN(9))
		for process := range sendBurst(s, url, burstSize, generateDuration(500*time.Millisecond)) {
			processes[process] = true
		}
		requestCount += burstSize
		time.Sleep(generateDuration(4 * time.Second))
	}
	t.Logf("%d requests were served by %d processes in %s", requestCount, len(processes), *soakDuration)
	s.WaitScaledToZero("orders")
}

func withEnvFromSecret(name string) harness.Mutation {
	return func(f *v1alpha2.FunctionSpec) {
		f.EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{Name: name}}}
	}
}
