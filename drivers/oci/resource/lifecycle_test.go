package resource_test

import (
	"bytes"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/oracle/oci-go-sdk/v65/functions"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/oci/v1beta1"
	"github.com/polyfn/polyfn/drivers/oci/resource"
	"github.com/polyfn/polyfn/test/ocifixture"
	"github.com/polyfn/polyfn/test/ocisim"
	"github.com/polyfn/polyfn/test/testutil"
)

func (f *fixture) waitForSecret(fn *v1beta1.FunctionsFunction) *corev1.Secret {
	f.t.Helper()
	var secret corev1.Secret
	testutil.WaitUntil(f.t, func(t *assert.CollectT) {
		require.NoError(t, f.Admin.Get(f.t.Context(), client.ObjectKeyFromObject(fn), &secret))
		assert.Equal(t, map[string][]byte{"invokeEndpoint": []byte(f.URL), "functionId": []byte(fn.Status.Lifecycle.OCID)}, secret.Data)
	})
	return &secret
}

func TestSample_CreatesBothResourcesAndDeletesFunctionFirst(t *testing.T) {
	f := newFixture(t, resource.Options{})
	sample, err := os.ReadFile("../../../samples/oci/resources.yaml")
	require.NoError(t, err)
	app, fn := &v1beta1.FunctionsApplication{}, &v1beta1.FunctionsFunction{}
	for i, document := range bytes.Split(sample, []byte("---\n")) {
		obj := []client.Object{app, fn}[i]
		require.NoError(t, yaml.UnmarshalStrict(document, obj))
		obj.SetNamespace(f.Namespace)
	}
	f.createObjects(fn)
	f.waitForReason(fn, "ApplicationNotReady", "my-app")
	appID := f.createAndWaitForReady(app)

	createdResource := f.GetFunction(t, f.waitForReady(fn))
	assert.Equal(t, appID, *createdResource.ApplicationId)
	assert.Equal(t, map[string]string{"LOG_LEVEL": "info"}, createdResource.Config)
	assert.Equal(t, map[string]string{"ENV": "production"}, f.GetApplication(t, appID).Config)
	assert.True(t, metav1.IsControlledBy(f.waitForSecret(fn), fn))
	assert.NotNil(t, fn.Status.Lifecycle.CreatedAt)

	f.deleteObjects(app)
	f.waitForReason(app, "HasFunctions", "my-function")
	f.deleteObjects(fn)
	f.waitForDeletion(fn, app)
	assert.Empty(t, f.ListApplications(t))
	assert.Equal(t, 1, f.CountRequests()["DeleteApplication"])
}

func TestApplication_SetsUpdatesAndClearsFields(t *testing.T) {
	f := newFixture(t, resource.Options{})
	app := f.newApplication("app")
	app.Spec.Config, app.Spec.SyslogURL, app.Spec.Shape = map[string]string{"A": "1", "B": "2"}, new("tcp://logs.example.com:514"), "GENERIC_ARM"
	app.Spec.NetworkSecurityGroupIDs = []v1beta1.OCID{"ocid1.nsg.oc1..a"}
	id := f.createAndWaitForReady(app)
	createdResource := f.GetApplication(t, id)
	assert.Equal(t, []any{"tcp://logs.example.com:514", []string{"ocid1.nsg.oc1..a"}, functions.ApplicationShapeArm}, []any{*createdResource.SyslogUrl, createdResource.NetworkSecurityGroupIds, createdResource.Shape})

	f.patchObject(app, `{"spec":{"config":{"B":null},"compartmentId":"ocid1.compartment.oc1..moved"}}`)
	assert.Equal(t, id, f.waitForReady(app))
	movedApplication := f.GetApplication(t, id)
	assert.Equal(t, "ocid1.compartment.oc1..moved", *movedApplication.CompartmentId)
	assert.Equal(t, map[string]string{"A": "1"}, movedApplication.Config)

	f.patchObject(app, `{"spec":{"config":null,"syslogUrl":null,"networkSecurityGroupIds":null}}`)
	clearedResource := f.GetApplication(t, f.waitForReady(app))
	assert.Empty(t, clearedResource.Config)
	assert.Empty(t, *clearedResource.SyslogUrl)
	assert.Empty(t, clearedResource.NetworkSecurityGroupIds)
}

func TestFunction_UpdatesAndClearsFields(t *testing.T) {
	f := newFixture(t, resource.Options{})
	fn := f.newFunction()
	id := f.createAndWaitForReady(fn)
	digest := f.Push(ocifixture.Image + "-next")
	f.patchObject(fn, `{"spec":{"image":"`+ocifixture.Image+`-next","memoryInMBs":512,"timeoutInSeconds":60,"provisionedConcurrency":10,"config":{"A":"1"}}}`)
	updatedFunction := f.GetFunction(t, f.waitForReady(fn))
	assert.Equal(t, []any{id, int64(512), 60, map[string]string{"A": "1"}}, []any{*updatedFunction.Id, *updatedFunction.MemoryInMBs, *updatedFunction.TimeoutInSeconds, updatedFunction.Config})
	assert.Equal(t, digest, fn.Status.ImageDigest)
	assert.EqualValues(t, 10, fn.Status.ProvisionedConcurrency)

	f.patchObject(fn, `{"spec":{"timeoutInSeconds":null,"provisionedConcurrency":null,"config":null}}`)
	clearedResource := f.GetFunction(t, f.waitForReady(fn))
	assert.Equal(t, 30, *clearedResource.TimeoutInSeconds)
	assert.Empty(t, clearedResource.Config)
	assert.Equal(t, functions.NoneProvisionedConcurrencyConfig{}, clearedResource.ProvisionedConcurrencyConfig)
}

