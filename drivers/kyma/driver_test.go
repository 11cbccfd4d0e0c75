package kyma_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/apply"
	"github.com/polyfn/polyfn/core/kube/podspec"
	"github.com/polyfn/polyfn/test/testutil"
)

var (
	singleReplica = driver.Scale{Min: 1, Max: 1}
	autoscaled    = driver.Scale{Max: 5}
)

func TestApply_WritesTwiceForNewFunctionThenIsIdempotent(t *testing.T) {
	f, r := newFixture(t, singleReplica), newRevision("a")
	f.placement.Settings.Runtime.Pods.Tolerations = []corev1.Toleration{{Key: "functions", Operator: corev1.TolerationOpExists}}
	r.Template.Size = driver.Size{Profile: driver.CustomProfile, Resources: corev1.ResourceRequirements{
		Limits: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1000m"), corev1.ResourceMemory: resource.MustParse("1024Mi")},
	}}
	r.Template.SecretMounts = []v1alpha2.SecretMount{{SecretName: "with.dots", MountPath: "/etc/db"}}
	r.Template.Env = []corev1.EnvVar{
		{Name: "EMPTY"}, {Name: "TWICE", Value: "1"}, {Name: "TWICE", Value: "2"},
		{Name: "POD", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}},
		{Name: "CPU", ValueFrom: &corev1.EnvVarSource{ResourceFieldRef: &corev1.ResourceFieldSelector{Resource: "limits.cpu"}}},
	}

	assert.Equal(t, "DeploymentWaiting", getReason(f.applyRevisions(r)))
	f.createPod("a", newServingStatus())
	assert.Equal(t, driver.RevisionState{Ready: true, RolloutComplete: true, Replicas: 1, Desired: 1, Upstream: driver.Upstream{PodPort: 8080}}, f.applyRevisions(r))
	assert.Len(t, f.writes.All(), 2)

	f.restartDriver()
	f.applyRevisions(r)
	assert.Empty(t, f.writes.All())
}

func TestApply_LongNamesWithSamePrefixDoNotCollide(t *testing.T) {
	f := newFixture(t, singleReplica)
	for _, suffix := range []string{"a", "b"} {
		f.setFunctionName(strings.Repeat("x", 62) + suffix)
		f.applyRevisions(newRevision("7c9f2ab"))
		f.createPod("7c9f2ab", newServingStatus())
		assert.True(t, f.applyRevisions(newRevision("7c9f2ab")).Ready)
	}
	assert.Len(t, f.listDeployments(), 2)
}

func TestApply_RunsOnlyLiveRevisions(t *testing.T) {
	f := newFixture(t, singleReplica)
	f.applyRevisions(newRevision("a"))
	f.createPod("a", newServingStatus())
	assert.False(t, f.applyRevisions(newRevision("a"), newRevision("b")).Ready, "a pod of revision a must not make revision b ready")
	f.applyRevisions(newRevision("b"))
	require.Len(t, f.listDeployments(), 1)

	testutil.WaitUntilTrue(t, func() bool {
		isDeleted, err := f.Delete(t.Context(), f.placement)
		return isDeleted && err == nil
	})
	assert.Empty(t, f.listDeployments())
}

func TestApply_StaysReadyDuringRolloutOfChangedConfig(t *testing.T) {
	f, r := newFixture(t, singleReplica), newRevision("a")
	f.applyRevisions(r)
	oldPod := f.createPod("a", newServingStatus())

	r.ConfigDigest = "rotated"
	f.applyRevisions(r)
	failedPod := f.createPod("a", newLoadFailureStatus())
	state := f.applyRevisions(r)
	assert.True(t, state.Ready)
	assert.False(t, state.RolloutComplete)
	assert.ErrorContains(t, state.Cause, "handler.js:3")

	f.deleteObject(failedPod)
	f.createPod("a", newServingStatus())
	f.deleteObject(oldPod)
	assert.True(t, f.applyRevisions(r).RolloutComplete)
}

