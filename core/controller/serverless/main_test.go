package serverless_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/yaml"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/cli/install"
	"github.com/polyfn/polyfn/core/controller/exposure"
	"github.com/polyfn/polyfn/core/controller/serverless"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/apply"
	"github.com/polyfn/polyfn/core/kube/refcache"
	"github.com/polyfn/polyfn/core/kube/scheme"
	"github.com/polyfn/polyfn/test/apiserver"
	"github.com/polyfn/polyfn/test/testutil"
)

func TestMain(m *testing.M) { apiserver.Main(m) }

// fixture runs the reconciler with the RBAC rules, Deployments and Services of a real installation.
type fixture struct {
	*testing.T
	adminClient client.Client
	writes      *apiserver.Writes
	// serverlessName is the name of the test's Serverless.
	serverlessName string
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{T: t, adminClient: apiserver.NewAdminClient(t, apiextensionsv1.AddToScheme), serverlessName: strings.ReplaceAll(strings.ToLower(t.Name()), "_", "-")}
	installer := install.Installer{Client: f.adminClient, Progress: t.Output()}
	require.NoError(t, installer.Apply(t.Context(), install.Options{Image: "polyfn", EphemeralRegistry: true}))
	for _, component := range []string{"controller", "gateway", "registry"} {
		f.setAvailableReplicas(component, "1")
	}
	f.setReadyProxyCount("1")

	restConfig, writes := apiserver.CountWrites(apiserver.GetControlPlane(t).ConfigFor("polyfn-controller"))
	f.writes = writes
	mgr, err := manager.New(restConfig, manager.Options{
		Scheme:   scheme.New(apiextensionsv1.AddToScheme),
		NewCache: apply.NewCache,
		Cache: apply.CacheOptions(&v1alpha2.Function{}, &v1alpha1.Serverless{}, &routing.FunctionRoute{},
			&corev1.Namespace{}, &apiextensionsv1.CustomResourceDefinition{}),
		Metrics:    metrics.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
	require.NoError(t, err)
	exposer, err := exposure.NewExposer(mgr, "corp.example")
	require.NoError(t, err)
	secrets := refcache.NewCache(mgr.GetAPIReader(), metadata.NewForConfigOrDie(restConfig))
	require.NoError(t, mgr.Add(secrets))
	backend := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "backend.example.com/v1", "kind": "Workload"}}
	require.NoError(t, serverless.Setup(t.Context(), mgr, serverless.Options{
		Drivers:       []driver.Info{{Name: "kyma", Kinds: []client.Object{&corev1.Pod{}}}, {Name: "knative", Kinds: []client.Object{backend}}},
		Exposer:       exposer,
		References:    secrets,
		InCluster:     true,
		ClusterDomain: "corp.example",
	}))
	managerErrs := make(chan error)
	go func() { managerErrs <- mgr.Start(t.Context()) }()
	t.Cleanup(func() { assert.NoError(t, <-managerErrs) })
	return f
}

// createObject creates an object and deletes it when the test ends.
func (f *fixture) createObject(manifest string) *unstructured.Unstructured {
	f.Helper()
	object := testutil.ParseYAML[*unstructured.Unstructured](f.T, manifest)
	require.NoError(f, f.adminClient.Create(f.Context(), object))
	f.Cleanup(func() { _ = f.adminClient.Delete(context.Background(), object) })
	return object
}

func formatServerlessManifest(namespace, name, spec string) string {
	return "{apiVersion: operator.kyma-project.io/v1alpha1, kind: Serverless, metadata: {namespace: " + namespace + ", name: " + name + "}, spec: " + spec + "}"
}

func (f *fixture) createServerless(spec string) *unstructured.Unstructured {
	f.Helper()
	return f.createObject(formatServerlessManifest(meta.SystemNamespace, f.serverlessName, spec))
}

func (f *fixture) patchObject(object client.Object, patch string) {
	f.Helper()
	require.NoError(f, f.adminClient.Patch(f.Context(), object, newMergePatch(f.T, patch)))
}

func (f *fixture) patchStatus(object client.Object, status string) {
	f.Helper()
	require.NoError(f, f.adminClient.Status().Patch(f.Context(), object, newMergePatch(f.T, "status: "+status)))
}

func newMergePatch(t *testing.T, patch string) client.Patch {
	t.Helper()
	body, err := yaml.YAMLToJSON([]byte(patch))
	require.NoError(t, err)
	return client.RawPatch(types.MergePatchType, body)
}

// setAvailableReplicas simulates the Deployment controller, which the test control plane does not run.
func (f *fixture) setAvailableReplicas(component, replicaCount string) *unstructured.Unstructured {
	f.Helper()
	deployment := testutil.ParseYAML[*unstructured.Unstructured](f.T, "{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: polyfn-system, name: polyfn-"+component+"}}")
	f.patchStatus(deployment, "{conditions: null, replicas: 2, readyReplicas: "+replicaCount+", availableReplicas: "+replicaCount+"}")
	return deployment
}

// waitForStatus returns the status of a Serverless once it has observed its generation and passes check.
func (f *fixture) waitForStatus(object client.Object, check func(*assert.CollectT, v1alpha1.ServerlessStatus)) v1alpha1.ServerlessStatus {
	f.Helper()
	var currentServerless v1alpha1.Serverless
	testutil.WaitUntil(f, func(t *assert.CollectT) {
		currentServerless = v1alpha1.Serverless{}
		require.NoError(t, f.adminClient.Get(f.Context(), client.ObjectKeyFromObject(object), &currentServerless))
		require.Equal(t, currentServerless.Generation, currentServerless.Status.ObservedGeneration)
		check(t, currentServerless.Status)
	})
	return currentServerless.Status
}

// waitForState waits for state, and for a Ready condition whose reason and message contain all substrings.
func (f *fixture) waitForState(object client.Object, state string, substrings ...string) v1alpha1.ServerlessStatus {
	f.Helper()
	return f.waitForStatus(object, func(t *assert.CollectT, status v1alpha1.ServerlessStatus) {
		readyCondition := apimeta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
		require.NotNil(t, readyCondition)
		assert.Equal(t, state, status.State, readyCondition.Message)
		assert.Equal(t, state == v1alpha1.StateReady, readyCondition.Status == metav1.ConditionTrue)
		for _, substring := range substrings {
			assert.Contains(t, readyCondition.Reason+": "+readyCondition.Message, substring)
		}
	})
}
