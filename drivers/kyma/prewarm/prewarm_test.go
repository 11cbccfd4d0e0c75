package prewarm_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/podspec"
	"github.com/polyfn/polyfn/core/protocol/control"
	"github.com/polyfn/polyfn/test/apiserver"
	"github.com/polyfn/polyfn/test/testutil"
)

func TestWarmPod_PreloadsLayersAndServesUntilPodIsReady(t *testing.T) {
	f := newFixture(t)
	assert.Empty(t, f.prepareRevision())
	pod, loadResults := f.startWarmPod(string(f.getSecretData()["spare-key"]))
	testutil.WaitUntil(t, func(t *assert.CollectT) { assert.EqualValues(t, 1, f.layerReadCount.Load()) })

	f.scaleFromZero()
	assert.Equal(t, "the code, correct horse", <-loadResults)
	testutil.WaitUntil(t, func(t *assert.CollectT) {
		require.NoError(t, f.admin.Get(f.Context(), client.ObjectKeyFromObject(pod), pod))
		assert.Equal(t, "taken", pod.Labels["polyfn.io/spare"], "the pod must be detached so that the pool replaces it")
	})

	f.markPodReady(f.createRevisionPod(), "10.0.0.2")
	f.waitForPodDeletion(pod)
	assert.Empty(t, f.getEndpoints())

	f.DeleteState(f.placement.Function)
	f.waitForPools(0)
}

func TestWarmPod_IsDeletedWhenEnvChanges(t *testing.T) {
	f := newFixture(t)
	f.prepareRevision()
	pod, _ := f.startWarmPod(string(f.getSecretData()["spare-key"]))
	f.scaleFromZero()

	f.revision.Env = map[string]driver.EnvValue{"PASSWORD": {Value: "rotated", Secret: true}}
	f.prepareRevision()
	f.waitForPodDeletion(pod)
	assert.Empty(t, f.getEndpoints())
}

func TestManager_NewLeaderKeepsPoolAndDeletesUsedWarmPod(t *testing.T) {
	f := newFixture(t)
	f.prepareRevision()
	pod, _ := f.startWarmPod(string(f.getSecretData()["spare-key"]))
	pool := f.waitForPools(1)[0]
	f.scaleFromZero()

	f.stopManager()
	f.startManager()
	f.waitForPodDeletion(pod)
	f.prepareRevision()
	assert.Equal(t, pool.ResourceVersion, f.waitForPools(1)[0].ResourceVersion)
}

func TestWarmPod_UntrustedPeerReceivesNoLayersOrEnv(t *testing.T) {
	f := newFixture(t)
	f.prepareRevision()
	_, loadResults := f.startWarmPod(strings.Repeat("0", 64))
	testutil.WaitUntil(t, func(t *assert.CollectT) {
		assert.Contains(t, strings.Join(f.prepareRevision(), ""), "cannot connect to warm pod")
	})

	f.ServeFromWarmPod(t.Context(), f.placement.Function, f.revision.ID)
	assert.Empty(t, loadResults)
	assert.Zero(t, f.layerReadCount.Load())
}

func TestPrepare_SharesPoolBetweenSimilarMemoryLimits(t *testing.T) {
	f, credential := newFixture(t), map[string][]byte{"auth": []byte("x")}
	for name, memory := range map[string]string{"small": "100Mi", "medium": "256Mi", "large": "700Mi"} {
		f.placement.Function.Name, f.revision.Artifact.PullSecretName = name, name+"-pull"
		require.NoError(t, f.admin.Create(t.Context(), &corev1.Secret{ObjectMeta: f.placement.ObjectMeta(name + "-pull"), Data: credential}))
		f.placement.Settings.Runtime.DefaultSize.Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(memory)}
		f.prepareRevision()
	}
	var limits []string
	for _, pool := range f.waitForPools(2) {
		var pullSecret corev1.Secret
		require.NoError(t, f.admin.Get(t.Context(), client.ObjectKey{Namespace: pool.Namespace, Name: pool.Spec.Template.Spec.ImagePullSecrets[0].Name}, &pullSecret))
		assert.Equal(t, credential, pullSecret.Data)
		assert.Empty(t, pullSecret.OwnerReferences, "the copy must not be garbage-collected with one Function")
		limits = append(limits, pool.Spec.Template.Spec.Containers[0].Resources.Limits.Memory().String())
	}
	assert.ElementsMatch(t, []string{"256Mi", "1Gi"}, limits)
}

func TestPrepare_ScalesPoolToZeroWhenQuotaIsExceeded(t *testing.T) {
	f := newFixture(t)
	f.prepareRevision()
	assert.EqualValues(t, 1, *f.waitForPools(1)[0].Spec.Replicas)

	f.prepareRevision(driver.RevisionState{Cause: driver.BlockedOnCapacity(podspec.ReasonQuotaExceeded, "exceeded quota")})
	testutil.WaitUntil(t, func(t *assert.CollectT) {
		assert.Zero(t, *f.waitForPools(1)[0].Spec.Replicas)
		assert.Contains(t, strings.Join(f.prepareRevision(), ""), "quota")
	})
}

func TestPrepare_ReportsWhyRevisionCannotUseWarmPod(t *testing.T) {
	f := newFixture(t)
	fieldRef := &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}
	for reason, template := range map[string]driver.Template{
		"service account":   {ServiceAccountName: "reader"},
		"mounts Secrets":    {SecretMounts: []v1alpha2.SecretMount{{SecretName: "db", MountPath: "/db"}}},
		"security context":  {PodSecurityContext: &corev1.PodSecurityContext{}},
		"fields of its pod": {Env: []corev1.EnvVar{{Name: "POD", ValueFrom: fieldRef}}},
		"sidecar":           {Labels: map[string]string{"sidecar.istio.io/inject": "true"}},
	} {
		template.Runtime = "nodejs26"
		f.revision.Template = template
		assert.Contains(t, strings.Join(f.prepareRevision(), ""), reason)
	}
}