func TestValidation_RejectsImmutableAndInvalidFields(t *testing.T) {
	f := newFixture(t, resource.Options{})
	app, fn := f.newApplication("app"), f.newFunction()
	f.createObjects(app, fn)
	for patch, message := range map[string]string{
		`"displayName":"other"`: "cannot rename", `"subnetIds":["other"]`: "subnets", `"shape":"GENERIC_ARM"`: "shape", `"id":"other"`: "id cannot be added",
	} {
		assert.ErrorContains(t, f.tryPatch(app, `{"spec":{`+patch+`}}`), message)
	}
	for patch, message := range map[string]string{
		`"applicationId":"other"`: "cannot move", `"applicationRef":{"name":"app"}`: "exactly one", `"memoryInMBs":64`: "128",
		`"image":"phx.ocir.io:443/t/repo@sha256:` + strings.Repeat("0", 64) + `"`: "needs a tag beside a digest",
	} {
		assert.ErrorContains(t, f.tryPatch(fn, `{"spec":{`+patch+`}}`), message)
	}
}

func TestFunction_SendsDigestSeparatelyFromTag(t *testing.T) {
	f := newFixture(t, resource.Options{})
	previousDigest := f.Push(ocifixture.Image)
	f.Push(ocifixture.Image)
	fn := f.newFunction()
	fn.Spec.Image += "@" + previousDigest
	assert.Equal(t, functions.ContainerImageFunctionSourceDetails{Image: new(ocifixture.Image), ImageDigest: &previousDigest}, f.GetFunction(t, f.createAndWaitForReady(fn)).SourceDetails)
}

func TestFunction_UnrelatedUpdateKeepsImageDigest(t *testing.T) {
	f := newFixture(t, resource.Options{})
	fn := f.newFunction()
	f.createAndWaitForReady(fn)
	originalDigest := fn.Status.ImageDigest
	require.NotEqual(t, originalDigest, f.Push(ocifixture.Image))
	f.patchObject(fn, `{"spec":{"memoryInMBs":512}}`)
	f.waitForReady(fn)
	assert.Equal(t, originalDigest, fn.Status.ImageDigest)
}

func TestResync_CorrectsDrift(t *testing.T) {
	f := newFixture(t, fastResync)
	fn := f.newFunction()
	id := f.createAndWaitForReady(fn)
	f.updateFunctionOutOfBand(id, functions.UpdateFunctionDetails{MemoryInMBs: new(int64(1024)), Config: map[string]string{"X": "1"}, FreeformTags: map[string]string{"external": "kept"}})
	testutil.WaitUntil(f.t, func(t *assert.CollectT) {
		actual := f.GetFunction(t, id)
		assert.EqualValues(t, 256, *actual.MemoryInMBs)
		assert.Empty(t, actual.Config)
		assert.Equal(t, map[string]string{"external": "kept", "polyfn-owner": ocifixture.InstallID + "/" + f.Namespace + "/fn"}, actual.FreeformTags)
	})
}

func TestResync_RecreatesDeletedFunctionAndUpdatesSecret(t *testing.T) {
	f := newFixture(t, fastResync)
	app := f.newApplication("app")
	fn := f.newFunctionInApplication("fn", app)
	appID, id := f.createAndWaitForReady(app), f.createAndWaitForReady(fn)
	f.stopManager()
	f.deleteFunctionOutOfBand(id)
	_, err := f.Console.DeleteApplication(t.Context(), functions.DeleteApplicationRequest{ApplicationId: &appID})
	require.NoError(t, err)

	f.Start(fastResync)
	f.waitForStatus(fn, func(t *assert.CollectT, readyCondition *metav1.Condition) {
		assert.Equal(t, metav1.ConditionTrue, readyCondition.Status, readyCondition.Message)
		assert.NotEqualValues(t, id, fn.Status.Lifecycle.OCID)
	})
	f.waitForSecret(fn)
}

func TestSecret_RestoredAfterUpdateOrDeletion(t *testing.T) {
	f := newFixture(t, resource.Options{})
	fn := f.newFunction()
	f.createAndWaitForReady(fn)
	f.patchObject(f.waitForSecret(fn), `{"stringData":{"functionId":"wrong"}}`)
	f.deleteObjects(f.waitForSecret(fn))
	f.waitForSecret(fn)
}

