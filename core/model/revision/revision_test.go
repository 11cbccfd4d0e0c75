package revision

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/test/testutil"
)

// Users pin ids in manifests and clusters store these objects, so neither the id nor the format may change.
func TestDecode_PreservesStoredRevisionAndID(t *testing.T) {
	var stored appsv1.ControllerRevision
	require.NoError(t, yaml.UnmarshalStrict([]byte(`
metadata:
  labels: {polyfn.io/revision: d76dcc0d44}
  annotations:
    polyfn.io/artifact: '{"origin":{"baseImage":"node@sha256:2"},"image":"r/orders@sha256:3"}'
    polyfn.io/served: "4"
revision: 7
data:
  template:
    runtime: nodejs22
    source: {inline: {source: "exports.main = () => 1 < 2"}}
    env: [{name: A, value: b}]
    timeoutSeconds: 30
  origin: {baseImage: "node@sha256:1", lock: pinned}
`), &stored))
	record, err := Decode(&stored)
	require.NoError(t, err)
	record.object = nil
	assert.Equal(t, Record{
		ID: "d76dcc0d44", Number: 7, Served: 4,
		Template: driver.Template{
			Runtime:        v1alpha2.NodeJS22,
			Source:         v1alpha2.Source{Inline: &v1alpha2.InlineSource{Source: "exports.main = () => 1 < 2"}},
			Env:            []corev1.EnvVar{{Name: "A", Value: "b"}},
			TimeoutSeconds: 30,
		},
		Artifact: driver.Artifact{Image: "r/orders@sha256:3", Origin: driver.Origin{BaseImage: "node@sha256:2", Lock: "pinned"}},
	}, record)
	assert.Equal(t, record.ID, ComputeID(record.Template, ""))
}

func TestComputeID_ParsesAsYAMLString(t *testing.T) {
	testutil.CheckProperty(t, func(t *rapid.T) {
		id := ComputeID(driver.Template{}, rapid.String().Draw(t, "digest"))
		var parsed any
		require.NoError(t, yaml.Unmarshal([]byte(id), &parsed))
		assert.Equal(t, id, parsed)
	})
}

func TestComputeID_IgnoresGitReference(t *testing.T) {
	newTemplate := func(reference string) driver.Template {
		return driver.Template{Source: v1alpha2.Source{GitRepository: &v1alpha2.GitSource{URL: "https://h/r", Reference: reference}}}
	}
	assert.Equal(t, ComputeID(newTemplate("main"), "files"), ComputeID(newTemplate("v1"), "files"))
	assert.NotEqual(t, ComputeID(newTemplate("main"), "files"), ComputeID(newTemplate("main"), "other files"))
}

func TestExpired_KeepsLiveAndPrefersServedRevisions(t *testing.T) {
	testutil.CheckProperty(t, func(t *rapid.T) {
		var history History
		var liveIDs []string
		for i := range rapid.IntRange(0, 30).Draw(t, "count") {
			history = append(history, Record{ID: fmt.Sprint(i), Number: int64(i), Served: rapid.Int64Range(0, 2).Draw(t, "served")})
			if rapid.IntRange(0, 5).Draw(t, "live") == 5 {
				liveIDs = append(liveIDs, fmt.Sprint(i))
			}
		}
		expiredRevisions := history.Expired(liveIDs)
		assert.Equal(t, min(len(history), len(liveIDs)+HistoryLimit), len(history)-len(expiredRevisions))
		for _, expiredRecord := range expiredRevisions {
			assert.NotContains(t, liveIDs, expiredRecord.ID)
			for _, retainedRecord := range history {
				if _, isExpired := expiredRevisions.Find(retainedRecord.ID); !isExpired && !slices.Contains(liveIDs, retainedRecord.ID) {
					hasSameServedState := (retainedRecord.Served > 0) == (expiredRecord.Served > 0)
					assert.True(t, hasSameServedState && retainedRecord.Number > expiredRecord.Number || !hasSameServedState && retainedRecord.Served > 0, "kept %+v over %+v", retainedRecord, expiredRecord)
				}
			}
		}
	})
}

func TestAdvanceToward_RoutesOnlyToReadyRevisions(t *testing.T) {
	ids := rapid.SampledFrom([]string{"a", "b", "c", "missing", v1alpha2.LatestRevision})
	testutil.CheckProperty(t, func(t *rapid.T) {
		percent := rapid.Int32Range(0, 100).Draw(t, "share")
		triggers := driver.Triggers{
			Traffic: []v1alpha2.TrafficTarget{{Revision: ids.Draw(t, "first"), Percent: percent}, {Revision: ids.Draw(t, "second"), Percent: 100 - percent}},
			Stages:  []v1alpha2.Stage{{Name: "prod", Revision: ids.Draw(t, "prod")}},
		}
		readyIDs := rapid.SliceOf(rapid.SampledFrom([]string{"a", "b", "c"})).Draw(t, "ready")
		isReady := func(id string) bool { return slices.Contains(readyIDs, id) }
		previousAssignment := Assignment{Traffic: []v1alpha2.TrafficTarget{{Revision: "old", Percent: 100}}, Stages: map[string]string{"prod": "old", "dropped": "old"}}
		desired := ResolveAssignment(triggers, rapid.SampledFrom([]string{"", "a"}).Draw(t, "latest"))

		nextAssignment := previousAssignment.AdvanceToward(desired, func(id string) bool { return id != "missing" }, isReady)
		var totalPercent int32
		for _, target := range nextAssignment.Traffic {
			totalPercent += target.Percent
			assert.True(t, target.Revision == "old" || target.Percent == 0 || isReady(target.Revision))
		}
		assert.EqualValues(t, 100, totalPercent)
		assert.NotContains(t, nextAssignment.IDs(), "missing")
		assert.NotContains(t, nextAssignment.Stages, "dropped")
		if prod, found := nextAssignment.Stages["prod"]; found {
			assert.True(t, prod == "old" || isReady(prod))
		}
		if len(desired.Traffic) > 0 && !slices.ContainsFunc(desired.IDs(), func(id string) bool { return !isReady(id) }) {
			assert.True(t, nextAssignment.Equal(desired), "all revisions are ready, so the desired assignment must be reached")
		}
	})
}
