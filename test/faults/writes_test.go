package faults

import (
	"cmp"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/test/harness"
)

// A faultSchedule with firstFaultIndex blocks the first write. lastFaultIndex exceeds the write count of every
// operation, excluding the writes of the OCI resource controllers.
const firstFaultIndex, lastFaultIndex = -3, 12

// testCase holds a namespace in which fault injection starts at write faultIndex of every operation.
type testCase struct {
	*harness.TestNamespace
	faultIndex int
	// sourceServerless and targetServerless name the Function's Serverless before and after the migration. baseline
	// runs the same operations without faults, and is nil in the baseline itself.
	sourceServerless, targetServerless string
	baseline                           *testCase
}

// testRun runs each operation on all cases concurrently, so that they share one controller restart.
type testRun struct {
	*testing.T
	injector *faultInjector
	cases    []*testCase
}

func TestController_ConvergesAfterFailureOrCrashAtEveryWrite(t *testing.T) {
	injector, random := startFaultInjector(newTestNamespace(t)), newSeededRandom()
	newCases := func(t *testing.T, i int, faultIndexes ...int) (cases []*testCase) {
		baseline := &testCase{TestNamespace: newTestNamespace(t), sourceServerless: serverlessNames[i], targetServerless: serverlessNames[(i+1)%len(serverlessNames)]}
		for _, faultIndex := range faultIndexes {
			cases = append(cases, &testCase{TestNamespace: newTestNamespace(t), faultIndex: faultIndex, sourceServerless: baseline.sourceServerless, targetServerless: baseline.targetServerless, baseline: baseline})
		}
		return append(cases, baseline)
	}
	if testing.Short() {
		sample := testRun{T: t, injector: injector}
		for i := range serverlessNames {
			sample.cases = append(sample.cases, newCases(t, i, firstFaultIndex+random.IntN(8))...)
		}
		sample.run()
		return
	}
	var faultIndexes []int
	for faultIndex := firstFaultIndex; faultIndex <= lastFaultIndex; faultIndex++ {
		faultIndexes = append(faultIndexes, faultIndex)
	}
	for i, name := range serverlessNames {
		t.Run(name, func(t *testing.T) { testRun{t, injector, newCases(t, i, faultIndexes...)}.run() })
	}
}

func (t testRun) run() {
	t.runWithFaults("create", func(s *testCase) { s.Create(newFunction("fn", "one", harness.WithServerless(s.sourceServerless))) }, newResponseAssertion("one"))

	stopLoad := t.startLoad()
	t.runWithFaults("update", func(s *testCase) { s.Edit("fn", withResponse("two")) }, newResponseAssertion("two"))
	t.runWithFaults("move", func(s *testCase) { s.Edit("fn", harness.WithServerless(s.targetServerless)) }, newResponseAssertion("two"))
	stopLoad()

	t.runWithFaults("route race", func(s *testCase) {
		s.Create(newFunction("competitor", "competitor", harness.WithServerless(s.targetServerless), harness.WithPath("/contested")))
		s.Edit("fn", harness.WithPath("/contested"))
	}, assertSingleRouteOwner)
	t.runWithFaults("delete", func(s *testCase) { s.Kubectl("delete", "functions", "--all") }, func(t *assert.CollectT, s *testCase) {
		assert.Empty(t, listResourceNames(t, s.TestNamespace))
	})
}

// runWithFaults calls runOperation on every case, kills the controller once each case is blocked or has converged,
// and checks that the next controller converges each case to the resources of its baseline.
func (t testRun) runWithFaults(operation string, runOperation func(*testCase), assertConverged func(*assert.CollectT, *testCase)) {
	startTime, schedules := time.Now(), map[string]*faultSchedule{}
	for _, s := range t.cases {
		if s.baseline != nil {
			schedules[s.Namespace] = &faultSchedule{faultIndex: s.faultIndex}
		}
	}
	t.injector.setSchedules(schedules)
	for _, s := range t.cases {
		runOperation(s)
	}
	blockedCount := 0
	for _, s := range t.cases {
		s.WaitUntil(func(c *assert.CollectT) {
			if s.baseline != nil && t.injector.isBlocking(s.Namespace) {
				blockedCount++
			} else {
				assertConverged(c, s)
			}
		})
	}
	t.killController()
	t.injector.setSchedules(nil)
	for _, s := range t.cases {
		s.WaitUntil(func(c *assert.CollectT) {
			assertConverged(c, s)
			assert.Equal(c, listResourceNames(c, cmp.Or(s.baseline, s).TestNamespace), listResourceNames(c, s.TestNamespace), "%s from %s, with faults from write %d", operation, s.sourceServerless, s.faultIndex)
		})
	}
	t.Logf("%s: %d of %d were interrupted, %s", operation, blockedCount, len(schedules), time.Since(startTime).Round(time.Second))
}

