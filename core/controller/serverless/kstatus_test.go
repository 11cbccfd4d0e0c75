package serverless_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/test/apiserver"
)

func TestKStatus_FollowsServerlessLifecycle(t *testing.T) {
	f := newFixture(t)
	serverless := f.createObject(formatServerlessManifest(meta.SystemNamespace, "kstatus", "{driver: local}"))
	observedGeneration, _, err := unstructured.NestedInt64(serverless.Object, "status", "observedGeneration")
	require.NoError(t, err)
	assert.EqualValues(t, -1, observedGeneration)
	assert.Contains(t, apiserver.WaitForKStatus(t, f.adminClient, serverless, kstatus.FailedStatus), "no local driver")

	// A missing backend may be installed later, so this failure is not terminal.
	f.patchObject(serverless, "spec: {driver: knative}")
	f.waitForState(serverless, v1alpha1.StateError, "BackendMissing")
	apiserver.WaitForKStatus(t, f.adminClient, serverless, kstatus.InProgressStatus)
	f.patchObject(serverless, "spec: {driver: kyma}")
	apiserver.WaitForKStatus(t, f.adminClient, serverless, kstatus.CurrentStatus)

	unservedServerless := f.createObject(formatServerlessManifest(apiserver.CreateNamespace(t), "default", "{}"))
	assert.Contains(t, apiserver.WaitForKStatus(t, f.adminClient, unservedServerless, kstatus.FailedStatus), meta.SystemNamespace)
}
