package install_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/polyfn/polyfn/core/cli/install"
)

func TestApply_KeepsWorkloadIdentityMetadataInUpgrade(t *testing.T) {
	const annotation, label = "azure.workload.identity/client-id", "azure.workload.identity/use"
	installer, c := newInstaller(t)
	require.NoError(t, installer.Apply(t.Context(), ephemeralOptions))
	var account corev1.ServiceAccount
	var controller appsv1.Deployment
	readObjects := func() {
		account, controller = corev1.ServiceAccount{}, appsv1.Deployment{}
		require.NoError(t, c.Get(t.Context(), newSystemKey("polyfn-controller"), &account))
		require.NoError(t, c.Get(t.Context(), newSystemKey("polyfn-controller"), &controller))
	}
	readObjects()
	account.Annotations = map[string]string{annotation: "client"}
	controller.Spec.Template.Labels[label] = "true"
	require.NoError(t, c.Update(t.Context(), &account))
	require.NoError(t, c.Update(t.Context(), &controller))

	require.NoError(t, installer.Apply(t.Context(), install.Options{Image: image + ".1", EphemeralRegistry: true}))
	readObjects()
	assert.Equal(t, image+".1", controller.Spec.Template.Spec.Containers[0].Image)
	assert.Equal(t, "client", account.Annotations[annotation])
	assert.Equal(t, "true", controller.Spec.Template.Labels[label])
}