// killController deletes the controller pod and waits until it no longer exists. The injector blocks the pod's
// writes, so it cannot clean up.
func (t testRun) killController() {
	s := t.cases[0].TestNamespace
	controller := component{s, "controller"}
	pod := controller.listPods(t)[0]
	require.NoError(t, s.Client.Delete(t.Context(), &pod, client.GracePeriodSeconds(1)))
	s.WaitUntil(func(c *assert.CollectT) {
		for _, currentPod := range controller.listPods(c) {
			assert.NotEqual(c, pod.UID, currentPod.UID)
		}
	})
	var lease coordinationv1.Lease
	require.NoError(t, s.Client.Get(t.Context(), controller.buildObjectKey(), &lease))
	if holder := lease.Spec.HolderIdentity; holder != nil && strings.HasPrefix(*holder, pod.Name) {
		require.NoError(t, s.Client.Delete(t.Context(), &lease)) // Deleting the Lease avoids waiting for its expiry.
	}
}

// startLoad sends requests to every case until stopLoad is called. stopLoad asserts that no request failed or
// received the response of another namespace.
func (t testRun) startLoad() (stopLoad func()) {
	var stopFuncs []func() map[string]int
	for _, s := range t.cases {
		stopFuncs = append(stopFuncs, s.StartLightLoad(s.Get("fn").Status.URL))
	}
	return func() {
		for i, stopLoad := range stopFuncs {
			for body := range stopLoad() {
				assert.Contains(t, []string{t.cases[i].Namespace + " one", t.cases[i].Namespace + " two"}, body)
			}
		}
	}
}

func getReconciledFunction(t *assert.CollectT, s *testCase, name string) (*v1alpha2.Function, *metav1.Condition) {
	fn := &v1alpha2.Function{}
	require.NoError(t, s.Client.Get(s.T.Context(), s.Key(name), fn))
	require.Equal(t, fn.Generation, fn.Status.ObservedGeneration, "%s, with faults from write %d", s.Key(name), s.faultIndex)
	return fn, apimeta.FindStatusCondition(fn.Status.Conditions, v1alpha2.ConditionReady)
}

func newResponseAssertion(label string) func(*assert.CollectT, *testCase) {
	return func(t *assert.CollectT, s *testCase) {
		fn, readyCondition := getReconciledFunction(t, s, "fn")
		require.Equal(t, metav1.ConditionTrue, readyCondition.Status, "%s, with faults from write %d: %+v", s.Namespace, s.faultIndex, readyCondition)
		require.Empty(t, fn.Status.PreviousPlacements)
		response, err := s.TrySend(s.T.Context(), http.MethodGet, fn.Status.URL, "")
		require.NoError(t, err)
		assert.Equal(t, s.Namespace+" "+label, response.Body)
	}
}

func assertSingleRouteOwner(t *assert.CollectT, s *testCase) {
	reasons := map[string]string{}
	for name, label := range map[string]string{"fn": "two", "competitor": "competitor"} {
		fn, readyCondition := getReconciledFunction(t, s, name)
		if reasons[readyCondition.Reason] = name; readyCondition.Status == metav1.ConditionTrue {
			response, err := s.TrySend(s.T.Context(), http.MethodGet, fn.Status.URL, "")
			require.NoError(t, err)
			assert.Equal(t, s.Namespace+" "+label, response.Body)
		}
	}
	require.Contains(t, reasons, "Serving")
	require.Contains(t, reasons, "RouteConflict")
	var rejectedRoute routing.FunctionRoute
	require.NoError(t, s.Client.Get(s.T.Context(), s.Key(reasons["RouteConflict"]), &rejectedRoute))
	for _, rule := range rejectedRoute.Spec.Public.Matches {
		assert.NotContains(t, rule.Path, "contested")
	}
}
