package conformance

import (
	"context"
	_ "embed"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/test/harness"
	"github.com/polyfn/polyfn/test/mirror"
)

const (
	firstOpenShiftUserID = "1000680000"
	pullSecretAnnotation = "openshift.io/internal-registry-pull-secret-ref"
)

//go:embed testdata/openshift-policy.yaml
var openShiftPolicy string

// enforceOpenShiftIDRanges applies openShiftPolicy, and waits until admission rejects a pod whose runAsUser is
// outside the namespace's UID range.
func enforceOpenShiftIDRanges(s *harness.TestNamespace) {
	s.T.Helper()
	s.Kubectl("annotate", "namespace", s.Namespace,
		"openshift.io/sa.scc.uid-range="+firstOpenShiftUserID+"/10000", "openshift.io/sa.scc.supplemental-groups=1000690000/10000")
	output, err := s.TryKubectl(strings.ReplaceAll(openShiftPolicy, "NAMESPACE", s.Namespace), "apply", "--filename=-")
	require.NoError(s.T, err, output)
	s.T.Cleanup(func() {
		_ = s.Client.Delete(context.Background(), &admissionv1.ValidatingAdmissionPolicyBinding{Name: s.Namespace})
		_ = s.Client.Delete(context.Background(), &admissionv1.ValidatingAdmissionPolicy{Name: s.Namespace})
	})
	s.WaitUntil(func(t *assert.CollectT) {
		assert.ErrorContains(t, s.Client.Create(s.T.Context(), &corev1.Pod{
			Namespace: s.Namespace, Name: "outside-range",
			Spec: corev1.PodSpec{Containers: []corev1.Container{{
				Name: "main", Image: "unused",
				SecurityContext: &corev1.SecurityContext{
					RunAsUser: new(int64(1000)), RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false),
					Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
					SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
				},
			}}},
		}, client.DryRunAll), "runAsUser is outside")
	})
}

// addOpenShiftPullSecrets adds an image pull Secret and pullSecretAnnotation to each ServiceAccount in the
// namespace, until the test ends.
func addOpenShiftPullSecrets(s *harness.TestNamespace) {
	s.T.Helper()
	const secretName = "dockercfg"
	s.Create(&corev1.Secret{Name: secretName, Type: corev1.SecretTypeDockercfg, StringData: map[string]string{corev1.DockerConfigKey: "{}"}})
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil,
		`{"metadata": {"annotations": {%q: %q}}, "imagePullSecrets": [{"name": %[2]q}]}`, pullSecretAnnotation, secretName))
	// Errors are ignored, because the loop retries and the test asserts the resulting annotations.
	go wait.UntilWithContext(s.T.Context(), func(ctx context.Context) {
		var accounts corev1.ServiceAccountList
		_ = s.Client.List(ctx, &accounts, client.InNamespace(s.Namespace))
		for _, account := range accounts.Items {
			if account.Annotations[pullSecretAnnotation] == "" {
				_ = s.Client.Patch(ctx, &account, patch)
			}
		}
	}, 500*time.Millisecond)
}

func TestOpenShiftNamespace_RunsBuildScheduleAndWarmPod(t *testing.T) {
	t.Parallel()
	harness.RequireFeatures(t, driver.WarmPods)
	packages := mirror.Start(t, harness.RequireNodeAddress(t))
	packages.PublishNPM("greeter", "1.0.0", "module.exports = 'hello'")
	s := newNamespaceWithCA(t, packages.CABundle)
	enforceOpenShiftIDRanges(s)
	addOpenShiftPullSecrets(s)
	createPackageRegistrySecret(s, packages)

	const body = "return [require('os').hostname(), process.getuid(), require('greeter')].join(' ')"
	dependencies := withDependencies(`{"dependencies": {"greeter": "1"}}`)
	s.Create(harness.NewNodeFunction("scheduled", body, dependencies, withSchedules(v1alpha2.Schedule{Name: "minutely", Schedule: "* * * * *"})))
	s.Create(harness.NewNodeFunction("idle", body, dependencies, harness.WithScaleToZero(1)))
	expected := []string{firstOpenShiftUserID, "hello"}
	assert.Equal(t, expected, strings.Fields(s.GetBody(s.WaitReady("scheduled").Status.URL))[1:])
	s.WaitReady("idle")

	s.WaitUntil(func(t *assert.CollectT) {
		var accounts corev1.ServiceAccountList
		require.NoError(t, s.Client.List(s.T.Context(), &accounts, client.InNamespace(s.Namespace)))
		require.NotEmpty(t, accounts.Items)
		for _, account := range accounts.Items {
			assert.Contains(t, account.Annotations, pullSecretAnnotation, account.Name)
		}
	})
	assert.Equal(t, expected, invokeOnWarmPod(s, "idle")[1:])
	s.WaitForFunction("scheduled", func(t *assert.CollectT, fn *v1alpha2.Function) {
		require.Len(t, fn.Status.Schedules, 1)
		assert.Equal(t, "Succeeded", fn.Status.Schedules[0].LastResult, fn.Status.Schedules[0].Message)
	})
}
