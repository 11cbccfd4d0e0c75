package function_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/model/revision"
)

func (f *fixture) listRevisions() []appsv1.ControllerRevision {
	var list appsv1.ControllerRevisionList
	require.NoError(f.t, f.adminClient.List(f.t.Context(), &list, client.InNamespace(f.namespace)))
	return list.Items
}

func TestControllerRestart_WritesNothing(t *testing.T) {
	f := newFixture(t)
	f.createFunction("orders", "one")
	f.waitForReason("orders", "Serving")
	f.updateFunction("orders", withSource("two"))
	f.waitForReason("orders", "Serving")
	f.runReconciles()
	f.stopController()

	f.startController()
	f.runReconciles()
	assert.Empty(t, f.writes.All())
}

func TestRollout_KeepsOldRevisionUntilGatewaysSwitch(t *testing.T) {
	f := newFixture(t)
	f.createFunction("orders", "one")
	firstStatus, _ := f.waitForReason("orders", "Serving")
	oldUpstream := "kyma/orders/" + firstStatus.Revision

	f.mutateState(func(state *fakeState) { state.notReady, state.notAcknowledged = true, true })
	f.updateFunction("orders", withSource("two"))
	startingStatus, readyCondition := f.waitForReason("orders", "Starting")
	assert.Equal(t, metav1.ConditionUnknown, readyCondition.Status)
	assert.Equal(t, firstStatus.Revision, startingStatus.ServingRevision)
	newUpstream := "kyma/orders/" + startingStatus.Revision
	f.assertRouteAndRunning("orders", oldUpstream, oldUpstream, newUpstream)

	f.mutateState(func(state *fakeState) { state.notReady = false })
	f.waitForReason("orders", "AwaitingGateways")
	f.assertRouteAndRunning("orders", newUpstream, oldUpstream, newUpstream)

	f.mutateState(func(state *fakeState) { state.notAcknowledged = false })
	f.waitForReason("orders", "Serving")
	f.assertRouteAndRunning("orders", newUpstream, newUpstream)
}

func TestMove_DeletesPreviousPlacementAfterSwitch(t *testing.T) {
	f := newFixture(t)
	f.createFunction("orders", "one")
	status, _ := f.waitForReason("orders", "Serving")
	kymaUpstream, ociUpstream := "kyma/orders/"+status.Revision, "oci/orders/"+status.Revision

	f.mutateState(func(state *fakeState) { state.notReady, state.notAcknowledged = true, true })
	f.updateServerless(func(s *v1alpha1.ServerlessSpec) { s.Driver = "oci" })
	f.assertRouteAndRunning("orders", kymaUpstream, kymaUpstream, ociUpstream)
	f.stopController()
	f.startController()
	f.assertRouteAndRunning("orders", kymaUpstream, kymaUpstream, ociUpstream)

	f.mutateState(func(state *fakeState) { state.notReady = false })
	f.assertRouteAndRunning("orders", ociUpstream, kymaUpstream, ociUpstream)

	f.mutateState(func(state *fakeState) { state.notAcknowledged = false })
	f.assertRouteAndRunning("orders", ociUpstream, ociUpstream)
	f.runReconciles()
	status, _ = f.waitForReason("orders", "Serving")
	assert.Equal(t, "oci", status.Driver)
	assert.Empty(t, status.PreviousPlacements)
}

func TestMove_RevertDeletesNewPlacement(t *testing.T) {
	f := newFixture(t)
	f.createFunction("orders", "one")
	status, _ := f.waitForReason("orders", "Serving")
	kymaUpstream := "kyma/orders/" + status.Revision

	f.mutateState(func(state *fakeState) { state.notReady = true })
	f.updateServerless(func(s *v1alpha1.ServerlessSpec) { s.Driver = "oci" })
	f.assertRouteAndRunning("orders", kymaUpstream, kymaUpstream, "oci/orders/"+status.Revision)
	f.updateServerless(func(s *v1alpha1.ServerlessSpec) { s.Driver = "kyma" })
	f.assertRouteAndRunning("orders", kymaUpstream, kymaUpstream)
}

func TestMove_RejectedByNewDriverKeepsPlacement(t *testing.T) {
	f := newFixture(t)
	f.createFunction("orders", "one")
	f.updateFunction("orders", func(s *v1alpha2.FunctionSpec) { s.Labels = map[string]string{"team": "a"} })
	f.waitForReason("orders", "Serving")

	f.updateServerless(func(s *v1alpha1.ServerlessSpec) { s.Driver = "oci" })
	status, readyCondition := f.waitForReason("orders", "Unsupported")
	assert.Contains(t, readyCondition.Message, "spec.labels: Forbidden: the oci driver cannot do this; drivers that can: kyma")
	assert.Equal(t, "kyma", status.Driver)
	f.assertRouteAndRunning("orders", "kyma/orders/"+status.ServingRevision, "kyma/orders/"+status.ServingRevision)
}

