package conformance

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestFunction_ApplyWaitInvokeDelete(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	out, err := s.TryKubectl(`
apiVersion: serverless.kyma-project.io/v1alpha2
kind: Function
metadata: {name: greeter}
spec:
  runtime: nodejs26
  http: {}
  source:
    inline:
      source: "module.exports = { main: (event, context) => 'hello from ' + context['function-name'] }"
`, "apply", "-f", "-")
	require.NoError(t, err, out)
	s.Kubectl("wait", "--for=condition=Ready", "--timeout", harness.Timeout.String(), "function/greeter")

	url, key := s.GetEndpoint("greeter")
	assert.Equal(t, "hello from greeter", s.GetBody(url, "X-API-Key", key))
	assert.Equal(t, http.StatusUnauthorized, s.Send(http.MethodGet, url, "").Status)
	table := strings.Fields(s.Kubectl("get", "fn"))
	assert.Equal(t, []string{"NAME", "READY", "DRIVER", "RUNTIME", "REPLICAS", "URL", "AGE", "greeter", "True", s.Driver, "nodejs26"}, table[:11])
	assert.Equal(t, url, table[12])
	s.WaitUntil(func(t *assert.CollectT) {
		events, _ := s.TryKubectl("", "events", "--for", "function/greeter")
		assert.Contains(t, events, "is serving")
	})

	s.Kubectl("delete", "fn", "greeter")
	s.WaitUntil(func(t *assert.CollectT) {
		for _, list := range []client.ObjectList{&corev1.SecretList{}, &corev1.ServiceList{}, &corev1.PodList{}, &appsv1.ControllerRevisionList{}, &routing.FunctionRouteList{}} {
			require.NoError(t, s.Client.List(s.T.Context(), list, client.InNamespace(s.Namespace), client.HasLabels{meta.LabelFunction}))
			assert.Zero(t, apimeta.LenList(list), "%T", list)
		}
		response, err := s.TrySend(s.T.Context(), http.MethodGet, url, "", "X-API-Key", key)
		require.NoError(t, err)
		assert.Equal(t, http.StatusNotFound, response.Status)
	})
}

func TestEdit_FailsNoRequestAndRevertReusesRevision(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	const delayStatement = "await new Promise(done => setTimeout(done, 50)); "
	firstFunction := s.Deploy(harness.NewNodeFunction("orders", delayStatement+"return 'one'"))
	stopLoad := s.StartLoad(firstFunction.Status.URL)

	s.Edit("orders", harness.WithBody(delayStatement+"return 'two'"))
	secondFunction := s.WaitReady("orders")
	assert.Equal(t, "two", s.GetBody(firstFunction.Status.URL), "Ready must imply that the new revision serves")
	assert.NotEqual(t, firstFunction.Status.Revision, secondFunction.Status.Revision)
	assert.Equal(t, secondFunction.Status.Revision, secondFunction.Status.ServingRevision)

	s.Edit("orders", harness.WithBody(delayStatement+"return 'one'"))
	assert.Equal(t, firstFunction.Status.Revision, s.WaitReady("orders").Status.ServingRevision)
	assert.Equal(t, "one", s.GetBody(firstFunction.Status.URL))
	stopLoad()
}

func TestRollout_CompletesInFlightRequest(t *testing.T) {
	t.Parallel()
	harness.RequireFeatures(t, driver.Streaming) // OCI does not stream.
	s := harness.New(t)
	url := s.Deploy(harness.NewNodeFunction("orders", `
		return (async function* () { yield 'begun '; await new Promise(done => setTimeout(done, 8000)); yield 'ended'; })();`)).Status.URL
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	response, err := s.NewHTTPClient().Do(request)
	require.NoError(t, err)
	defer response.Body.Close()

	s.Edit("orders", harness.WithBody("return 'new'"))
	s.WaitReady("orders")
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Equal(t, "begun ended", string(body))
}

