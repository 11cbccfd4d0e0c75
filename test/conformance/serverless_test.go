package conformance

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/placement"
	"github.com/polyfn/polyfn/test/harness"
)

// waitForServerless waits until status.observedGeneration of the Serverless name is current and check passes, and
// returns the Serverless.
func waitForServerless(s *harness.TestNamespace, name string, check func(*assert.CollectT, v1alpha1.ServerlessStatus)) (serverless *v1alpha1.Serverless) {
	s.T.Helper()
	s.WaitUntil(func(t *assert.CollectT) {
		var err error
		serverless, err = placement.GetServerless(s.T.Context(), s.Client, name)
		require.NoError(t, err)
		require.Equal(t, serverless.Generation, serverless.Status.ObservedGeneration)
		check(t, serverless.Status)
	})
	return serverless
}

func newStateAssertion(state, cause string) func(*assert.CollectT, v1alpha1.ServerlessStatus) {
	return func(t *assert.CollectT, status v1alpha1.ServerlessStatus) {
		readyCondition := fmt.Sprint(apimeta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady))
		assert.Equal(t, state, status.State, readyCondition)
		assert.Contains(t, readyCondition, cause)
	}
}

func updateServerless(s *harness.TestNamespace, name string, mutate func(*v1alpha1.ServerlessSpec)) {
	s.T.Helper()
	require.NoError(s.T, retry.RetryOnConflict(retry.DefaultRetry, func() error {
		serverless, err := placement.GetServerless(s.T.Context(), s.Client, name)
		require.NoError(s.T, err)
		mutate(&serverless.Spec)
		return s.Client.Update(s.T.Context(), serverless)
	}))
}

func TestSettingsChange_RestartsOnlyAffectedFunctions(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	harness.RequireFeatures(t, driver.Draining)
	s := harness.New(t)
	s.CreateServerless(func(*v1alpha1.ServerlessSpec) {})
	fn := s.Deploy(harness.NewNodeFunction("orders", `globalThis.id ??= require('crypto').randomUUID();
		return event.query.id ? id : [context.timeout, process.env.PUBLISHER_PROXY_ADDRESS].join()`))
	url, processID := fn.Status.URL, s.GetBody(fn.Status.URL+"?id=1")
	stopLoad := s.StartLoad(url)

	updateServerless(s, s.Namespace, func(spec *v1alpha1.ServerlessSpec) {
		spec.MaxParallelFunctionBuilds, spec.DefaultFunctionBuildPreset, spec.WebhookLogLevel = new(int32(1)), "fast", "debug"
	})
	waitForServerless(s, s.Namespace, newStateAssertion(v1alpha1.StateReady, ""))
	// This edit creates no revision. Its observedGeneration confirms that the Function was reconciled with the new settings.
	s.Edit("orders", func(f *v1alpha2.FunctionSpec) { f.HTTP.Methods = []string{"GET", "POST"} })
	assert.Equal(t, fn.Status.SettingsDigest, s.WaitReady("orders").Status.SettingsDigest)
	assert.Equal(t, processID, s.GetBody(url+"?id=1"))

	updateServerless(s, s.Namespace, func(spec *v1alpha1.ServerlessSpec) {
		spec.FunctionTimeoutSeconds, spec.MaxRequestPayloadSize = new(int32(77)), "1Ki"
		spec.Eventing = &v1alpha1.Endpoint{Endpoint: "http://publisher.example.com/publish"}
	})
	s.WaitForBody(url, "77,http://publisher.example.com/publish")
	s.WaitUntil(func(t *assert.CollectT) {
		assert.Equal(t, http.StatusRequestEntityTooLarge, s.Send(http.MethodPost, url, strings.Repeat("x", 1025)).Status)
	})
	assert.Equal(t, http.StatusOK, s.Send(http.MethodPost, url, strings.Repeat("x", 1024)).Status)
	assert.Equal(t, fn.Status.Revision, s.WaitReady("orders").Status.Revision, "a setting must not create a revision")
	stopLoad()
}

func TestSettingsChange_LimitsConcurrentRestarts(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	harness.RequireDefaultDriver(t)
	const functionCount, maxConcurrentRestarts = 8, 5
	s := harness.New(t)
	s.CreateServerless(func(*v1alpha1.ServerlessSpec) {})
	for i := range functionCount {
		s.Create(harness.NewNodeFunction(fmt.Sprint("fn", i), "return 'ok'"))
	}
	for i := range functionCount {
		s.WaitReady(fmt.Sprint("fn", i))
	}

	updateServerless(s, s.Namespace, func(spec *v1alpha1.ServerlessSpec) { spec.DefaultFunctionRuntimePreset = "L" })
	s.WaitUntil(func(c *assert.CollectT) {
		restartedPods := slices.DeleteFunc(s.ListPods(c), func(pod corev1.Pod) bool { return pod.Spec.Containers[0].Resources.Limits.Memory().String() != "1Gi" })
		startingPods := slices.DeleteFunc(slices.Clone(restartedPods), func(pod corev1.Pod) bool {
			return slices.ContainsFunc(pod.Status.ContainerStatuses, func(container corev1.ContainerStatus) bool { return container.Ready })
		})
		assert.LessOrEqual(t, len(startingPods), maxConcurrentRestarts)
		assert.Len(c, restartedPods, functionCount)
		assert.Empty(c, startingPods)
	})
}

