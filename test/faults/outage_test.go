package faults

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/test/harness"
)

func TestAPIServerOutage_WarmRequestsSucceedAndColdRequestsTimeOut(t *testing.T) {
	const timeout = 5 * time.Second
	s := newTestNamespace(t)
	s.Create(newFunction("cold", "cold", harness.WithScaleToZero(1), func(spec *v1alpha2.FunctionSpec) { spec.TimeoutSeconds = new(int32(timeout.Seconds())) }))
	for _, name := range serverlessNames {
		s.Create(newFunction(name, "warm", harness.WithServerless(name)))
	}
	var stopFuncs []func() map[string]int
	for _, name := range serverlessNames {
		url := s.WaitReady(name).Status.URL
		s.GetBody(url) // The OCI simulator needs the API server to start a container.
		stopFuncs = append(stopFuncs, s.StartLoad(url))
	}
	coldURL := s.WaitScaledToZero("cold").Status.URL

	outageDuration := selectByMode(20*time.Second, time.Minute)
	freezeCommand := newBinaryCommand(t, "testcluster", "freeze", outageDuration.String())
	require.NoError(t, freezeCommand.Start())
	time.Sleep(time.Second)
	statusCounts := map[int]int{}
	for deadline := time.Now().Add(outageDuration - 2*timeout); time.Now().Before(deadline); time.Sleep(time.Second) {
		startTime := time.Now()
		response := s.Send(http.MethodGet, coldURL, "")
		statusCounts[response.Status]++
		assert.Contains(t, []int{http.StatusOK, http.StatusServiceUnavailable}, response.Status, response.Body)
		assert.Less(t, time.Since(startTime), 3*timeout, "the request stayed queued beyond its timeout")
	}
	require.NoError(t, freezeCommand.Wait())
	t.Logf("cold requests by status: %v", statusCounts)

	s.WaitForBody(coldURL, s.Namespace+" cold")
	s.Edit("default", withResponse("edited"))
	s.WaitForBody(s.WaitReady("default").Status.URL, s.Namespace+" edited")
	for _, stopLoad := range stopFuncs {
		stopLoad()
	}
}
