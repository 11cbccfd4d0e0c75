package apply_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/apply"
	"github.com/polyfn/polyfn/test/apiserver"
)

func TestMain(m *testing.M) { apiserver.Main(m) }

type fixture struct {
	admin     client.Client
	writes    *apiserver.Writes
	writer    *apply.Writer
	placement driver.Placement
}

func newFixture(t *testing.T) fixture {
	t.Parallel()
	config, writes := apiserver.CountWrites(apiserver.GetControlPlane(t).Admin)
	recordingClient, err := client.New(config, client.Options{})
	require.NoError(t, err)
	return fixture{
		admin: apiserver.NewAdminClient(t), writes: writes, writer: apply.NewWriter(recordingClient, recordingClient),
		placement: driver.Placement{
			Function: types.NamespacedName{Namespace: apiserver.CreateNamespace(t), Name: "orders"},
			Owner:    metav1.OwnerReference{APIVersion: "example.com/v1", Kind: "Function", Name: "orders", UID: "first", Controller: new(true)},
		},
	}
}

func (f fixture) newService() *corev1.Service {
	return &corev1.Service{
		ObjectMeta: f.placement.ObjectMeta("orders"),
		Spec: corev1.ServiceSpec{
			Selector: map[string]string{"app": "orders"},
			Ports:    []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromInt32(8080)}},
		},
	}
}

func (f fixture) ensureService(t *testing.T, service *corev1.Service) *corev1.Service {
	require.NoError(t, f.writer.Ensure(t.Context(), service))
	return service
}

func TestEnsure_IgnoresServerDefaults(t *testing.T) {
	f := newFixture(t)
	first, second := f.ensureService(t, f.newService()), f.ensureService(t, f.newService())
	assert.Len(t, f.writes.All(), 1)
	assert.NotEmpty(t, first.Spec.ClusterIP)
	assert.Equal(t, first.Spec, second.Spec)
}

func TestEnsure_RepairsDriftAndKeepsForeignFields(t *testing.T) {
	f := newFixture(t)
	driftedService := f.ensureService(t, f.newService())
	driftedService.Spec.Selector["extra"] = "narrowed"
	driftedService.Annotations["foreign"] = "kept"
	require.NoError(t, f.admin.Update(t.Context(), driftedService))

	repairedService := f.ensureService(t, f.newService())
	assert.Equal(t, map[string]string{"app": "orders"}, repairedService.Spec.Selector)
	assert.Equal(t, "kept", repairedService.Annotations["foreign"])
}

func TestEnsure_RemovesStaleField(t *testing.T) {
	f := newFixture(t)
	labeledService := f.newService()
	labeledService.Labels["team"] = "a"
	f.ensureService(t, labeledService)
	assert.NotContains(t, f.ensureService(t, f.newService()).Labels, "team")
}

func TestWriter_DoesNotModifyForeignObject(t *testing.T) {
	f := newFixture(t)
	foreignService := f.newService()
	foreignService.Labels, foreignService.OwnerReferences = nil, nil
	require.NoError(t, f.admin.Create(t.Context(), foreignService))

	classifiedErr, ok := driver.AsClassified(f.writer.Ensure(t.Context(), f.newService()))
	require.True(t, ok)
	assert.Equal(t, apply.ReasonNotOwned, classifiedErr.Reason)
	require.NoError(t, f.writer.Delete(t.Context(), f.newService()))
	assert.Empty(t, f.writes.All())
}

func TestEnsure_AdoptsRestoredObject(t *testing.T) {
	f := newFixture(t)
	restoredService := f.newService()
	restoredService.OwnerReferences = nil
	require.NoError(t, f.admin.Create(t.Context(), restoredService))

	adoptedService := f.ensureService(t, f.newService())
	assert.Equal(t, restoredService.UID, adoptedService.UID)
	assert.Equal(t, []metav1.OwnerReference{f.placement.Owner}, adoptedService.OwnerReferences)
}

func TestEnsure_ReplacesObjectOfDeletedOwner(t *testing.T) {
	f := newFixture(t)
	oldService := f.ensureService(t, f.newService())
	f.placement.Owner.UID = "second"
	require.ErrorContains(t, f.writer.Ensure(t.Context(), f.newService()), "being deleted")
	assert.NotEqual(t, oldService.UID, f.ensureService(t, f.newService()).UID)
}

func TestPrune_DeletesOnlyStaleObjects(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"keep", "drop"} {
		require.NoError(t, f.writer.Ensure(t.Context(), &corev1.ConfigMap{ObjectMeta: f.placement.ObjectMeta(name)}))
	}
	staleCount, err := f.writer.Prune(t.Context(), f.placement, &corev1.ConfigMapList{}, func(obj client.Object) bool { return obj.GetName() == "keep" })
	require.NoError(t, err)
	assert.Equal(t, 1, staleCount)

	var remainingConfigMaps corev1.ConfigMapList
	require.NoError(t, f.writer.List(t.Context(), f.placement, &remainingConfigMaps))
	require.Len(t, remainingConfigMaps.Items, 1)
	assert.Equal(t, "keep", remainingConfigMaps.Items[0].Name)
}