func TestInvalidEdit_ReportsCauseWhilePreviousRevisionServes(t *testing.T) {
	t.Parallel()
	withSource := func(text string) harness.Mutation {
		return func(s *v1alpha2.FunctionSpec) { s.Source.Inline.Source = text }
	}
	for name, testCase := range map[string]struct {
		mutation      harness.Mutation
		condition     string
		expectedParts []string
	}{
		"syntax error": {withSource("// first\n// second\nmodule.exports = { main: () => ) };\n"), v1alpha2.ConditionRunning, []string{"SyntaxError", "handler.js:3"}},
		"no main":      {withSource("module.exports = { other: () => 1 };\n"), v1alpha2.ConditionRunning, []string{"main"}},
		"failed install": {
			func(s *v1alpha2.FunctionSpec) {
				s.Source.Inline.Dependencies = `{"dependencies": {"not a name!": "1.0.0"}}`
			},
			v1alpha2.ConditionBuildReady, []string{"not a name!"},
		},
		"dependencies that are not JSON": {
			func(s *v1alpha2.FunctionSpec) { s.Source.Inline.Dependencies = "left-pad" },
			v1alpha2.ConditionConfigurationReady, []string{"spec.source.inline.dependencies"},
		},
		"missing ConfigMap": {
			func(s *v1alpha2.FunctionSpec) { s.Env = []corev1.EnvVar{newConfigMapEnvVar("URL", "absent", "url")} },
			v1alpha2.ConditionConfigurationReady, []string{`ConfigMap "absent"`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := harness.New(t)
			readyFunction := s.Deploy(harness.NewNodeFunction("orders", "return 'good'"))
			stopLoad := s.StartLoad(readyFunction.Status.URL)

			s.Edit("orders", testCase.mutation)
			failedFunction := s.WaitForFailure("orders", testCase.expectedParts...)
			assert.True(t, apimeta.IsStatusConditionFalse(failedFunction.Status.Conditions, testCase.condition), "%+v", failedFunction.Status.Conditions)
			assert.Equal(t, readyFunction.Status.Revision, failedFunction.Status.ServingRevision)
			assert.Equal(t, "good", s.GetBody(readyFunction.Status.URL))

			s.Edit("orders", func(s *v1alpha2.FunctionSpec) { *s = harness.NewNodeFunction("orders", "return 'mended'").Spec })
			s.WaitReady("orders")
			assert.Equal(t, "mended", s.GetBody(readyFunction.Status.URL))
			stopLoad()
		})
	}
}

func TestFunctionNames_DifferingInLastCharacterDoNotCollide(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	s := harness.New(t)
	names := []string{strings.Repeat("x", 62) + "a", strings.Repeat("x", 62) + "b"}
	for _, name := range names {
		s.ApplySecret(name, map[string]string{"mine": "not the endpoint"})
		s.Create(harness.NewNodeFunction(name, "return context['function-name']"))
	}
	for _, name := range names {
		assert.NotEqual(t, name, s.WaitReady(name).Status.EndpointSecretName, "the user's Secret must not be reused")
		url, _ := s.GetEndpoint(name)
		assert.Equal(t, name, s.GetBody(url))
	}
}

func TestUnsupportedFeature_IsRejectedByName(t *testing.T) {
	t.Parallel()
	harness.RequireDriverMatch(t, "a driver that lacks a feature", func(info driver.Info) bool { return len(info.Unsupported) > 0 }) // The kyma driver supports every feature.
	s := harness.New(t)
	fn, expectedParts := harness.NewNodeFunction("orders", "return 1"), []string{"spec.podSecurityContext", "drivers that can: kyma"}
	fn.Spec.PodSecurityContext = &corev1.PodSecurityContext{FSGroup: new(int64(2000))}
	if s.DriverInfo().IsDevOnly {
		fn.Spec.Runtime, fn.Spec.Source = "", v1alpha2.Source{Image: &v1alpha2.ImageSource{Name: "registry.example.com/orders:1"}}
		expectedParts = []string{"spec.source.image"}
	}
	s.Create(fn)
	s.WaitForFailure("orders", append(expectedParts, "the "+s.Driver+" driver")...)
}

func TestMissingServerless_IsReportedWhileFunctionServes(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	s := harness.New(t)
	url := s.Deploy(harness.NewNodeFunction("orders", "return 'here'")).Status.URL
	s.Edit("orders", harness.WithServerless("nowhere"))
	assert.Equal(t, s.Serverless, s.WaitForFailure("orders", `no Serverless "nowhere"`).Status.ServerlessName)
	assert.Equal(t, "here", s.GetBody(url))
}
