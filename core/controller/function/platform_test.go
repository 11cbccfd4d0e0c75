package function_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/test/apiserver"
)

func TestKStatus_FollowsFunctionLifecycle(t *testing.T) {
	f := newFixture(t)
	function := &v1alpha2.Function{Namespace: f.namespace, Name: "orders"}
	f.stopController()
	f.createFunction("orders", "one")
	assert.Contains(t, apiserver.WaitForKStatus(t, f.adminClient, function, kstatus.InProgressStatus), "observed generation is -1")
	f.startController()
	apiserver.WaitForKStatus(t, f.adminClient, function, kstatus.CurrentStatus)

	f.updateFunction("orders", func(spec *v1alpha2.FunctionSpec) { spec.ServiceAccountName = "unsupported" })
	assert.Contains(t, apiserver.WaitForKStatus(t, f.adminClient, function, kstatus.FailedStatus), "serviceAccountName")
	f.runReconciles()
	writes := f.writes.All()
	f.runReconciles()
	assert.Equal(t, writes, f.writes.All())

	// A missing Serverless may be created later, so this failure is not terminal.
	f.updateFunction("orders", func(spec *v1alpha2.FunctionSpec) { spec.ServiceAccountName, spec.ServerlessName = "", "missing" })
	f.waitForReason("orders", "ServerlessNotFound")
	apiserver.WaitForKStatus(t, f.adminClient, function, kstatus.InProgressStatus)
	f.updateFunction("orders", func(spec *v1alpha2.FunctionSpec) { spec.ServerlessName = f.namespace })
	apiserver.WaitForKStatus(t, f.adminClient, function, kstatus.CurrentStatus)
}

func TestReconcile_AppliesIDRangeAddedToNamespaceLater(t *testing.T) {
	f := newFixture(t)
	setUserRange := func(value string) {
		namespace := &corev1.Namespace{Name: f.namespace}
		patch := client.MergeFrom(namespace.DeepCopy())
		namespace.Annotations = map[string]string{"openshift.io/sa.scc.uid-range": value}
		require.NoError(t, f.adminClient.Patch(t.Context(), namespace, patch))
	}
	f.createFunction("orders", "one")
	previousStatus, _ := f.waitForReason("orders", "Serving")
	f.waitForState(func(t *assert.CollectT, state *fakeState) { assert.Nil(t, state.assignedIDs) })

	setUserRange("malformed")
	f.waitForReason("orders", "InvalidIDRange")
	setUserRange("5000/100")
	f.waitForState(func(t *assert.CollectT, state *fakeState) {
		assert.Equal(t, &driver.AssignedIDs{UserID: 5000, GroupID: 5000}, state.assignedIDs)
	})
	currentStatus, _ := f.waitForReason("orders", "Serving")
	assert.Equal(t, previousStatus.Revision, currentStatus.Revision)
}
