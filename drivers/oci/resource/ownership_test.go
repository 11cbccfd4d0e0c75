package resource_test

import (
	"testing"

	"github.com/oracle/oci-go-sdk/v65/functions"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polyfn/polyfn/api/oci/v1beta1"
	"github.com/polyfn/polyfn/drivers/oci/resource"
	"github.com/polyfn/polyfn/test/ocisim"
)

func (f *fixture) newBoundFunction(details functions.CreateFunctionDetails) *v1beta1.FunctionsFunction {
	fn := f.newFunction()
	details.ApplicationId, details.DisplayName = new(string(fn.Spec.ApplicationID)), &fn.Spec.DisplayName
	fn.Spec.ID = v1beta1.OCID(f.CreateFunction(details))
	return fn
}

func TestBinding_PreservesOmittedFieldsAndRetainsResource(t *testing.T) {
	f := newFixture(t, resource.Options{})
	id := f.CreateApplication(functions.CreateApplicationDetails{
		DisplayName: new("existing-app"), Config: map[string]string{"A": "1"}, SyslogUrl: new("tcp://logs.example.com:514"),
		NetworkSecurityGroupIds: []string{"ocid1.nsg.oc1..a"}, Shape: functions.CreateApplicationDetailsShapeArm,
	})
	originalResource := f.GetApplication(t, id)
	app := f.newApplication("existing-app")
	app.Spec.ID = v1beta1.OCID(id)
	assert.Equal(t, id, f.createAndWaitForReady(app))
	assert.Equal(t, originalResource, f.GetApplication(t, id))

	f.patchObject(app, `{"spec":{"config":{}}}`)
	updatedApplication := f.GetApplication(t, f.waitForReady(app))
	assert.Empty(t, updatedApplication.Config)
	assert.Equal(t, originalResource.SyslogUrl, updatedApplication.SyslogUrl)

	f.deleteObjects(app)
	f.waitForDeletion(app)
	assert.Len(t, f.ListApplications(t), 1)
}

func TestBinding_DeletePolicyDeletesFunction(t *testing.T) {
	f := newFixture(t, resource.Options{})
	fn := f.newBoundFunction(functions.CreateFunctionDetails{TimeoutInSeconds: new(120), Config: map[string]string{"A": "1"}})
	fn.Spec.MemoryInMBs, fn.Spec.DeletionPolicy = 512, v1beta1.DeletionPolicyDelete
	boundFunction := f.GetFunction(t, f.createAndWaitForReady(fn))
	assert.Equal(t, []any{int64(512), 120, map[string]string{"A": "1"}}, []any{*boundFunction.MemoryInMBs, *boundFunction.TimeoutInSeconds, boundFunction.Config})
	f.waitForSecret(fn)
	f.deleteObjects(fn)
	f.waitForDeletion(fn)
	assert.Empty(t, f.ListFunctions(t, string(fn.Spec.ApplicationID)))
}

func TestBinding_MismatchedResourceIsNotModified(t *testing.T) {
	f := newFixture(t, resource.Options{})
	id := f.CreateApplication(functions.CreateApplicationDetails{DisplayName: new("production")})
	app := f.newApplication("staging")
	app.Spec.ID, app.Spec.DeletionPolicy, app.Spec.Config = v1beta1.OCID(id), v1beta1.DeletionPolicyDelete, map[string]string{"A": "1"}
	app.Spec.CompartmentID, app.Spec.SubnetIDs, app.Spec.Shape = "ocid1.compartment.oc1..other", []v1beta1.OCID{"other"}, "GENERIC_ARM"
	f.createObjects(app)
	f.waitForReason(app, "Mismatch", "displayName is production", "compartmentId", "subnetIds", "shape")
	f.deleteObjects(app)
	f.waitForDeletion(app)
	assert.Empty(t, f.GetApplication(t, id).Config)
}

func TestBinding_RejectsArchiveFunction(t *testing.T) {
	f := newFixture(t, resource.Options{})
	fn := f.newBoundFunction(functions.CreateFunctionDetails{SourceDetails: functions.CreateArchiveFunctionSourceDetails{}})
	f.createObjects(fn)
	f.waitForReason(fn, "Mismatch", "does not run a container image")
}

func TestBinding_DeletedResourceIsNotRecreated(t *testing.T) {
	f := newFixture(t, fastResync)
	fn := f.newBoundFunction(functions.CreateFunctionDetails{})
	f.deleteFunctionOutOfBand(f.createAndWaitForReady(fn))
	f.waitForReason(fn, "NotFound", string(fn.Spec.ID))
	assert.Empty(t, f.ListFunctions(t, string(fn.Spec.ApplicationID)))
}

func TestOwnership_NameConflictIsNotAdoptedOrDeleted(t *testing.T) {
	f := newFixture(t, resource.Options{})
	id := f.CreateApplication(functions.CreateApplicationDetails{DisplayName: new("app")})
	app := f.newApplication("app")
	f.createObjects(app)
	f.waitForReason(app, "NotOwned", id, "spec.id")
	assert.Empty(t, app.Status.Lifecycle.OCID)
	f.deleteObjects(app)
	f.waitForDeletion(app)
	assert.Empty(t, f.GetApplication(t, id).FreeformTags)
}