func TestApply_NewRevisionIsReadyOnlyWithAllReplicas(t *testing.T) {
	f, a, b := newFixture(t, driver.Scale{Min: 2, Max: 2}), newRevision("a"), newRevision("b")
	f.applyRevisions(a)
	oldDeployment := f.getDeployment("a")
	oldDeployment.Status = appsv1.DeploymentStatus{Replicas: 2, ReadyReplicas: 2}
	require.NoError(t, f.admin.Status().Update(t.Context(), oldDeployment))

	f.applyRevisions(a, b)
	f.createPod("b", newServingStatus())
	assert.False(t, f.applyRevisions(a, b).Ready)
	f.createPod("b", newServingStatus())
	assert.True(t, f.applyRevisions(a, b).Ready)
}

func TestApply_DoesNotWriteBlockedOrPausedRevision(t *testing.T) {
	f, r := newFixture(t, singleReplica), newRevision("a")
	r.Update = driver.UpdateBlocked
	assert.False(t, f.applyRevisions(r).Ready)
	assert.Empty(t, f.listDeployments(), "a Deployment was created with an unresolved env")

	f.applyRevisions(newRevision("a"))
	f.createPod("a", newServingStatus())
	previousWrites := f.writes.All()
	r.ConfigDigest, r.Update = "rotated", driver.UpdatePaused
	assert.True(t, f.applyRevisions(r).Ready)
	assert.Equal(t, previousWrites, f.writes.All())
}

func TestApply_RevertsDriftButKeepsRestartAnnotation(t *testing.T) {
	const restartAnnotation = "kubectl.kubernetes.io/restartedAt"
	f, r := newFixture(t, singleReplica), newRevision("a")
	f.applyRevisions(r)
	f.editDeployment("a", func(d *appsv1.Deployment) {
		d.Spec.Replicas = new(int32(7))
		d.Spec.Template.Spec.Containers[0].Image = "other"
		d.Spec.Template.Annotations[restartAnnotation] = "now"
	})
	f.applyRevisions(r)

	spec := f.getDeployment("a").Spec
	assert.EqualValues(t, 1, *spec.Replicas)
	assert.Equal(t, r.Artifact.Image, spec.Template.Spec.Containers[0].Image)
	assert.Equal(t, "now", spec.Template.Annotations[restartAnnotation])
}

func TestApply_KeepsReplicaCountSetByHPA(t *testing.T) {
	f, r := newFixture(t, singleReplica), newRevision("a")
	f.applyRevisions(r)
	f.createObject(&autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: f.newObjectMeta("hpa"), Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "orders-a"}, MaxReplicas: 9,
	}})
	f.editDeployment("a", func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(4)) })
	r.ConfigDigest = "rotated"
	f.applyRevisions(r)
	assert.EqualValues(t, 4, *f.getDeployment("a").Spec.Replicas)
}

func TestScale_ReplicaCountPersistsAcrossApplyRestartAndEdit(t *testing.T) {
	f, r := newFixture(t, autoscaled), newRevision("a")
	assert.EqualValues(t, 1, f.applyRevisions(r).Desired, "a new revision needs one pod to verify that the handler loads")
	f.scaleRevision("a", 4)
	f.editDeployment("a", func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(2)) })
	assert.EqualValues(t, 4, f.applyRevisions(r).Desired)

	f.restartDriver()
	assert.EqualValues(t, 4, f.applyRevisions(r).Desired)
	assert.EqualValues(t, 4, f.applyRevisions(r, newRevision("b")).Desired, "a new revision starts with the replica count of the one it replaces")

	f.placement.Scale = singleReplica
	f.applyRevisions(r)
	f.scaleRevision("a", 3)
	assert.EqualValues(t, 1, *f.getDeployment("a").Spec.Replicas, "a stale Scale call overrode a fixed replica count")
}

func TestApply_StaysReadyUntilScaleFromZeroFails(t *testing.T) {
	f, r := newFixture(t, autoscaled), newRevision("a")
	assert.False(t, f.applyRevisions(r).Ready)
	f.scaleRevision("a", 0)
	assert.True(t, f.applyRevisions(r).Ready)

	f.scaleRevision("a", 1)
	f.restartDriver()
	assert.True(t, f.applyRevisions(r).Ready)

	f.createPod("a", newLoadFailureStatus())
	state := f.applyRevisions(r)
	assert.False(t, state.Ready)
	assert.Equal(t, podspec.ReasonHandlerFailed, getReason(state))
}

