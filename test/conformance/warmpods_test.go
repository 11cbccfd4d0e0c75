package conformance

import (
	"crypto/tls"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/test/harness"
)

const warmPodPrefix = "polyfn-spare-"

// invokeOnWarmPod scales the Function from zero, and returns the fields of the first response from a warm pod. The first
// field is the pod's name.
func invokeOnWarmPod(s *harness.TestNamespace, name string) []string {
	s.T.Helper()
	var responseBody string
	// The controller may observe a ready warm pod later than the test does.
	for range 3 {
		url := s.WaitScaledToZero(name).Status.URL
		s.WaitForWarmPod()
		time.Sleep(time.Second)
		if responseBody = s.GetBody(url); strings.HasPrefix(responseBody, warmPodPrefix) {
			return strings.Fields(responseBody)
		}
	}
	require.Failf(s.T, "no warm pod responded", "%s: %v", responseBody, s.Get(name).Status.Notes)
	return nil
}

func TestWarmPod_HasFunctionEnvAndIsUsedOnce(t *testing.T) {
	t.Parallel()
	harness.RequireFeatures(t, driver.WarmPods)
	for runtime, source := range map[v1alpha2.Runtime]string{
		v1alpha2.NodeJS26: `const atLoad = process.env.PASSWORD;
			exports.main = (event, context) => [require('os').hostname(), atLoad, context['function-name']].join(' ')`,
		v1alpha2.Python312: "import os, socket\nat_load = os.environ['PASSWORD']\n" +
			"def main(event, context):\n    return ' '.join([socket.gethostname(), at_load, context['function-name']])\n",
	} {
		t.Run(string(runtime), func(t *testing.T) {
			t.Parallel()
			s := harness.New(t)
			for _, name := range []string{"orders", "billing"} {
				s.ApplySecret(name+"-db", map[string]string{"PASSWORD": name + "-password"})
				s.Create(harness.NewInlineFunction(name, runtime, source, harness.WithScaleToZero(1), withEnvFromSecret(name+"-db")))
			}
			ordersFields := invokeOnWarmPod(s, "orders")
			assert.Equal(t, []string{"orders-password", "orders"}, ordersFields[1:])
			billingFields := invokeOnWarmPod(s, "billing")
			assert.Equal(t, []string{"billing-password", "billing"}, billingFields[1:])
			assert.NotEqual(t, ordersFields[0], billingFields[0])
			assert.Len(t, strings.Fields(s.Kubectl("get", "deployments", "-l", harness.WarmPodLabel, "-o", "name")), 1, "the Functions must share one pool")

			s.Kubectl("delete", "fn", "--all")
			s.WaitUntil(func(t *assert.CollectT) {
				assert.Empty(t, s.ListPods(t), "warm pods must be deleted with their Functions")
			})
		})
	}
}

func TestWarmPodHandover_FailsNoRequest(t *testing.T) {
	t.Parallel()
	harness.RequireFeatures(t, driver.WarmPods)
	s := harness.New(t)
	url := s.Deploy(harness.NewNodeFunction("orders",
		`await new Promise(done => setTimeout(done, Number(event.query.ms ?? 0))); return require('os').hostname()`,
		harness.WithScaleToZero(1))).Status.URL

	warmPod := invokeOnWarmPod(s, "orders")[0]
	stopLoad := s.StartLoad(url)
	s.GetBody(url + "?ms=8000") // This request stays on the warm pod during the handover.
	s.WaitUntil(func(t *assert.CollectT) {
		assert.Error(t, s.Client.Get(s.T.Context(), s.Key(warmPod), &corev1.Pod{}), "the warm pod still exists")
	})
	assert.Contains(t, stopLoad(), s.ListReplicas(t, "orders")[0].Name)
	assert.NotEqual(t, warmPod, s.WaitForWarmPod().Name)
}

func TestWarmPod_RequiresClientCertificate(t *testing.T) {
	t.Parallel()
	harness.RequireFeatures(t, driver.WarmPods)
	harness.RequireNodeAddress(t)
	s := harness.New(t)
	s.Deploy(harness.NewNodeFunction("orders", "return require('os').hostname()", harness.WithScaleToZero(1)))
	warmPod := s.WaitForWarmPod()

	unauthenticatedClient := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "https://"+net.JoinHostPort(warmPod.Status.PodIP, "8082")+"/load", nil)
	require.NoError(t, err)
	_, err = unauthenticatedClient.Do(request) //nolint:bodyclose // There is no response.
	require.ErrorContains(t, err, "certificate required")
	assert.Equal(t, warmPod.Name, invokeOnWarmPod(s, "orders")[0])
}

func TestWarmPod_StatusReportsIneligibility(t *testing.T) {
	t.Parallel()
	harness.RequireFeatures(t, driver.WarmPods)
	s := harness.New(t)
	url := s.Deploy(harness.NewNodeFunction("orders", "return require('os').hostname()", harness.WithScaleToZero(1))).Status.URL
	s.WaitForWarmPod()

	policy := &networkingv1.NetworkPolicy{
		Name: "orders-only",
		Spec: networkingv1.NetworkPolicySpec{
			PodSelector: metav1.LabelSelector{MatchLabels: map[string]string{"app": "orders"}},
			Ingress:     []networkingv1.NetworkPolicyIngressRule{{}},
		},
	}
	s.Create(policy)
	s.WaitForFunction("orders", func(t *assert.CollectT, fn *v1alpha2.Function) {
		assert.Contains(t, strings.Join(fn.Status.Notes, "\n"), "NetworkPolicy orders-only")
		assert.Empty(t, s.ListPods(t, client.HasLabels{harness.WarmPodLabel}))
	})
	s.WaitScaledToZero("orders")
	assert.Regexp(t, "^orders-", s.GetBody(url))

	require.NoError(t, s.Client.Delete(t.Context(), policy))
	invokeOnWarmPod(s, "orders")
	assert.Empty(t, s.Get("orders").Status.Notes)
}
