package conformance

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/test/harness"
)

func TestKnativeService_IsPrivatePinnedByDigestAndScalesToZero(t *testing.T) {
	harness.RequireKind(t, "Service.serving.knative.dev")
	t.Parallel()
	s := harness.New(t)
	fn := s.Deploy(harness.NewNodeFunction("orders", "return [process.env.PORT, process.env.K_SERVICE].join()", harness.WithScaleToZero(2)))
	name := "orders-" + fn.Status.Revision
	getField := func(path string) string { return s.Kubectl("get", "ksvc", name, "-o", "jsonpath={"+path+"}") }
	assert.Equal(t, "8080,"+name, s.GetBody(fn.Status.URL))
	assert.Equal(t, fn.Status.ImageDigest, getField(".spec.template.spec.containers[0].image"))
	assert.True(t, strings.HasSuffix(getField(".status.url"), ".svc.cluster.local"), getField(".status.url"))

	initialGeneration := getField(".metadata.generation")
	s.WaitForFunction("orders", func(t *assert.CollectT, fn *v1alpha2.Function) {
		assert.Equal(t, "Sleeping", fn.Status.Conditions[2].Reason)
	})
	assert.Equal(t, "8080,"+name, s.GetBody(fn.Status.URL))
	assert.Equal(t, []string{"1", "1"}, []string{initialGeneration, getField(".metadata.generation")})

	creator := getField(`.metadata.annotations.serving\.knative\.dev/creator`)
	s.Edit("orders", harness.WithScaleToZero(3))
	s.WaitReady("orders")
	assert.Equal(t, "3", getField(`.spec.template.metadata.annotations.autoscaling\.knative\.dev/max-scale`))
	assert.Contains(t, creator, "polyfn-controller")
	assert.Equal(t, creator, getField(`.metadata.annotations.serving\.knative\.dev/creator`))
}

func TestKnativeService_FailureReasonPropagatesToFunction(t *testing.T) {
	harness.RequireKind(t, "Service.serving.knative.dev")
	t.Parallel()
	s := harness.New(t)
	s.Kubectl("create", "quota", "none", "--hard", string(corev1.ResourcePods)+"=0")
	s.Create(harness.NewNodeFunction("orders", "return 1"))
	s.WaitForFailure("orders", "Knative Service", "quota")
}
