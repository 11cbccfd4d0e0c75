package conformance

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/test/harness"
)

// withTraffic routes percent of the traffic to revision, and the remainder to the latest revision.
func withTraffic(revision string, percent int32) harness.Mutation {
	return func(s *v1alpha2.FunctionSpec) {
		s.Traffic = []v1alpha2.TrafficTarget{{Revision: revision, Percent: percent}}
		if percent < 100 {
			s.Traffic = append(s.Traffic, v1alpha2.TrafficTarget{Revision: v1alpha2.LatestRevision, Percent: 100 - percent})
		}
	}
}

func withoutTraffic(s *v1alpha2.FunctionSpec) { s.Traffic = nil }

func TestTraffic_CanaryPromotionAndRollbackFailNoRequest(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	s := harness.New(t)
	stableStatus := s.Deploy(harness.NewNodeFunction("orders", "return 'stable'")).Status
	countResponses := func() map[string]int {
		responseCounts := map[string]int{}
		for range 500 {
			responseCounts[s.GetBody(stableStatus.URL)]++
		}
		return responseCounts
	}
	stopLoad := s.StartLoad(stableStatus.URL)

	s.Edit("orders", harness.WithBody("return 'canary'"), withTraffic(stableStatus.Revision, 80))
	canaryStatus := s.WaitReady("orders").Status
	assert.ElementsMatch(t, []v1alpha2.TrafficTarget{{Revision: stableStatus.Revision, Percent: 80}, {Revision: canaryStatus.Revision, Percent: 20}}, canaryStatus.Traffic)
	assert.InDelta(t, 100, countResponses()["canary"], 55, "six standard deviations")

	s.Edit("orders", withoutTraffic)
	s.WaitReady("orders")
	assert.Equal(t, map[string]int{"canary": 500}, countResponses())

	s.Edit("orders", withTraffic(stableStatus.Revision, 100))
	s.WaitReady("orders")
	assert.Equal(t, map[string]int{"stable": 500}, countResponses())
	stopLoad()
}

func TestStage_RetainsRevisionBeyondHistoryLimit(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	s := harness.New(t)
	initialStatus := s.Deploy(harness.NewNodeFunction("orders", "return 'edit 0'", withAuth(v1alpha2.Auth{Type: v1alpha2.AuthAPIKey}))).Status
	_, key := s.GetEndpoint("orders")
	s.Edit("orders", harness.WithStage("prod", initialStatus.Revision))
	stages := s.WaitReady("orders").Status.Stages
	require.Len(t, stages, 1)
	prodURL := stages[0].URL
	assert.Contains(t, prodURL, "prod--orders")
	assert.Equal(t, http.StatusUnauthorized, s.Send(http.MethodGet, prodURL, "").Status)

	stopLoad := s.StartLoad(prodURL, "X-API-Key", key)
	const editCount = 12
	for i := 1; i <= editCount; i++ {
		s.Edit("orders", harness.WithBody(fmt.Sprintf("return 'edit %d'", i)))
		s.WaitReady("orders")
	}
	assert.Equal(t, "edit 12", s.GetBody(initialStatus.URL, "X-API-Key", key))
	assert.Len(t, stopLoad(), 1)
	assert.Equal(t, "edit 0", s.GetBody(prodURL, "X-API-Key", key))

	s.Edit("orders", harness.WithStage("prod", v1alpha2.LatestRevision))
	s.WaitReady("orders")
	assert.Equal(t, "edit 12", s.GetBody(prodURL, "X-API-Key", key))
	s.Edit("orders", func(s *v1alpha2.FunctionSpec) { s.Stages = nil })
	assert.Empty(t, s.WaitReady("orders").Status.Stages)
	assert.Equal(t, http.StatusNotFound, s.Send(http.MethodGet, prodURL, "", "X-API-Key", key).Status)
}

func TestUnknownRevision_IsReportedAndReceivesNoTraffic(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	s := harness.New(t)
	address := s.Deploy(harness.NewNodeFunction("orders", "return 'one'")).Status.URL
	s.Edit("orders", withTraffic("0000000", 50))
	s.WaitForFailure("orders", "0000000")
	for range 20 {
		assert.Equal(t, "one", s.GetBody(address))
	}

	s.Edit("orders", withoutTraffic, harness.WithStage("prod", "0000000"))
	assert.Empty(t, s.WaitForFailure("orders", "0000000").Status.Stages)
}