func TestSettingsChange_RestartsFiveFunctionsAtATime(t *testing.T) {
	f := newFixture(t)
	const functionCount = 12
	for i := range functionCount {
		f.createFunction(fmt.Sprint("f", i), "one")
	}
	for i := range functionCount {
		f.waitForReason(fmt.Sprint("f", i), "Serving")
	}
	expectRestartCount := func(expected int) func(*assert.CollectT, *fakeState) {
		return func(t *assert.CollectT, state *fakeState) {
			timeouts := slices.Collect(maps.Values(state.runningRevisions))
			assert.Len(t, slices.DeleteFunc(timeouts, func(timeout int32) bool { return timeout != 7 }), expected)
		}
	}
	f.mutateState(func(state *fakeState) { state.rolloutIncomplete = true })
	f.updateServerless(func(s *v1alpha1.ServerlessSpec) { s.FunctionTimeoutSeconds = new(int32(7)) })
	f.waitForState(expectRestartCount(5))
	f.runReconciles()
	f.waitForState(expectRestartCount(5))

	f.mutateState(func(state *fakeState) { state.rolloutIncomplete = false })
	f.waitForState(expectRestartCount(functionCount))
	assert.Len(t, f.listRevisions(), functionCount, "a settings change creates no revision")
}

func TestHistory_IsBoundedAndKeepsPinnedRevision(t *testing.T) {
	f := newFixture(t)
	f.createFunction("orders", "pinned")
	pinnedStatus, _ := f.waitForReason("orders", "Serving")
	f.updateFunction("orders", func(s *v1alpha2.FunctionSpec) {
		s.Stages = []v1alpha2.Stage{{Name: "prod", Revision: pinnedStatus.Revision}}
	})
	for i := range revision.HistoryLimit + 3 {
		f.updateFunction("orders", withSource(fmt.Sprint(i)))
		f.waitForReason("orders", "Serving")
	}
	f.runReconciles()
	history := revision.DecodeHistory(f.listRevisions())
	assert.Len(t, history, revision.HistoryLimit+2)
	assert.Equal(t, pinnedStatus.Revision, history[0].ID)
}

func TestTraffic_UnknownRevisionKeepsCurrentSplit(t *testing.T) {
	f := newFixture(t)
	f.createFunction("orders", "one")
	firstStatus, _ := f.waitForReason("orders", "Serving")
	f.updateFunction("orders", func(s *v1alpha2.FunctionSpec) {
		s.Source.Inline.Source = "two"
		s.Traffic = []v1alpha2.TrafficTarget{{Revision: "typo", Percent: 90}, {Revision: "latest", Percent: 10}}
	})
	status, readyCondition := f.waitForReason("orders", "RevisionNotFound")
	assert.Contains(t, readyCondition.Message, `"typo"`)
	f.assertRouteAndRunning("orders", "kyma/orders/"+firstStatus.Revision, "kyma/orders/"+firstStatus.Revision, "kyma/orders/"+status.Revision)
}

func TestRestore_ServesLastReadyRevision(t *testing.T) {
	f := newFixture(t)
	f.createFunction("orders", "good")
	readyStatus, _ := f.waitForReason("orders", "Serving")
	f.mutateState(func(state *fakeState) { state.notReady = true })
	f.updateFunction("orders", withSource("broken"))
	f.waitForReason("orders", "Starting")
	f.stopController()

	require.NoError(t, f.adminClient.DeleteAllOf(t.Context(), &v1alpha2.Function{}, client.InNamespace(f.namespace)))
	for _, storedRevision := range f.listRevisions() {
		storedRevision.OwnerReferences = nil
		require.NoError(t, f.adminClient.Update(t.Context(), &storedRevision))
	}
	f.createFunction("orders", "broken")
	f.startController()
	f.runReconciles()
	status, _ := f.waitForReason("orders", "Starting")
	assert.Equal(t, readyStatus.Revision, status.ServingRevision)
	for _, storedRevision := range f.listRevisions() {
		assert.Len(t, storedRevision.OwnerReferences, 1)
	}
}

func TestReconcile_ReportsMissingBackendCRD(t *testing.T) {
	f := newFixture(t)
	f.stopController()
	kind := &unstructured.Unstructured{}
	kind.SetAPIVersion("backend.example.com/v1")
	kind.SetKind("Widget")
	f.kinds = []client.Object{kind}
	f.startController()

	f.createFunction("orders", "one")
	_, readyCondition := f.waitForReason("orders", "BackendMissing")
	assert.Contains(t, readyCondition.Message, "Widget.backend.example.com")
	assert.False(t, slices.ContainsFunc(f.writes.All(), func(write string) bool { return strings.Contains(write, "controllerrevisions") }))
}