func TestApply_ReportsPodAdmissionError(t *testing.T) {
	f, r := newFixture(t, singleReplica), newRevision("a")
	f.applyRevisions(r)
	for message, reason := range map[string]string{
		`pods "x" is forbidden: exceeded quota: small`: podspec.ReasonQuotaExceeded,
		`pods "x" is forbidden: violates PodSecurity`:  podspec.ReasonPodRejected,
	} {
		deployment := f.getDeployment("a")
		deployment.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue, Message: message}}
		require.NoError(t, f.admin.Status().Update(t.Context(), deployment))
		state := f.applyRevisions(r)
		assert.Equal(t, reason, getReason(state))
		assert.EqualError(t, state.Cause, message)
	}
}

func TestApply_ReportsMissingReplicaOfReadyRevisionAsNote(t *testing.T) {
	f, r := newFixture(t, driver.Scale{Min: 2, Max: 2}), newRevision("a")
	f.applyRevisions(r)
	f.createPod("a", newServingStatus())
	f.createPod("a", corev1.PodStatus{Conditions: []corev1.PodCondition{{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: "Insufficient cpu",
	}}})
	observed, err := f.Apply(t.Context(), f.placement, []driver.Revision{r})
	require.NoError(t, err)
	assert.True(t, observed.Revisions["a"].Ready)
	assert.Equal(t, []string{"revision a has 1 of 2 replicas: the pod cannot be scheduled: Insufficient cpu"}, observed.Notes)
}

func TestApply_ReportsInvalidPodTemplateAsRevisionCause(t *testing.T) {
	f, r := newFixture(t, singleReplica), newRevision("a")
	r.Template.Env = []corev1.EnvVar{{Name: "X", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "invalid.path"}}}}
	assert.ErrorContains(t, f.applyRevisions(r).Cause, "invalid.path")
}

func TestApply_RejectsUnmanagedServiceAccount(t *testing.T) {
	f := newFixture(t, singleReplica)
	f.createObject(&corev1.ServiceAccount{ObjectMeta: f.newObjectMeta("orders-sa")})
	assert.Equal(t, apply.ReasonNotOwned, getReason(f.applyRevisions(newRevision("a"))))
	assert.Empty(t, f.listDeployments())
}

func TestApply_RequiresLabelOnNamedServiceAccount(t *testing.T) {
	f, r := newFixture(t, singleReplica), newRevision("a")
	r.Template.ServiceAccountName = "reader"
	assert.ErrorContains(t, f.applyRevisions(r).Cause, "does not exist")

	account := &corev1.ServiceAccount{ObjectMeta: f.newObjectMeta("reader")}
	metav1.SetMetaDataLabel(&account.ObjectMeta, "polyfn.io/functions", "allowed")
	f.createObject(account)
	testutil.WaitUntilTrue(t, func() bool { return getReason(f.applyRevisions(r)) == "DeploymentWaiting" })
	f.createPod("a", newServingStatus())

	account.Labels = nil
	require.NoError(t, f.admin.Update(t.Context(), account))
	testutil.WaitUntilTrue(t, func() bool { return !f.applyRevisions(r).Ready })
	assert.ErrorContains(t, f.applyRevisions(r).Cause, "polyfn.io/functions=allowed")
	assert.Empty(t, f.listDeployments())
}

func TestApply_DoesNotRewriteServiceAccountModifiedByOpenShift(t *testing.T) {
	f := newFixture(t, driver.Scale{Min: 1, Max: 1})
	f.applyRevisions(newRevision("a"))
	account := &corev1.ServiceAccount{ObjectMeta: f.newObjectMeta("orders-sa")}
	require.NoError(t, f.admin.Get(t.Context(), client.ObjectKeyFromObject(account), account))
	account.Annotations["openshift.io/internal-registry-pull-secret-ref"] = "orders-sa-dockercfg"
	account.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "orders-sa-dockercfg"}}
	account.Secrets = []corev1.ObjectReference{{Name: "orders-sa-dockercfg"}}
	require.NoError(t, f.admin.Update(t.Context(), account))
	writes := f.writes.All()
	f.applyRevisions(newRevision("a"))
	assert.Equal(t, writes, f.writes.All())
}
