package faults

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/test/harness"
)

// buildRestoredObject removes the fields that a Velero restore omits: the UID, the owner references, the
// status and a Service's cluster IPs.
func buildRestoredObject(backupObject unstructured.Unstructured) *unstructured.Unstructured {
	obj := backupObject.DeepCopy()
	delete(obj.Object, "metadata")
	delete(obj.Object, "status")
	obj.SetNamespace(backupObject.GetNamespace())
	obj.SetName(backupObject.GetName())
	obj.SetLabels(backupObject.GetLabels())
	obj.SetAnnotations(backupObject.GetAnnotations())
	obj.SetFinalizers(backupObject.GetFinalizers())
	unstructured.RemoveNestedField(obj.Object, "spec", "clusterIP")
	unstructured.RemoveNestedField(obj.Object, "spec", "clusterIPs")
	return obj
}

func TestRestore_PreservesKeysRevisionsRoutesAndOCIDs(t *testing.T) {
	s := newTestNamespace(t)
	for _, name := range serverlessNames {
		s.Create(newFunction(name, "pinned", harness.WithServerless(name), harness.WithAPIKey))
	}
	for _, name := range serverlessNames {
		s.Edit(name, withResponse("good"), harness.WithStage("prod", s.WaitReady(name).Status.Revision))
	}
	for _, name := range serverlessNames {
		s.WaitReady(name)
	}
	// After this edit only the last ready revision can serve, and the restored Function has no status.servingRevision
	// to identify it.
	s.Edit("default", harness.WithBody("syntax error"))
	s.WaitForFailure("default", "SyntaxError")

	type identity struct{ url, key, revision, servingRevision string }
	getIdentity := func(name string) identity {
		url, key := s.GetEndpoint(name)
		status := s.Get(name).Status
		return identity{url, key, status.Revision, status.ServingRevision}
	}
	initialIdentities := map[string]identity{}
	for _, name := range serverlessNames {
		initialIdentities[name] = getIdentity(name)
	}
	names, ocids, backup := listResourceNames(t, s), listCloudResources(t, s), listManagedObjects(t, s)
	require.Len(t, ocids, 3, "an application and two functions")

	// Simulate the loss of the cluster by deleting all objects without running their finalizers.
	startController := component{s, "controller"}.patchTemporarily(scaleToZero)
	for _, obj := range backup {
		require.NoError(t, client.IgnoreNotFound(s.Client.Patch(t.Context(), obj.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`)))))
		require.NoError(t, client.IgnoreNotFound(s.Client.Delete(t.Context(), obj.DeepCopy())))
	}
	s.WaitUntil(func(t *assert.CollectT) {
		assert.Empty(t, listManagedObjects(t, s))
		assert.Empty(t, s.ListPods(t))
	})
	startController()
	for _, obj := range backup {
		require.NoError(t, client.IgnoreAlreadyExists(s.Client.Create(t.Context(), buildRestoredObject(obj))), obj.GetName())
	}

	s.WaitForFailure("default", "SyntaxError", "still serving")
	s.WaitReady("knative")
	s.WaitReady("oci")
	for name, expected := range initialIdentities {
		s.WaitForBody(expected.url, s.Namespace+" good", "X-Api-Key", expected.key)
		fn := s.WaitForFunction(name, func(t *assert.CollectT, fn *v1alpha2.Function) { require.Len(t, fn.Status.Stages, 1) })
		s.WaitForBody(fn.Status.Stages[0].URL, s.Namespace+" pinned", "X-Api-Key", expected.key)
		assert.Equal(t, expected, getIdentity(name))
	}
	assert.Equal(t, names, listResourceNames(t, s))
	assert.Equal(t, ocids, listCloudResources(t, s))
	s.WaitUntil(func(t *assert.CollectT) {
		for _, obj := range listManagedObjects(t, s) {
			if obj.GetKind() != "Function" && obj.GetKind() != "FunctionsApplication" { // The Functions of a namespace share the application.
				assert.NotEmpty(t, obj.GetOwnerReferences(), "%s %s was not adopted", obj.GetKind(), obj.GetName())
			}
		}
	})
}
