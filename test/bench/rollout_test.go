package bench

import (
	"fmt"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/test/harness"
)

// BenchmarkInlineEdit times an edit until the Service returns the new response. The baseline is a plain
// Deployment with no probes, whose next image is in the registry already.
func BenchmarkInlineEdit(b *testing.B) {
	modules := installTwentyPackages(b)
	harness.RequireRegistry(b)
	s := harness.New(b)
	formatResponse := func(edit int) string { return fmt.Sprint(s.Namespace, "-", edit) }
	pushImage := func(edit int) string {
		return harness.PushNodeImage(b, "", fstest.MapFS{"index.js": {Mode: 0o644, Data: fmt.Appendf(nil,
			"process.on('SIGTERM', () => process.exit()); require('http').createServer((_, response) => response.end(%q)).listen(8080);", formatResponse(edit))}})
	}
	formatSource := func(edit int) string { return fmt.Sprintf("exports.main = () => %q;", formatResponse(edit)) }

	applyManifest(s, fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: plain}
spec:
  selector: {matchLabels: {app: plain}}
  template:
    metadata: {labels: {app: plain}}
    spec:
      containers:
        - name: server
          image: %s
          resources: %s
          securityContext: {runAsNonRoot: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}
`, pushImage(0), equalResources))
	s.Kubectl("expose", "deployment", "plain", "--port=80", "--target-port=8080")
	dependencies, imports := serveTwentyPackages(b, modules)
	s.Deploy(harness.NewInlineFunction("inline", v1alpha2.NodeJS26, formatSource(0), withEqualResources))
	s.Deploy(harness.NewInlineFunction("packages", v1alpha2.NodeJS26, imports+formatSource(0), withEqualResources, dependencies))
	countJobs := func() int {
		var list batchv1.JobList
		require.NoError(b, s.Client.List(b.Context(), &list, client.InNamespace(s.Namespace)))
		return len(list.Items)
	}
	initialJobCount := countJobs()

	times := map[string][]time.Duration{}
	recordDuration := func(name string, edit int, obj client.Object, path, value string) {
		service := resolveEndpoint(s, "http://"+name+"."+s.Namespace+".svc.cluster.local/", "")
		service.waitForBody(b, formatResponse(edit-1))
		// Varying delays prevent the edits from synchronizing with the kubelet's one-second poll.
		time.Sleep(2*time.Second + time.Duration(edit*370%1000)*time.Millisecond)
		obj.SetNamespace(s.Namespace)
		obj.SetName(name)
		start := time.Now()
		require.NoError(b, s.Client.Patch(b.Context(), obj, client.RawPatch(types.JSONPatchType, fmt.Appendf(nil, `[{"op":"replace","path":%q,"value":%q}]`, path, value))))
		service.waitForBody(b, formatResponse(edit))
		times[name] = append(times[name], time.Since(start))
		assert.LessOrEqual(b, countJobs(), initialJobCount, "an edit started a build")
	}
	for edit := 1; edit <= *clusterSamples; edit++ {
		recordDuration("plain", edit, &appsv1.Deployment{}, "/spec/template/spec/containers/0/image", pushImage(edit))
		recordDuration("inline", edit, &v1alpha2.Function{}, "/spec/source/inline/source", formatSource(edit))
		recordDuration("packages", edit, &v1alpha2.Function{}, "/spec/source/inline/source", imports+formatSource(edit))
	}
	computeMedian := func(name string) float64 { return Millis(Percentile(times[name], 50)) }
	Report(fmt.Sprintf("Edit to new response, median ms of %d, vs. a plain Deployment", *clusterSamples),
		Row{Measure: "inline code", Polyfn: computeMedian("inline"), Peer: computeMedian("plain"), AtMost: 1.25},
		Row{Measure: "inline code that loads 20 npm packages", Polyfn: computeMedian("packages"), Peer: computeMedian("plain"), AtMost: 1.25},
	)
}