func TestSecret_UnownedIsNotModified(t *testing.T) {
	f := newFixture(t, resource.Options{})
	fn := f.newFunction()
	unownedSecret := &corev1.Secret{Namespace: f.Namespace, Name: fn.Name, StringData: map[string]string{"password": "external"}}
	f.createObjects(unownedSecret, fn)
	f.waitForReason(fn, "NotOwned", `Secret "fn"`)
	require.NoError(t, f.Admin.Get(t.Context(), client.ObjectKeyFromObject(unownedSecret), unownedSecret))
	assert.Equal(t, map[string][]byte{"password": []byte("external")}, unownedSecret.Data)
}

func TestResync_WithoutDriftOnlyReads(t *testing.T) {
	f := newFixture(t, resource.Options{})
	app := f.newApplication("app")
	app.Spec.DefinedTags = map[string]map[string]string{"Ops": {"Team": "a"}} // OCI adds the Oracle-Tags namespace to DefinedTags.
	fn := f.newFunctionInApplication("fn", app)
	f.createAndWaitForReady(app)
	f.createAndWaitForReady(fn)
	assert.Equal(t, map[ocisim.Operation]int{"CreateApplication": 1, "CreateFunction": 1}, f.CountRequests())
	f.stopManager()

	f.Start(fastResync)
	f.waitForRequests(3, "GetFunction")
	f.waitForRequests(3, "GetApplication")
	requestCounts := f.CountRequests()
	delete(requestCounts, "GetFunction")
	delete(requestCounts, "GetApplication")
	assert.Equal(t, map[ocisim.Operation]int{"CreateApplication": 1, "CreateFunction": 1}, requestCounts)
	assert.Empty(t, f.Writes.All())
}

func TestWorkRequest_InProgressSetsLifecyclePhase(t *testing.T) {
	f := newFixture(t, fastResync)
	fn := f.newFunction()
	assertPhaseInProgress := func(operation string, phase v1beta1.Phase, startOperation func()) {
		f.SetWorkRequestBehavior(ocisim.WorkRequestBehavior{Duration: time.Hour})
		startOperation()
		f.waitForReason(fn, "InProgress", operation)
		assert.Equal(t, phase, fn.Status.Lifecycle.Current().Type)
		f.SetWorkRequestBehavior(ocisim.WorkRequestBehavior{})
	}
	assertPhaseInProgress("CREATE_FUNCTION", v1beta1.PhaseProvisioning, func() { f.createObjects(fn) })
	f.waitForReady(fn)
	assertPhaseInProgress("UPDATE_FUNCTION", v1beta1.PhaseUpdating, func() { f.patchObject(fn, `{"spec":{"memoryInMBs":512}}`) })
	f.waitForReady(fn)
	assertPhaseInProgress("DELETE_FUNCTION", v1beta1.PhaseTerminating, func() { f.deleteObjects(fn) })
	f.waitForDeletion(fn)
	requestCounts := f.CountRequests()
	assert.Equal(t, []int{1, 1, 1}, []int{requestCounts["CreateFunction"], requestCounts["UpdateFunction"], requestCounts["DeleteFunction"]})
}

func TestWorkRequest_FailureIsReportedAndRetried(t *testing.T) {
	f := newFixture(t, fastResync)
	fn := f.newFunction()
	failureBehavior := ocisim.WorkRequestBehavior{Failure: "no room in the subnet"}
	assertFailureReported := func(startOperation func()) {
		f.SetWorkRequestBehavior(failureBehavior)
		startOperation()
		f.waitForReason(fn, "WorkRequestFailed", failureBehavior.Failure)
		f.SetWorkRequestBehavior(ocisim.WorkRequestBehavior{})
	}
	assertFailureReported(func() { f.createObjects(fn) })
	id := f.waitForReady(fn)
	assertFailureReported(func() { f.patchObject(fn, `{"spec":{"memoryInMBs":512}}`) })
	assert.Equal(t, id, f.waitForReady(fn))
	assert.Len(t, f.ListFunctions(t, string(fn.Spec.ApplicationID)), 1)
	assertFailureReported(func() { f.deleteObjects(fn) })
	f.waitForDeletion(fn)
	assert.Empty(t, f.ListFunctions(t, string(fn.Spec.ApplicationID)))
}

func TestSharedApplication_DeletedAfterLastFunction(t *testing.T) {
	f := newFixture(t, resource.Options{})
	app := f.newApplication("app")
	app.Labels = map[string]string{resource.LabelShared: "true"}
	firstFunction, lastFunction := f.newFunctionInApplication("first", app), f.newFunctionInApplication("last", app)
	f.createObjects(firstFunction, lastFunction, app)
	f.waitForReady(firstFunction)
	f.waitForReady(lastFunction)
	f.deleteObjects(firstFunction)
	f.waitForDeletion(firstFunction)
	f.waitForReady(app)
	f.deleteObjects(lastFunction)
	f.waitForDeletion(lastFunction, app)
	assert.Empty(t, f.ListApplications(t))
}
