package kyma_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/podspec"
	"github.com/polyfn/polyfn/core/kube/refcache"
	"github.com/polyfn/polyfn/core/kube/scheme"
	"github.com/polyfn/polyfn/drivers/kyma"
	"github.com/polyfn/polyfn/test/apiserver"
)

func TestMain(m *testing.M) { apiserver.Main(m) }

// fixture holds a Driver and one Function's placement in a namespace that enforces the restricted Pod Security level.
// The API server runs without controllers or a kubelet, so tests create the pods.
type fixture struct {
	*testing.T
	*kyma.Driver
	admin     client.Client
	writes    *apiserver.Writes
	placement driver.Placement
}

func newFixture(t *testing.T, scale driver.Scale) *fixture {
	t.Helper()
	f := &fixture{T: t, admin: apiserver.NewAdminClient(t)}
	namespace := &corev1.Namespace{
		GenerateName: "test-", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}}
	require.NoError(t, f.admin.Create(t.Context(), namespace))
	f.placement = driver.Placement{Function: types.NamespacedName{Namespace: namespace.Name}, Scale: scale}
	f.placement.Settings.Runtime.DefaultTimeoutSeconds = 180
	f.setFunctionName("orders")
	f.restartDriver()
	return f
}

func (f *fixture) setFunctionName(name string) {
	f.placement.Function.Name = name
	f.placement.Owner = metav1.OwnerReference{
		APIVersion: "serverless.kyma-project.io/v1alpha2", Kind: "Function", Name: name, UID: uuid.NewUUID(), Controller: new(true),
	}
}

// restartDriver replaces the driver with a new instance that has the controller's RBAC permissions.
func (f *fixture) restartDriver() {
	config, writes := apiserver.CountWrites(apiserver.GetControlPlane(f).ConfigFor("polyfn-controller"))
	c, err := client.New(config, client.Options{Scheme: scheme.New()})
	require.NoError(f, err)
	accounts := refcache.NewCache(c, metadata.NewForConfigOrDie(config))
	go func() { _ = accounts.Start(f.Context()) }()
	f.writes = writes
	f.Driver = kyma.New(kyma.Options{Client: c, APIReader: c, Accounts: accounts.NewReader(func(types.NamespacedName) {}), Prewarmer: noopPrewarmer{}})
}

func newRevision(id string) driver.Revision {
	return driver.Revision{ID: id, Template: driver.Template{Runtime: "nodejs26"}, Artifact: driver.Artifact{Image: "registry.example.com/orders:" + id}}
}

// applyRevisions calls Apply and returns the state of the last element of liveRevisions.
func (f *fixture) applyRevisions(liveRevisions ...driver.Revision) driver.RevisionState {
	f.Helper()
	observed, err := f.Apply(f.Context(), f.placement, liveRevisions)
	require.NoError(f, err)
	return observed.Revisions[liveRevisions[len(liveRevisions)-1].ID]
}

func (f *fixture) scaleRevision(id string, replicas int32) {
	f.Helper()
	require.NoError(f, f.Scale(f.Context(), f.placement.Function, id, replicas))
}

func (f *fixture) newObjectMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: f.placement.Function.Namespace, Name: name}
}

func (f *fixture) createObject(obj client.Object) {
	f.Helper()
	require.NoError(f, f.admin.Create(f.Context(), obj))
}

func (f *fixture) listDeployments() []appsv1.Deployment {
	f.Helper()
	var list appsv1.DeploymentList
	require.NoError(f, f.admin.List(f.Context(), &list, client.InNamespace(f.placement.Function.Namespace)))
	return list.Items
}

func (f *fixture) getDeployment(id string) *appsv1.Deployment {
	f.Helper()
	deployment := &appsv1.Deployment{ObjectMeta: f.newObjectMeta(driver.ChildName(f.placement.Function.Name, id))}
	require.NoError(f, f.admin.Get(f.Context(), client.ObjectKeyFromObject(deployment), deployment))
	return deployment
}

// editDeployment applies mutate to the Deployment of revision id and writes it with the admin client, bypassing the
// Driver.
func (f *fixture) editDeployment(id string, mutate func(*appsv1.Deployment)) {
	f.Helper()
	deployment := f.getDeployment(id)
	mutate(deployment)
	require.NoError(f, f.admin.Update(f.Context(), deployment))
}

// createPod creates a pod with the given status from the current template of revision id.
func (f *fixture) createPod(id string, status corev1.PodStatus) *corev1.Pod {
	f.Helper()
	template := f.getDeployment(id).Spec.Template
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.GenerateName = f.placement.Function.Namespace, "pod-"
	f.createObject(pod)
	pod.Status = status
	require.NoError(f, f.admin.Status().Update(f.Context(), pod))
	return pod
}

func (f *fixture) deleteObject(obj client.Object) {
	f.Helper()
	require.NoError(f, f.admin.Delete(f.Context(), obj))
}

func newServingStatus() corev1.PodStatus {
	return corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
}

func newLoadFailureStatus() corev1.PodStatus {
	terminated := &corev1.ContainerStateTerminated{ExitCode: 1, Message: "SyntaxError at handler.js:3"}
	return corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: podspec.ContainerName, State: corev1.ContainerState{Terminated: terminated}}}}
}

func getReason(state driver.RevisionState) string {
	if cause, ok := driver.AsClassified(state.Cause); ok {
		return cause.Reason
	}
	return ""
}

type noopPrewarmer struct{}

func (noopPrewarmer) AddReadinessEnv(*corev1.PodTemplateSpec)                        {}
func (noopPrewarmer) ServeFromWarmPod(context.Context, types.NamespacedName, string) {}
func (noopPrewarmer) DeleteState(types.NamespacedName)                               {}
func (noopPrewarmer) Prepare(context.Context, driver.Placement, []driver.Revision, driver.Observed) ([]string, error) {
	return nil, nil
}