func TestOwnership_RestoredObjectsAdoptTheirResources(t *testing.T) {
	// At the tenancy's limit, OCI rejects the create request for its quota instead of a name conflict.
	f := newFixtureWithSimulator(t, resource.Options{}, ocisim.Options{MaxFunctions: 1})
	app := f.newApplication("app")
	fn := f.newFunctionInApplication("fn", app)
	appID, id := f.createAndWaitForReady(app), f.createAndWaitForReady(fn)
	secret := f.waitForSecret(fn)
	f.stopManager()
	f.patchObject(app, `{"metadata":{"finalizers":null}}`)
	f.patchObject(fn, `{"metadata":{"finalizers":null}}`)
	f.deleteObjects(app, fn, secret)

	app, fn = f.newApplication("app"), f.newFunctionInApplication("fn", app)
	f.createObjects(app, fn, &corev1.Secret{Namespace: f.Namespace, Name: secret.Name, Labels: secret.Labels, Data: secret.Data})
	f.Start(resource.Options{})
	assert.Equal(t, []string{appID, id}, []string{f.waitForReady(app), f.waitForReady(fn)})
	assert.True(t, metav1.IsControlledBy(f.waitForSecret(fn), fn))
}

func TestOwnership_CopiedStatusCannotDeleteOriginal(t *testing.T) {
	f := newFixture(t, resource.Options{})
	originalApp := f.newApplication("app")
	id := f.createAndWaitForReady(originalApp)
	f.stopManager()
	clone := f.newApplication("clone")
	clone.Spec.DisplayName, clone.Finalizers = "app", originalApp.Finalizers
	f.createObjects(clone)
	clone.Status = originalApp.Status
	require.NoError(t, f.Admin.Status().Update(t.Context(), clone))

	f.Start(resource.Options{})
	f.waitForReason(clone, "NotOwned", f.Namespace+"/app")
	f.deleteObjects(clone)
	f.waitForDeletion(clone)
	f.GetApplication(t, id)
}

func TestDelete_RetainPolicyNeedsNoCredentials(t *testing.T) {
	f := newFixture(t, resource.Options{})
	app := f.newApplication("app")
	id := f.createAndWaitForReady(app)
	f.deleteObjects(f.Credentials())
	f.waitForReason(app, "CredentialsUnavailable")
	f.deleteObjects(app)
	f.waitForReason(app, "CredentialsUnavailable", "deletionPolicy to Retain")
	f.patchObject(app, `{"spec":{"deletionPolicy":"Retain"}}`)
	f.waitForDeletion(app)
	f.GetApplication(t, id)
}

func TestDelete_UnmanagedFunctionBlocksApplication(t *testing.T) {
	f := newFixture(t, fastResync)
	app := f.newApplication("app")
	unmanagedID := f.CreateFunction(functions.CreateFunctionDetails{ApplicationId: new(f.createAndWaitForReady(app)), DisplayName: new("unmanaged")})
	f.deleteObjects(app)
	f.waitForReason(app, "HasFunctions", "unmanaged", unmanagedID)
	f.waitForRequests(2, "DeleteApplication")
	f.deleteFunctionOutOfBand(unmanagedID)
	f.waitForDeletion(app)
	assert.Empty(t, f.ListApplications(t))
}

func TestTags_UpdatePreservesUnmanagedTags(t *testing.T) {
	f := newFixtureWithSimulator(t, resource.Options{}, ocisim.Options{DefaultTags: map[string]map[string]string{"Ops": {"CostCentre": "42"}}})
	fn := f.newFunction()
	id := f.createAndWaitForReady(fn)
	originalResource := f.GetFunction(t, id)

	f.patchObject(fn, `{"spec":{"definedTags":{"Ops":{"Team":"a"}},"freeformTags":{"tier":"gold"}}}`)
	taggedFunction := f.GetFunction(t, f.waitForReady(fn))
	assert.Equal(t, map[string]any{"CostCentre": "42", "Team": "a"}, taggedFunction.DefinedTags["Ops"])
	assert.Equal(t, originalResource.DefinedTags["Oracle-Tags"], taggedFunction.DefinedTags["Oracle-Tags"])
	assert.Equal(t, "gold", taggedFunction.FreeformTags["tier"])

	f.patchObject(fn, `{"spec":{"definedTags":null,"freeformTags":null}}`)
	untaggedFunction := f.GetFunction(t, f.waitForReady(fn))
	assert.Equal(t, originalResource.DefinedTags, untaggedFunction.DefinedTags)
	assert.Equal(t, originalResource.FreeformTags, untaggedFunction.FreeformTags)
}

func TestTags_UpdatePreservesConcurrentWrite(t *testing.T) {
	f := newFixture(t, resource.Options{})
	fn := f.newFunction()
	id := f.createAndWaitForReady(fn)
	externalTags := f.GetFunction(t, id).FreeformTags
	externalTags["external"] = "kept"
	f.Inject(ocisim.Fault{Operation: "UpdateFunction", Times: 1, Before: func() {
		f.updateFunctionOutOfBand(id, functions.UpdateFunctionDetails{FreeformTags: externalTags})
	}})
	f.patchObject(fn, `{"spec":{"freeformTags":{"managed":"set"}}}`)
	assert.Subset(t, f.GetFunction(t, f.waitForReady(fn)).FreeformTags, map[string]string{"external": "kept", "managed": "set"})
}

func TestTags_InvalidKeyIsRejectedBeforeAnyRequest(t *testing.T) {
	f := newFixture(t, resource.Options{})
	for name, key := range map[string]string{"dotted": "a.b/c", "reserved": "Polyfn-Owner"} {
		app := f.newApplication(name)
		app.Spec.FreeformTags = map[string]string{key: "x"}
		f.createObjects(app)
		f.waitForReason(app, "InvalidTag", key)
	}
	assert.Empty(t, f.CountRequests())
}
