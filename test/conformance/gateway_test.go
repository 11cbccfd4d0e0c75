package conformance

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/test/harness"
)

// This test is not parallel, because all Functions share the gateways.
func TestGatewayRestart_FailsNoRequest(t *testing.T) {
	harness.RequireDefaultDriver(t)
	harness.RequireNodeAddress(t) // A port-forward would terminate with its pod.
	s := harness.New(t)
	s.Create(
		harness.NewNodeFunction("public", `if (event.path === "/slow") await new Promise((done) => setTimeout(done, 20000)); return "ok";`),
		harness.NewNodeFunction("orders", callerNamespaceHandler, withoutHTTP, withAllowFrom("billing")),
	)
	relayURL, publicURL := deployRelay(s)(s.WaitReady("orders").Status.InternalURL), s.WaitReady("public").Status.URL
	s.WaitForBody(relayURL, s.Namespace)
	s.WaitForBody(publicURL, "ok")
	runInSystemNamespace := func(args ...string) string { return s.Kubectl(append(args, "--namespace", meta.SystemNamespace)...) }
	oldPodNames := strings.Fields(runInSystemNamespace("get", "pods", "--selector", "app.kubernetes.io/component=gateway", "--output", "name"))
	require.NotEmpty(t, oldPodNames)

	stopLoadFuncs := []func() map[string]int{s.StartLoad(publicURL), s.StartLoad(publicURL, "Connection", "close"), s.StartLoad(publicURL + "/slow")}
	defer startInClusterLoad(s, relayURL)()
	runInSystemNamespace("rollout", "restart", "deployment/polyfn-gateway")
	runInSystemNamespace("rollout", "status", "deployment/polyfn-gateway", "--timeout", harness.Timeout.String())
	s.WaitUntil(func(t *assert.CollectT) {
		assert.Empty(t, runInSystemNamespace(append([]string{"get", "--ignore-not-found"}, oldPodNames...)...))
	})
	for _, stopLoad := range stopLoadFuncs {
		t.Log(stopLoad())
	}
}

func TestGatewayLogLevel_ChangesWithoutRestart(t *testing.T) {
	harness.RequireDefaultDriver(t)
	s := harness.New(t)
	s.Deploy(harness.NewNodeFunction("logged", `return "ok";`))
	url, _ := s.GetEndpoint("logged")
	runInSystemNamespace := func(args ...string) string { return s.Kubectl(append(args, "--namespace", meta.SystemNamespace)...) }
	isLogged := func(path string) bool {
		assert.Equal(t, http.StatusOK, s.Send(http.MethodGet, url+path+"?secret", "").Status)
		return strings.Contains(runInSystemNamespace("logs", "--selector", "app.kubernetes.io/component=gateway", "--tail=-1", "--since=1m"), "logged"+path+`"`)
	}
	s.WaitForBody(url, "ok")
	assert.False(t, isLogged("/before"))

	// The most verbose level of any Serverless applies.
	out, err := s.TryKubectl(`{"apiVersion": "operator.kyma-project.io/v1alpha1", "kind": "Serverless",
		"metadata": {"name": "`+s.Namespace+`"}, "spec": {"gatewayLogLevel": "debug"}}`, "apply", "--namespace", meta.SystemNamespace, "-f", "-")
	require.NoError(t, err, out)
	defer runInSystemNamespace("delete", "serverless", s.Namespace)
	s.WaitUntil(func(t *assert.CollectT) { assert.True(t, isLogged("/after")) })
}
