package bench

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/kube/podspec"
	"github.com/polyfn/polyfn/test/harness"
)

const (
	knativeRuntime = "faas-js-runtime@3.0.2"
	podNameSource  = "const name = require('os').hostname(); exports.main = () => name;"
)

// deployKnativeService deploys a handler that responds with its pod's name, on the runtime of Knative's func.
func deployKnativeService(b *testing.B, s *harness.TestNamespace, modules string, minScale int) endpoint {
	b.Helper()
	if _, err := s.TryKubectl("", "get", "ksvc"); err != nil {
		b.Skip("this needs Knative: testcluster up --with knative")
	}
	image := harness.PushNodeImage(b, "", os.DirFS(filepath.Dir(modules)), fstest.MapFS{"index.js": {Mode: 0o644, Data: []byte(
		"const name = require('os').hostname(); require('faas-js-runtime').start(() => name, {port: 8080, logLevel: 'warn'});",
	)}})
	applyManifest(s, fmt.Sprintf(`
apiVersion: serving.knative.dev/v1
kind: Service
metadata: {name: peer}
spec:
  template:
    metadata:
      annotations: {autoscaling.knative.dev/min-scale: "%d", autoscaling.knative.dev/max-scale: "1"}
    spec:
      timeoutSeconds: 10
      containers:
        - image: %s
          resources: %s
          securityContext: {runAsNonRoot: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}
`, minScale, image, equalResources))
	s.Kubectl("wait", "--for=condition=Ready", "ksvc/peer", "--timeout", harness.Timeout.String())
	return resolveEndpoint(s, "http://ingress.knative-serving/", "peer."+s.Namespace+".knative.test")
}

// disableWarmPods creates a copy of the Serverless without warm pods, and returns a Mutation that selects it.
func disableWarmPods(b *testing.B, s *harness.TestNamespace) harness.Mutation {
	b.Helper()
	var originalServerless v1alpha1.Serverless
	require.NoError(b, s.Client.Get(b.Context(), client.ObjectKey{Namespace: meta.SystemNamespace, Name: s.Serverless}, &originalServerless))
	serverlessCopy := &v1alpha1.Serverless{Namespace: meta.SystemNamespace, Name: s.Namespace, Spec: originalServerless.Spec}
	serverlessCopy.Spec.WarmPods = new(int32(0))
	s.Create(serverlessCopy)
	b.Cleanup(func() { _ = s.Client.Delete(context.Background(), serverlessCopy) })
	return func(f *v1alpha2.FunctionSpec) { f.ServerlessName = serverlessCopy.Name }
}

// coldStartSubject is a workload whose first request at zero replicas is timed.
type coldStartSubject struct {
	endpoint
	// expectedPodPrefix is the name prefix of the pod that must respond.
	expectedPodPrefix string
	waitScaledToZero  func()
	times             []time.Duration
}

func (s *coldStartSubject) computePercentile(percent float64) float64 {
	return Millis(Percentile(s.times, percent))
}

func deployColdStartSubject(s *harness.TestNamespace, usesWarmPod bool, fn *v1alpha2.Function) *coldStartSubject {
	s.T.Helper()
	harness.WithScaleToZero(1)(&fn.Spec)
	subject := &coldStartSubject{endpoint: resolveEndpoint(s, s.Deploy(fn).Status.URL, ""), expectedPodPrefix: fn.Name}
	if usesWarmPod {
		subject.expectedPodPrefix = "polyfn-spare"
	}
	subject.waitScaledToZero = func() {
		if s.WaitScaledToZero(fn.Name); usesWarmPod {
			s.WaitForWarmPod()
		}
	}
	return subject
}

