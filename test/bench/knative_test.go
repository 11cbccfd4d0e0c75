package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	servingv1 "knative.dev/serving/pkg/apis/serving/v1"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/podspec"
	"github.com/polyfn/polyfn/test/harness"
)

// BenchmarkKnativeOverhead compares a Function on the knative driver with a Knative Service created directly,
// which has the same pod, and whose new image is in the registry already.
func BenchmarkKnativeOverhead(b *testing.B) {
	harness.RequireRegistry(b)
	s := harness.New(b)
	require.NoError(b, servingv1.AddToScheme(s.Client.Scheme()))
	newFunction := func(name string, replicas harness.Mutation) *v1alpha2.Function {
		return harness.NewNodeFunction(name, "return '"+s.Namespace+name+"'", replicas, harness.WithServerless("knative"), withEqualResources)
	}
	templateFunction := s.Deploy(newFunction("model", harness.WithScaleToZero(1)))
	var generatedService servingv1.Service
	require.NoError(b, s.Client.Get(b.Context(), s.Key(driver.ChildName(templateFunction.Name, templateFunction.Status.Revision)), &generatedService))
	newPolyfnEndpoint := func(name string) endpoint {
		return resolveEndpoint(s, strings.TrimSuffix(templateFunction.Status.URL, templateFunction.Name)+name, "")
	}
	newDirectEndpoint := func(name string) endpoint {
		return resolveEndpoint(s, "http://private-ingress.knative-serving/", name+"."+s.Namespace+".svc.cluster.local")
	}

	times := map[string][]time.Duration{}
	recordDuration := func(measure string, round int, action func()) {
		// Varying delays prevent the starts from synchronizing with the kubelet's one-second poll.
		time.Sleep(time.Second + time.Duration(round*370%1000)*time.Millisecond)
		start := time.Now()
		action()
		times[measure] = append(times[measure], time.Since(start))
	}
	for n := range *clusterSamples {
		name, baselineName := fmt.Sprint("ours-", n), fmt.Sprint("plain-", n)
		service := &servingv1.Service{Name: baselineName + "-ksvc", Labels: map[string]string{
			"networking.knative.dev/visibility": "cluster-local",
		}}
		generatedService.Spec.Template.DeepCopyInto(&service.Spec.Template)
		service.Spec.Template.Labels = nil
		service.Spec.Template.Spec.Containers[0].Image = s.Deploy(newFunction(baselineName, withNoReplicas)).Status.ImageDigest

		recordDuration("apply directly", n, func() { s.Create(service); newDirectEndpoint(service.Name).waitForBody(b, s.Namespace+baselineName) })
		recordDuration("apply", n, func() {
			s.Create(newFunction(name, harness.WithScaleToZero(1)))
			newPolyfnEndpoint(name).waitForBody(b, s.Namespace+name)
		})
	}
	s.WaitUntil(func(t *assert.CollectT) {
		assert.False(t, slices.ContainsFunc(s.ListPods(t), func(pod corev1.Pod) bool { return podspec.IsActive(&pod) }))
	})
	for n := range *clusterSamples {
		for measure, target := range map[string]endpoint{"scale from zero directly": newDirectEndpoint(fmt.Sprint("plain-", n, "-ksvc")), "scale from zero": newPolyfnEndpoint(fmt.Sprint("ours-", n))} {
			recordDuration(measure, n, func() {
				_, err := target.getBody(b.Context(), time.Minute)
				require.NoError(b, err)
			})
		}
	}
	newRow := func(title, measure string) Row {
		return Row{Measure: title, Polyfn: Millis(Percentile(times[measure], 50)), Peer: Millis(Percentile(times[measure+" directly"], 50)), AtMost: 1.1}
	}
	Report(fmt.Sprintf("The knative driver, median ms of %d, vs. Knative alone", *clusterSamples),
		newRow("apply to first response", "apply"), newRow("first request at zero pods", "scale from zero"))
}
