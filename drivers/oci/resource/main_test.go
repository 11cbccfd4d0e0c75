package resource_test

import (
	"testing"
	"time"

	"github.com/oracle/oci-go-sdk/v65/functions"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/oci/v1beta1"
	"github.com/polyfn/polyfn/drivers/oci/resource"
	"github.com/polyfn/polyfn/test/apiserver"
	"github.com/polyfn/polyfn/test/ocifixture"
	"github.com/polyfn/polyfn/test/ocisim"
	"github.com/polyfn/polyfn/test/testutil"
)

func TestMain(m *testing.M) { apiserver.Main(m) }

// fastResync sets a short Resync interval, so that drift and cleared faults are detected quickly.
var fastResync = resource.Options{Resync: 100 * time.Millisecond}

type object interface {
	client.Object
	ResourceSpec() *v1beta1.ResourceSpec
	ResourceStatus() *v1beta1.ResourceStatus
}

type fixture struct {
	*ocifixture.Fixture
	t           *testing.T
	stopManager func()
}

func newFixture(t *testing.T, options resource.Options) *fixture {
	return newFixtureWithSimulator(t, options, ocisim.Options{})
}

func newFixtureWithSimulator(t *testing.T, options resource.Options, simulator ocisim.Options) *fixture {
	t.Parallel()
	f := &fixture{Fixture: ocifixture.New(t, apiserver.GetControlPlane(t), simulator), t: t}
	f.stopManager = f.Start(options)
	return f
}

func (f *fixture) newApplication(name string) *v1beta1.FunctionsApplication {
	return &v1beta1.FunctionsApplication{
		Namespace: f.Namespace, Name: name,
		Spec: v1beta1.FunctionsApplicationSpec{
			ResourceSpec: v1beta1.ResourceSpec{DisplayName: name}, CompartmentID: ocifixture.Compartment, SubnetIDs: []v1beta1.OCID{ocifixture.Subnet},
		},
	}
}

// newFunction returns a manifest for a function in an unmanaged application.
func (f *fixture) newFunction() *v1beta1.FunctionsFunction {
	return f.NewFunction("fn", f.CreateApplication(functions.CreateApplicationDetails{DisplayName: new("unmanaged")}))
}

func (f *fixture) newFunctionInApplication(name string, app *v1beta1.FunctionsApplication) *v1beta1.FunctionsFunction {
	fn := f.NewFunction(name, "")
	fn.Spec.ApplicationRef = &v1beta1.ApplicationRef{Name: app.Name}
	return fn
}

func (f *fixture) createObjects(objects ...client.Object) {
	f.t.Helper()
	for _, obj := range objects {
		require.NoError(f.t, f.Admin.Create(f.t.Context(), obj))
	}
}

func (f *fixture) deleteObjects(objects ...client.Object) {
	f.t.Helper()
	for _, obj := range objects {
		require.NoError(f.t, f.Admin.Delete(f.t.Context(), obj))
	}
}

func (f *fixture) tryPatch(obj client.Object, patch string) error {
	return f.Admin.Patch(f.t.Context(), obj, client.RawPatch(types.MergePatchType, []byte(patch)))
}

func (f *fixture) patchObject(obj client.Object, patch string) {
	f.t.Helper()
	require.NoError(f.t, f.tryPatch(obj, patch))
}

// waitForStatus reloads obj until its status has the current generation and assertStatus passes. It asserts that the
// conditions and the lifecycle phase of every such status are consistent.
func (f *fixture) waitForStatus(obj object, assertStatus func(t *assert.CollectT, readyCondition *metav1.Condition)) {
	f.t.Helper()
	testutil.WaitUntil(f.t, func(t *assert.CollectT) {
		require.NoError(t, f.Admin.Get(f.t.Context(), client.ObjectKeyFromObject(obj), obj))
		status := obj.ResourceStatus()
		require.Equal(t, obj.GetGeneration(), status.ObservedGeneration)
		readyCondition := apimeta.FindStatusCondition(status.Conditions, v1beta1.ConditionReady)
		require.NotNil(t, readyCondition)

		if apimeta.IsStatusConditionTrue(status.Conditions, v1beta1.ConditionStalled) {
			assert.Equal(f.t, metav1.ConditionFalse, readyCondition.Status)
			assert.Nil(f.t, apimeta.FindStatusCondition(status.Conditions, v1beta1.ConditionReconciling))
		}
		assert.Equal(f.t, readyCondition.Status == metav1.ConditionTrue, status.Lifecycle.Current().Type == v1beta1.PhaseActive)
		for i, phase := range status.Lifecycle.Conditions {
			assert.Equal(f.t, i == len(status.Lifecycle.Conditions)-1, phase.Status == metav1.ConditionTrue)
		}
		assertStatus(t, readyCondition)
	})
}

// waitForReady waits for Ready=True and returns the OCID.
func (f *fixture) waitForReady(obj object) string {
	f.t.Helper()
	f.waitForStatus(obj, func(t *assert.CollectT, readyCondition *metav1.Condition) {
		assert.Equal(t, metav1.ConditionTrue, readyCondition.Status, readyCondition.Message)
	})
	return string(obj.ResourceStatus().Lifecycle.OCID)
}

func (f *fixture) createAndWaitForReady(obj object) string {
	f.t.Helper()
	f.createObjects(obj)
	return f.waitForReady(obj)
}

// waitForReason waits until the Ready condition has reason and a message that contains all substrings.
func (f *fixture) waitForReason(obj object, reason string, substrings ...string) {
	f.t.Helper()
	f.waitForStatus(obj, func(t *assert.CollectT, readyCondition *metav1.Condition) {
		assert.Equal(t, reason, readyCondition.Reason, readyCondition.Message)
		for _, substring := range substrings {
			assert.Contains(t, readyCondition.Message, substring)
		}
	})
}

func (f *fixture) waitForDeletion(objects ...client.Object) {
	f.t.Helper()
	for _, obj := range objects {
		testutil.WaitUntil(f.t, func(t *assert.CollectT) {
			assert.True(t, apierrors.IsNotFound(f.Admin.Get(f.t.Context(), client.ObjectKeyFromObject(obj), obj)), "%+v", obj)
		})
	}
}

// waitForRequests waits for count more requests of operation, so that a negative assertion does not depend on
// timing.
func (f *fixture) waitForRequests(count int, operation ocisim.Operation) {
	f.t.Helper()
	expected := f.CountRequests()[operation] + count
	testutil.WaitUntil(f.t, func(t *assert.CollectT) { assert.GreaterOrEqual(t, f.CountRequests()[operation], expected) })
}

func (f *fixture) updateFunctionOutOfBand(id string, details functions.UpdateFunctionDetails) {
	_, err := f.Console.UpdateFunction(f.t.Context(), functions.UpdateFunctionRequest{FunctionId: &id, UpdateFunctionDetails: details})
	assert.NoError(f.t, err)
}

func (f *fixture) deleteFunctionOutOfBand(id string) {
	_, err := f.Console.DeleteFunction(f.t.Context(), functions.DeleteFunctionRequest{FunctionId: &id})
	require.NoError(f.t, err)
}