func TestPrepare_DisablesWarmPodsOnlyIfNetworkPolicyDistinguishesThem(t *testing.T) {
	f := newFixture(t)
	functionNamespace, otherNamespace := f.placement.Function.Namespace, apiserver.CreateNamespace(t)
	selectApp := func(name string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
	}
	selectNamespace := func(namespace string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}}
	}
	allowIngressFrom := func(peer networkingv1.NetworkPolicyPeer) networkingv1.NetworkPolicySpec {
		return networkingv1.NetworkPolicySpec{Ingress: []networkingv1.NetworkPolicyIngressRule{{From: []networkingv1.NetworkPolicyPeer{peer}}}}
	}
	createPolicy := func(namespace string, spec networkingv1.NetworkPolicySpec) *networkingv1.NetworkPolicy {
		policy := &networkingv1.NetworkPolicy{Namespace: namespace, GenerateName: "policy-", Spec: spec}
		require.NoError(t, f.admin.Create(t.Context(), policy))
		return policy
	}
	createPolicy(functionNamespace, networkingv1.NetworkPolicySpec{})
	createPolicy(functionNamespace, networkingv1.NetworkPolicySpec{PodSelector: *selectApp("billing")})
	createPolicy(otherNamespace, allowIngressFrom(networkingv1.NetworkPolicyPeer{PodSelector: selectApp("orders")}))
	createPolicy(otherNamespace, allowIngressFrom(networkingv1.NetworkPolicyPeer{PodSelector: selectApp("orders"), NamespaceSelector: selectNamespace(otherNamespace)}))

	for _, c := range []struct {
		namespace string
		spec      networkingv1.NetworkPolicySpec
	}{
		{functionNamespace, networkingv1.NetworkPolicySpec{PodSelector: *selectApp("orders")}},
		{functionNamespace, allowIngressFrom(networkingv1.NetworkPolicyPeer{PodSelector: selectApp("orders")})},
		{otherNamespace, allowIngressFrom(networkingv1.NetworkPolicyPeer{PodSelector: selectApp("orders"), NamespaceSelector: selectNamespace(functionNamespace)})},
	} {
		policy := createPolicy(c.namespace, c.spec)
		testutil.WaitUntil(t, func(t *assert.CollectT) { assert.Contains(t, strings.Join(f.prepareRevision(), ""), "NetworkPolicy") })
		require.NoError(t, f.admin.Delete(t.Context(), policy))
		testutil.WaitUntil(t, func(t *assert.CollectT) { assert.Empty(t, f.prepareRevision()) })
	}
}

func TestReadyNotification_PublishesEndpointOnlyWhileItMatchesPod(t *testing.T) {
	f := newFixture(t)
	f.prepareRevision()
	pod := f.createRevisionPod()
	validNotification := control.ReadyNotification{Namespace: pod.Namespace, Pod: pod.Name, UID: string(pod.UID), IP: "10.0.0.2", Token: string(f.getSecretData()["announce-token"])}
	testutil.WaitUntil(t, func(t *assert.CollectT) {
		f.notifyReady(validNotification)
		assert.Equal(t, []string{"10.0.0.2:8080"}, f.getEndpoints())
	})

	tokenlessNotification, wrongUIDNotification := validNotification, validNotification
	tokenlessNotification.IP, tokenlessNotification.Token = "10.0.0.3", ""
	wrongUIDNotification.IP, wrongUIDNotification.UID = "10.0.0.4", "other"
	f.notifyReady(tokenlessNotification)
	f.notifyReady(wrongUIDNotification)
	assert.Never(t, func() bool { return len(f.getEndpoints()) > 1 }, 300*time.Millisecond, 10*time.Millisecond)

	f.markPodReady(pod, "10.0.0.9")
	testutil.WaitUntil(t, func(t *assert.CollectT) { assert.Empty(t, f.getEndpoints()) })
}

func TestPrepare_KeepsWarmPodsOnOpenShift(t *testing.T) {
	f := newFixture(t)
	f.placement.AssignedIDs = &driver.AssignedIDs{UserID: 5000, GroupID: 7000}
	const identityAnnotation = "eks.amazonaws.com/role-arn"
	account := &corev1.ServiceAccount{
		ObjectMeta:       f.placement.ObjectMeta(podspec.AccountName(f.placement.Function.Name)),
		ImagePullSecrets: []corev1.LocalObjectReference{{Name: "dockercfg"}},
	}
	account.OwnerReferences = nil
	account.Annotations = map[string]string{identityAnnotation: "role", "openshift.io/internal-registry-pull-secret-ref": "dockercfg"}
	require.NoError(t, f.admin.Create(t.Context(), account))
	testutil.WaitUntil(t, func(t *assert.CollectT) {
		assert.Contains(t, strings.Join(f.prepareRevision(), ""), identityAnnotation)
	})

	delete(account.Annotations, identityAnnotation)
	require.NoError(t, f.admin.Update(t.Context(), account))
	testutil.WaitUntil(t, func(t *assert.CollectT) { assert.Empty(t, f.prepareRevision()) })
	assert.Equal(t, new(int64(5000)), f.waitForPools(1)[0].Spec.Template.Spec.SecurityContext.RunAsUser)
}
