package conformance

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/test/harness"
)

func TestDriverMigration_RoundTripUnderLoad(t *testing.T) {
	harness.RequireDriverMatch(t, "a cluster driver other than the default", func(info driver.Info) bool { return !info.IsDefault && !info.IsDevOnly })
	t.Parallel()
	s := harness.New(t)
	const driverNameHandler = `return process.env.K_SERVICE ? "knative" : process.env.FN_FN_ID ? "oci" : "kyma"`
	s.Create(harness.NewNodeFunction("relay", relayHandler, harness.WithServerless("default")))
	fn := s.Deploy(harness.NewNodeFunction("mover", driverNameHandler, harness.WithServerless("default"), harness.WithAPIKey))
	require.Equal(t, "kyma", fn.Status.Driver, "the Serverless named default must have the kyma driver")
	url, key := s.GetEndpoint(fn.Name)
	relayURL := s.WaitReady("relay").Status.URL + "?to=" + fn.Status.InternalURL
	s.WaitForBody(relayURL+"&fresh=1", "kyma")
	getIdentity := func() []string {
		status := s.Get(fn.Name).Status
		_, digest, _ := strings.Cut(status.ImageDigest, "@")
		return []string{status.URL, status.Revision, digest, s.Kubectl("get", "service", fn.Name, "-o", "jsonpath={.spec.clusterIP}")}
	}
	initialIdentity, driverResources := getIdentity(), map[string]string{"knative": "ksvc", "oci": "functionsfunctions,functionsapplications"}

	stopLoadFuncs := []func() map[string]int{s.StartLoad(url, "X-API-Key", key), s.StartLoad(relayURL), s.StartLoad(relayURL + "&fresh=1")}
	for _, migration := range []struct{ serverless, driver, previousResources string }{
		{s.Serverless, s.Driver, "deployment/mover-" + fn.Status.Revision}, {"default", "kyma", driverResources[s.Driver]},
	} {
		s.Edit(fn.Name, harness.WithServerless(migration.serverless))
		s.WaitReady(fn.Name)
		s.WaitForFunction(fn.Name, func(t *assert.CollectT, fn *v1alpha2.Function) { assert.Empty(t, fn.Status.PreviousPlacements) })
		assert.Equal(t, initialIdentity, getIdentity())
		assert.Equal(t, migration.driver, s.GetBody(url, "X-API-Key", key))
		s.WaitForBody(relayURL, migration.driver)
		s.WaitUntil(func(t *assert.CollectT) {
			assert.Empty(t, s.Kubectl("get", migration.previousResources, "--ignore-not-found", "-o", "name"))
		})
	}
	for _, stopLoad := range stopLoadFuncs {
		responseCounts := stopLoad()
		t.Log(responseCounts)
		assert.Positive(t, responseCounts["kyma"])
		assert.Positive(t, responseCounts[s.Driver])
	}
}
