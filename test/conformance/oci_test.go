package conformance

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/test/harness"
)

func TestOCI_RejectedFunctionKeepsPlacement(t *testing.T) {
	harness.RequireKind(t, "FunctionsFunction.oci.oracle.com")
	t.Parallel()
	s := harness.New(t)
	s.ApplySecret("db", map[string]string{"PASSWORD": "hunter2"})
	fn := s.Deploy(harness.NewNodeFunction("stays", `return process.env.PASSWORD`, func(f *v1alpha2.FunctionSpec) {
		f.ServerlessName = "default"
		f.EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{Name: "db"}}}
	}))
	s.Edit(fn.Name, harness.WithServerless(s.Serverless))
	assert.Equal(t, "kyma", s.WaitForFailure(fn.Name, "spec.envFrom", "in clear").Status.Driver)
	assert.Equal(t, "hunter2", s.GetBody(fn.Status.URL))
	assert.Empty(t, s.Kubectl("get", "functionsfunctions", "-o", "name"))
}

func TestOCI_PreservesCookiesContentTypeAndBinaryBody(t *testing.T) {
	harness.RequireKind(t, "FunctionsFunction.oci.oracle.com")
	t.Parallel()
	s := harness.New(t)
	url := s.Deploy(harness.NewNodeFunction("wrapped", `
		const headers = {"Set-Cookie": ["a=1", "b=2"], "Content-Type": event.query.type};
		return {statusCode: 201, headers, body: event.rawBody}`)).Status.URL
	for contentType, body := range map[string]string{"image/png": "\x89PNG\r\n\x1a\n\x00\xff", "application/json": `{}`, "text/csv": ""} {
		response := s.Send(http.MethodPost, url+"?type="+contentType, body)
		assert.Equal(t, http.StatusCreated, response.Status)
		assert.Equal(t, body, response.Body)
		assert.Equal(t, []string{"a=1", "b=2"}, response.Header["Set-Cookie"])
		assert.Equal(t, []string{contentType}, response.Header["Content-Type"])
	}
}
