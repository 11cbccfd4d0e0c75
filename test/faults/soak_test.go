package faults

import (
	"cmp"
	"flag"
	"fmt"
	"net"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/kube/podspec"
	"github.com/polyfn/polyfn/test/harness"
	"github.com/polyfn/polyfn/test/leak"
)

var soakDuration = flag.Duration("soak", 0, "minimum duration of the leak test (default 30 minutes, or 20 seconds with -short)")

// maxGrowth limits the total increase of each metric, to detect leaks that occur in only a few rounds.
// It allows for pools and caches that fill once.
var maxGrowth = map[string]float64{leak.Goroutines: 25, leak.FileDescriptors: 25, leak.HeapTarget: 16 << 20}

// scrapeSystemPods returns the metrics of each controller and gateway pod, keyed by its name and restart count.
func scrapeSystemPods(s *harness.TestNamespace) map[string]string {
	metrics := map[string]string{}
	for name, port := range map[string]string{"controller": "8080", "gateway": "8081"} {
		for _, pod := range (component{s, name}).listPods(s.T) {
			process := fmt.Sprint(pod.Name, " restarts=", pod.Status.ContainerStatuses[0].RestartCount)
			metrics[process] = s.GetBody("http://" + net.JoinHostPort(pod.Status.PodIP, port) + "/metrics")
		}
	}
	return metrics
}

func TestSoak_EditsMovesAndPodKillsLeakNothing(t *testing.T) {
	s, random := newTestNamespace(t), newSeededRandom()
	// functionNames[i] is the Function that currently runs on serverlessNames[i].
	functionNames := slices.Clone(serverlessNames)
	for _, name := range serverlessNames {
		s.Create(newFunction(name, "initial", harness.WithServerless(name)))
	}
	// With two replicas, killing one must not fail a request.
	s.Create(newFunction("killed", "initial", func(spec *v1alpha2.FunctionSpec) { spec.Replicas = v1alpha2.NewReplicas(2) }))
	for _, name := range append([]string{"killed"}, functionNames...) {
		stopLoad := s.StartLightLoad(s.WaitReady(name).Status.URL)
		defer stopLoad()
	}

	// runRound kills a pod, creates and deletes a Function on each driver, edits one Function and swaps the drivers of
	// the other two. It ends with one Function on each driver, so the samples are comparable.
	runRound := func(round int) {
		var pods []corev1.Pod
		s.WaitUntil(func(t *assert.CollectT) {
			pods = s.ListReplicas(t, "killed")
			require.Len(t, pods, 2)
			for _, pod := range pods {
				require.True(t, podspec.IsServing(&pod), pod.Name)
			}
		})
		require.NoError(t, client.IgnoreNotFound(s.Client.Delete(t.Context(), &pods[random.IntN(len(pods))])))

		var temporaryFunctions []*v1alpha2.Function
		for _, serverless := range serverlessNames {
			fn := newFunction(fmt.Sprint("temporary-", serverless, "-", round), "temporary", harness.WithServerless(serverless))
			s.Create(fn)
			temporaryFunctions = append(temporaryFunctions, fn)
		}

		permutation := random.Perm(len(serverlessNames))
		s.Edit(functionNames[permutation[0]], withResponse(strconv.Itoa(round)))
		functionNames[permutation[1]], functionNames[permutation[2]] = functionNames[permutation[2]], functionNames[permutation[1]]
		for _, index := range permutation[1:] {
			s.Edit(functionNames[index], harness.WithServerless(serverlessNames[index]))
		}

		for _, fn := range temporaryFunctions {
			s.GetBody(s.WaitReady(fn.Name).Status.URL)
			require.NoError(t, s.Client.Delete(t.Context(), fn))
		}
		for _, name := range functionNames {
			s.WaitReady(name)
		}
		s.WaitForFunction("killed", func(t *assert.CollectT, fn *v1alpha2.Function) { assert.EqualValues(t, 2, fn.Status.Replicas) })
		s.WaitUntil(func(t *assert.CollectT) {
			var functions v1alpha2.FunctionList
			require.NoError(t, s.Client.List(s.T.Context(), &functions, client.InNamespace(s.Namespace)))
			assert.Len(t, functions.Items, len(functionNames)+1, "the temporary Functions must be deleted")
		})
	}

	leaks, series := leak.Detector{
		RunRound:     runRound,
		Scrape:       func() map[string]string { return scrapeSystemPods(s) },
		MinDuration:  cmp.Or(*soakDuration, selectByMode(20*time.Second, 30*time.Minute)),
		ReadInterval: selectByMode(100*time.Millisecond, time.Second),
	}.Run(t)

	assert.Empty(t, leaks, "these counts increased in at least two thirds of the rounds")
	for key, samples := range series {
		t.Logf("%s %s: %.0f", key.Process, key.Metric, samples)
		// The first quarter of samples is excluded as warm-up. A leak increases the minimum, whereas a load burst only adds a peak.
		sampleCount := len(samples)
		growth := slices.Min(samples[sampleCount*3/4:]) - slices.Min(samples[sampleCount/4:sampleCount/2])
		assert.LessOrEqual(t, growth, maxGrowth[key.Metric], "growth of %v", key)
	}
}