func TestServerless_SelectsNamespacesAndDefersDeletionWhileInUse(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	harness.RequireFeatures(t, driver.Draining) // The oci driver retains the previous function for its maximum request duration.
	s := harness.New(t)
	s.CreateServerless(func(spec *v1alpha1.ServerlessSpec) {
		spec.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"tier": "gold"}}
	})
	s.Create(harness.NewNodeFunction("orders", "return 'ok'"))
	s.WaitForFailure("orders", "namespaceSelector", s.Namespace)
	s.Kubectl("label", "namespace", s.Namespace, "tier=gold")
	url := s.WaitReady("orders").Status.URL
	dedicatedServerless := waitForServerless(s, s.Namespace, func(t *assert.CollectT, status v1alpha1.ServerlessStatus) { assert.EqualValues(t, 1, status.Functions) })

	stopLoad := s.StartLoad(url)
	require.NoError(t, s.Client.Delete(t.Context(), dedicatedServerless))
	waitForServerless(s, s.Namespace, newStateAssertion(v1alpha1.StateDeleting, s.Namespace+"/orders"))
	s.Edit("orders", harness.WithServerless(s.Serverless))
	s.WaitUntil(func(t *assert.CollectT) {
		_, err := placement.GetServerless(s.T.Context(), s.Client, s.Namespace)
		assert.ErrorContains(t, err, "there is no Serverless")
	})
	assert.Equal(t, s.Serverless, s.WaitReady("orders").Status.ServerlessName)
	stopLoad()
}

func TestServerless_AcceptsKymaModuleSample(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	harness.RequireDefaultDriver(t)
	const name = "serverless-sample"
	s := harness.New(t)
	s.Kubectl("apply", "--namespace", meta.SystemNamespace, "--filename", "testdata/serverless-sample.yaml")
	sample := waitForServerless(s, name, newStateAssertion(v1alpha1.StateError, "Istio"))
	t.Cleanup(func() { _ = s.Client.Delete(context.Background(), sample) })
	assert.Equal(t, v1alpha1.InternalRegistry, sample.Status.DockerRegistry)
	assert.Equal(t, *sample.Spec.OTLPTracesEndpoint, sample.Status.TracingEndpoint)
	assert.Len(t, sample.Status.Components, 3)
	assert.Regexp(t, "xxxx is unused.*webhookLogLevel has no effect", fmt.Sprint(sample.Status.Notes))

	// Clear dockerRegistry.gateway, which requires Istio. The test cluster does not have Istio.
	updateServerless(s, name, func(spec *v1alpha1.ServerlessSpec) { spec.DockerRegistry.Gateway = "" })
	waitForServerless(s, name, newStateAssertion(v1alpha1.StateReady, ""))
	fn := s.Deploy(harness.NewNodeFunction("orders", "return [context.timeout, process.env.TRACE_COLLECTOR_ENDPOINT, process.env.PUBLISHER_PROXY_ADDRESS].join()",
		harness.WithServerless(name)))
	assert.Equal(t, "180,"+*sample.Spec.OTLPTracesEndpoint+","+*sample.Spec.EventingPublisherProxy, s.GetBody(fn.Status.URL))
	assert.Equal(t, "M", fn.Status.FunctionResourceProfile)
	assert.Equal(t, http.StatusOK, s.Send(http.MethodPost, fn.Status.URL, strings.Repeat("x", 2_000_000)).Status)
	assert.Equal(t, http.StatusRequestEntityTooLarge, s.Send(http.MethodPost, fn.Status.URL, strings.Repeat("x", 2_000_001)).Status)
	assert.Regexp(t, `"level":"debug".*`+name,
		s.Kubectl("logs", "--namespace", meta.SystemNamespace, "--selector=app.kubernetes.io/component=controller", "--tail=-1", "--since=10m"))
}

func TestRBAC_NamespaceRolesCoverOnlyFunctions(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	harness.RequireDefaultDriver(t)
	s := harness.New(t)
	for _, role := range []string{"view", "edit", "admin"} {
		s.Kubectl("create", "rolebinding", role, "--clusterrole", role, "--user", role)
	}
	isAllowed := func(user, verb, resource string) bool {
		_, err := s.TryKubectl("", "auth", "can-i", verb, resource, "--as", user)
		return err == nil
	}
	const functionResource = "functions.serverless.kyma-project.io"
	s.WaitUntil(func(t *assert.CollectT) {
		assert.True(t, isAllowed("view", "list", functionResource) && isAllowed("edit", "list", functionResource) && isAllowed("edit", "create", functionResource) && isAllowed("admin", "delete", functionResource))
	})
	assert.False(t, isAllowed("view", "create", functionResource))
	for _, resource := range []string{"serverlesses", "functionroutes", "functionsapplications", "functionsfunctions"} {
		assert.False(t, isAllowed("admin", "create", resource), resource)
	}
}