// BenchmarkColdStart times the first request at zero replicas, with every image on the node. Subjects run alternately,
// so that their pod startups do not overlap.
func BenchmarkColdStart(b *testing.B) {
	runtime, modules := InstallNPM(b, knativeRuntime), installTwentyPackages(b)
	harness.RequireRegistry(b)
	peer := harness.New(b)
	knative := &coldStartSubject{endpoint: deployKnativeService(b, peer, runtime, 0), expectedPodPrefix: "peer", waitScaledToZero: func() {
		peer.WaitUntil(func(t *assert.CollectT) {
			assert.False(t, slices.ContainsFunc(peer.ListPods(t), func(pod corev1.Pod) bool { return podspec.IsActive(&pod) }))
		})
	}}
	newNodeFunction := func(source string, mutations ...harness.Mutation) *v1alpha2.Function {
		return harness.NewInlineFunction("ours", v1alpha2.NodeJS26, source, mutations...)
	}
	dependencies, imports := serveTwentyPackages(b, modules)
	noWarmPodNamespace := harness.New(b)
	warmPod := deployColdStartSubject(harness.New(b), true, newNodeFunction(podNameSource, withEqualResources))
	noWarmPod := deployColdStartSubject(noWarmPodNamespace, false, newNodeFunction(podNameSource, withEqualResources, disableWarmPods(b, noWarmPodNamespace)))
	packages := deployColdStartSubject(harness.New(b), true, newNodeFunction(imports+podNameSource, withEqualResources, dependencies))
	smallestPreset := deployColdStartSubject(harness.New(b), true, newNodeFunction(podNameSource, func(f *v1alpha2.FunctionSpec) { f.ResourceProfile = "XS" }))
	python := deployColdStartSubject(harness.New(b), true, harness.NewInlineFunction("ours", v1alpha2.Python312,
		"import os\ndef main(event, context):\n    return os.uname().nodename\n", withEqualResources))

	for range *clusterSamples {
		for _, subject := range []*coldStartSubject{knative, noWarmPod, warmPod, packages, smallestPreset, python} {
			subject.waitScaledToZero()
			time.Sleep(2 * time.Second)
			start := time.Now()
			response, err := subject.getBody(b.Context(), time.Minute)
			subject.times = append(subject.times, time.Since(start))
			require.NoError(b, err)
			assert.Regexp(b, "^"+subject.expectedPodPrefix, response)
			time.Sleep(time.Second)
		}
	}
	median := knative.computePercentile(50)
	Report(fmt.Sprintf("First request at zero pods, ms, %d samples, vs. Knative's median", *clusterSamples),
		Row{Measure: "with a warm pod, median", Polyfn: warmPod.computePercentile(50), Peer: median, AtMost: 1.0 / 60},
		Row{Measure: "with a warm pod, p95", Polyfn: warmPod.computePercentile(95), Peer: median, AtMost: 1.0 / 30},
		Row{Measure: "with no warm pod, median", Polyfn: noWarmPod.computePercentile(50), Peer: median, AtMost: 0.6},
		Row{Measure: "warm pod, 20 npm packages all loaded, median", Polyfn: packages.computePercentile(50), Peer: median},
		Row{Measure: "warm pod, preset XS, median", Polyfn: smallestPreset.computePercentile(50), Peer: median},
		Row{Measure: "warm pod, Python, median", Polyfn: python.computePercentile(50), Peer: median},
	)
}

// BenchmarkWarmVersusKnative sends load to one running replica through each platform's ingress.
func BenchmarkWarmVersusKnative(b *testing.B) {
	runtime := InstallNPM(b, knativeRuntime)
	harness.RequireRegistry(b)
	s := harness.New(b)
	knative := deployKnativeService(b, s, runtime, 1)
	polyfn := resolveEndpoint(s, s.Deploy(harness.NewInlineFunction("ours", v1alpha2.NodeJS26, podNameSource, withEqualResources)).Status.URL, "")

	newLoad := func(e endpoint) Load { return Load{URL: e.url, Headers: []string{"Host: " + e.host}} }
	results := Compare(b, 5, newLoad(polyfn), newLoad(knative))
	Report("Warm, 50 connections, vs. Knative with faas-js-runtime",
		Row{Measure: "requests/s", Polyfn: results[0].PerSecond, Peer: results[1].PerSecond, AtLeast: 4},
		Row{Measure: "p99, ms", Polyfn: Millis(results[0].P99), Peer: Millis(results[1].P99), AtMost: 1},
	)
}

// BenchmarkBurstAtZero sends 2,000 concurrent requests to a Function that is scaled to zero, with at most three replicas.
func BenchmarkBurstAtZero(b *testing.B) {
	const requestCount, maxReplicas = 2000, 3
	harness.RequireRegistry(b)
	s := harness.New(b)
	polyfn := resolveEndpoint(s, s.Deploy(harness.NewInlineFunction("ours", v1alpha2.NodeJS26, podNameSource, withEqualResources, harness.WithScaleToZero(maxReplicas))).Status.URL, "")
	s.WaitScaledToZero("ours")
	s.WaitForWarmPod()
	time.Sleep(2 * time.Second)

	var (
		waitGroup        sync.WaitGroup
		warmPodResponses atomic.Int32
		start            = time.Now()
		elapsed          time.Duration
	)
	for range requestCount {
		waitGroup.Go(func() {
			response, err := polyfn.getBody(b.Context(), time.Minute)
			if assert.NoError(b, err) && strings.HasPrefix(response, "polyfn-spare") {
				warmPodResponses.Add(1)
			}
		})
	}
	done := make(chan struct{})
	go func() { waitGroup.Wait(); elapsed = time.Since(start); close(done) }()
	peakReplicas := 0
	for range 100 {
		peakReplicas = max(peakReplicas, len(s.ListReplicas(b, "ours")))
		time.Sleep(100 * time.Millisecond)
	}
	<-done
	require.LessOrEqual(b, peakReplicas, maxReplicas)
	require.False(b, b.Failed())
	fmt.Printf("\n%d requests at zero pods: none failed, all completed in %.0f ms (%d by the warm pod), at most %d replicas\n", requestCount, Millis(elapsed), warmPodResponses.Load(), peakReplicas)
}
