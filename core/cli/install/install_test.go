package install_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/cli/install"
	"github.com/polyfn/polyfn/core/kube/identity"
	"github.com/polyfn/polyfn/test/apiserver"
	"github.com/polyfn/polyfn/test/testutil"
)

const image = "registry.example.com/polyfn:v1"

var ephemeralOptions = install.Options{Image: image, EphemeralRegistry: true}

func TestMain(m *testing.M) { apiserver.Main(m) }

func newSystemKey(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: meta.SystemNamespace, Name: name}
}

func newInstaller(t *testing.T) (install.Installer, client.Client) {
	t.Helper()
	c := apiserver.NewAdminClient(t)
	installer := install.Installer{Client: c, Progress: t.Output()}
	apiserver.FinalizeNamespaces(t, c)
	require.NoError(t, installer.Uninstall(t.Context()))
	return installer, c
}

func TestApply_RejectsRunningKyma(t *testing.T) {
	installer, c := newInstaller(t)
	labels := map[string]string{"app": "serverless"}
	kyma := &appsv1.Deployment{
		Namespace: apiserver.CreateNamespace(t), Name: "serverless-ctrl-mngr",
		Spec: appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "manager", Image: "kyma"}}},
		}},
	}
	require.NoError(t, c.Create(t.Context(), kyma))
	assert.ErrorContains(t, installer.Apply(t.Context(), ephemeralOptions), kyma.Namespace+"/serverless-ctrl-mngr runs Kyma")
	assert.ErrorContains(t, installer.Purge(t.Context()), "runs Kyma")
	assert.True(t, apierrors.IsNotFound(c.Get(t.Context(), newSystemKey("polyfn-controller"), &corev1.ServiceAccount{})), "nothing is applied")

	kyma.Spec.Replicas = new(int32(0))
	require.NoError(t, c.Update(t.Context(), kyma))
	assert.NoError(t, installer.Apply(t.Context(), ephemeralOptions))
}

func TestApply_RejectsMissingStorageClass(t *testing.T) {
	installer, _ := newInstaller(t)
	assert.ErrorContains(t, installer.Apply(t.Context(), install.Options{Image: image}), "no default StorageClass")
	assert.ErrorContains(t, installer.Apply(t.Context(), install.Options{Image: image, StorageClass: "fats"}), `no StorageClass "fats"`)
}

func TestApply_UpgradePreservesOperatorSettings(t *testing.T) {
	installer, c := newInstaller(t)
	require.NoError(t, installer.Apply(t.Context(), ephemeralOptions))
	var gateway appsv1.Deployment
	var serverless v1alpha1.Serverless
	readObjects := func() {
		require.NoError(t, c.Get(t.Context(), newSystemKey("polyfn-gateway"), &gateway))
		require.NoError(t, c.Get(t.Context(), newSystemKey(v1alpha1.DefaultName), &serverless))
	}
	readObjects()
	gateway.Spec.Replicas, serverless.Spec.DefaultFunctionRuntimePreset = new(int32(7)), "XL"
	require.NoError(t, c.Update(t.Context(), &gateway))
	require.NoError(t, c.Update(t.Context(), &serverless))

	require.NoError(t, installer.Apply(t.Context(), install.Options{Image: image + ".1", EphemeralRegistry: true}))
	readObjects()
	assert.Equal(t, image+".1", gateway.Spec.Template.Spec.Containers[0].Image)
	assert.EqualValues(t, 7, *gateway.Spec.Replicas)
	assert.Equal(t, "XL", serverless.Spec.DefaultFunctionRuntimePreset)
}

func TestWaitReady_ErrorNamesCause(t *testing.T) {
	installer, c := newInstaller(t)
	require.NoError(t, installer.Apply(t.Context(), ephemeralOptions))
	var controller appsv1.Deployment
	require.NoError(t, c.Get(t.Context(), newSystemKey("polyfn-controller"), &controller))
	pod := &corev1.Pod{ObjectMeta: controller.Spec.Template.ObjectMeta, Spec: controller.Spec.Template.Spec}
	pod.Namespace, pod.Name = meta.SystemNamespace, "controller"
	require.NoError(t, c.Create(t.Context(), pod))
	t.Cleanup(func() { assert.NoError(t, c.Delete(context.Background(), pod)) })
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
		Name: "controller", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: "Back-off pulling image"}},
	}}
	require.NoError(t, c.Status().Update(t.Context(), pod))

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	installer.Progress = callbackWriter(cancel)
	assert.EqualError(t, installer.WaitReady(ctx), "stopped waiting for polyfn-controller: the image cannot be pulled: Back-off pulling image")
}

type callbackWriter func()

func (f callbackWriter) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

func TestUninstall_RetainsFunctions(t *testing.T) {
	installer, c := newInstaller(t)
	require.NoError(t, installer.Apply(t.Context(), ephemeralOptions))
	function := &v1alpha2.Function{
		Namespace: apiserver.CreateNamespace(t), Name: "orders",
		Spec: v1alpha2.FunctionSpec{Runtime: v1alpha2.NodeJS26, Source: v1alpha2.Source{Inline: &v1alpha2.InlineSource{Source: "x"}}},
	}
	inUseServerless := &v1alpha1.Serverless{
		Namespace: meta.SystemNamespace, Name: "in-use", Finalizers: []string{v1alpha1.InUseFinalizer}}
	require.NoError(t, c.Create(t.Context(), function))
	require.NoError(t, c.Create(t.Context(), inUseServerless))

	require.NoError(t, installer.Uninstall(t.Context()))
	assert.NoError(t, c.Get(t.Context(), client.ObjectKeyFromObject(function), function))
	assert.NoError(t, c.Get(t.Context(), newSystemKey(identity.SecretName), &corev1.Secret{}))
	var retainedServerless v1alpha1.Serverless
	assert.NoError(t, c.Get(t.Context(), newSystemKey(inUseServerless.Name), &retainedServerless))
	assert.Empty(t, retainedServerless.Finalizers)
	assert.True(t, apierrors.IsNotFound(c.Get(t.Context(), newSystemKey("polyfn-controller"), &appsv1.Deployment{})))
	assert.True(t, apierrors.IsNotFound(c.Get(t.Context(), newSystemKey("polyfn-registry"), &corev1.Service{})))
	assert.NoError(t, c.Get(t.Context(), newSystemKey("polyfn-registry-port"), &corev1.Service{}), "the port stays reserved")
	assertNoRegistryProxy(t, c)
}

func TestGatewayRBAC_DeniesTenantSecretsAndWrites(t *testing.T) {
	installer, c := newInstaller(t)
	require.NoError(t, installer.Apply(t.Context(), ephemeralOptions))
	isAllowed := func(verb, group, resource, namespace, name string) bool {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "system:serviceaccount:polyfn-system:polyfn-gateway",
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: verb, Group: group, Resource: resource, Namespace: namespace, Name: name},
		}}
		return c.Create(t.Context(), review) == nil && review.Status.Allowed
	}
	testutil.WaitUntilTrue(t, func() bool {
		return isAllowed("get", "", "secrets", meta.SystemNamespace, identity.SecretName) && isAllowed("watch", "routing.polyfn.io", "functionroutes", "", "")
	})
	assert.False(t, isAllowed("list", "", "secrets", meta.SystemNamespace, ""))
	assert.False(t, isAllowed("get", "", "secrets", "tenant", identity.SecretName))
	assert.False(t, isAllowed("update", "routing.polyfn.io", "functionroutes", "tenant", "orders"))
}
