package faults

import (
	"context"
	"flag"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/test/harness"
)

var seed = flag.Uint64("seed", 1, "the seed of the random choices")

// serverlessNames lists the Serverless resources of the test cluster, one for each driver.
var serverlessNames = []string{"default", "knative", "oci"}

func TestMain(m *testing.M) { harness.Main(m) }

func newSeededRandom() *rand.Rand { return rand.New(rand.NewPCG(*seed, 0)) }

// selectByMode returns short if the tests run with -short, and full otherwise.
func selectByMode[T any](shortValue, fullValue T) T {
	if testing.Short() {
		return shortValue
	}
	return fullValue
}

func newTestNamespace(t *testing.T) *harness.TestNamespace {
	t.Helper()
	harness.RequireRegistry(t)
	return harness.New(t)
}

// withResponse sets a handler that responds with its namespace and label. The handler reads the namespace
// at run time, so the revision ID is the same in every namespace.
func withResponse(label string) harness.Mutation {
	return harness.WithBody("return context.namespace + ' " + label + "'")
}

func newFunction(name, label string, mutations ...harness.Mutation) *v1alpha2.Function {
	return harness.NewNodeFunction(name, "", append([]harness.Mutation{withResponse(label)}, mutations...)...)
}

// component identifies one of Polyfn's system Deployments by name.
type component struct {
	*harness.TestNamespace
	name string
}

func (c component) buildObjectKey() client.ObjectKey {
	return client.ObjectKey{Namespace: meta.SystemNamespace, Name: "polyfn-" + c.name}
}

func (c component) buildPodSelector() client.MatchingLabels {
	return client.MatchingLabels{"app.kubernetes.io/name": "polyfn", "app.kubernetes.io/component": c.name}
}

func (c component) listPods(t require.TestingT) []corev1.Pod {
	var pods corev1.PodList
	require.NoError(t, c.Client.List(context.Background(), &pods, client.InNamespace(meta.SystemNamespace), c.buildPodSelector()))
	return pods.Items
}

// patchTemporarily applies mutateSpec to the Deployment and waits for the rollout. restoreSpec restores the
// previous spec, and also runs when the test ends.
func (c component) patchTemporarily(mutateSpec func(*appsv1.DeploymentSpec)) (restoreSpec func()) {
	c.T.Helper()
	var previousSpec appsv1.DeploymentSpec
	c.patchAndWait(func(spec *appsv1.DeploymentSpec) {
		previousSpec = *spec.DeepCopy()
		mutateSpec(spec)
	})
	isRestored := false
	restoreSpec = func() {
		if !isRestored {
			isRestored = true
			c.patchAndWait(func(spec *appsv1.DeploymentSpec) { *spec = previousSpec })
		}
	}
	c.T.Cleanup(restoreSpec)
	return restoreSpec
}

func (c component) patchAndWait(mutateSpec func(*appsv1.DeploymentSpec)) {
	c.T.Helper()
	ctx, deployment := context.Background(), &appsv1.Deployment{}
	require.NoError(c.T, c.Client.Get(ctx, c.buildObjectKey(), deployment))
	patch := client.MergeFrom(deployment.DeepCopy())
	mutateSpec(&deployment.Spec)
	require.NoError(c.T, c.Client.Patch(ctx, deployment, patch))
	c.WaitUntil(func(t *assert.CollectT) {
		require.NoError(t, c.Client.Get(ctx, c.buildObjectKey(), deployment))
		expectedReplicas, status := *deployment.Spec.Replicas, deployment.Status
		assert.Equal(t, deployment.Generation, status.ObservedGeneration)
		assert.Equal(t, []int32{expectedReplicas, expectedReplicas}, []int32{status.UpdatedReplicas, status.ReadyReplicas})
		assert.Len(t, c.listPods(t), int(expectedReplicas))
	})
}

func scaleToZero(spec *appsv1.DeploymentSpec) { spec.Replicas = new(int32(0)) }

// newBinaryCommand returns a command that runs bin/name in the repository.
func newBinaryCommand(t *testing.T, name string, args ...string) *exec.Cmd {
	t.Helper()
	root, err := harness.Root()
	require.NoError(t, err)
	return exec.Command(filepath.Join(root, "bin", name), args...)
}
