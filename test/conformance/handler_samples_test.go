package conformance

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/test/harness"
)

const samplesDir = "../../samples"

type sampleRequest struct {
	// If body is not empty, the request is a POST with Content-Type application/json. Otherwise it is a GET.
	path, body   string
	headers      []string
	expectedBody string
}

// applySample applies the sample manifest file, and returns a function that sends a request and checks the response.
func applySample(t *testing.T, file string) func(sampleRequest) {
	t.Helper()
	s := harness.New(t)
	manifest, err := os.ReadFile(filepath.Join(samplesDir, file))
	require.NoError(t, err)
	var fn v1alpha2.Function
	require.NoError(t, yaml.UnmarshalStrict(manifest, &fn))
	if !s.DriverInfo().IsDevOnly {
		manifest = append(manifest, "  http: {}\n"...) // The tests send requests from outside the Function's namespace.
	}
	out, err := s.TryKubectl(string(manifest), "apply", "-f", "-")
	require.NoError(t, err, out)
	s.Kubectl("wait", "--for=condition=Ready", "--timeout", harness.Timeout.String(), "function/"+fn.Name)
	url, key := s.GetEndpoint(fn.Name)

	return func(request sampleRequest) {
		t.Helper()
		method, headers := http.MethodGet, append([]string{"X-API-Key", key}, request.headers...)
		if request.body != "" {
			method, headers = http.MethodPost, append(headers, "Content-Type", "application/json")
		}
		response := s.Send(method, url+request.path, request.body, headers...)
		assert.Equal(t, http.StatusOK, response.Status, request)
		assert.Equal(t, request.expectedBody, response.Body, request)
	}
}

func TestSamples_ReturnExpectedResponses(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	newOrderHeaders := func(eventType string) []string { return []string{"ce-type", eventType, "ce-source", "shop"} }
	for file, requests := range map[string][]sampleRequest{
		"hello.yaml": {{expectedBody: "Hello World!"}},
		"api.yaml": {
			{path: "/health", expectedBody: "OK"},
			{path: "/orders", body: `{"item":"tea"}`, expectedBody: `{"message":"Processed","received":{"item":"tea"}}`},
		},
		"transform.yaml": {
			{expectedBody: `{"status":"success","transformed":{}}`},
			{body: `{"item":"tea"}`, expectedBody: `{"status":"success","transformed":{"item":"tea"}}`},
		},
		"order-events.yaml": {
			{headers: newOrderHeaders("order.created"), body: `{"id":7}`, expectedBody: `{"status":"order_processed"}`},
			{headers: newOrderHeaders("order.paid"), body: `{"id":7}`, expectedBody: `{"status":"event_ignored"}`},
			{expectedBody: `{"status":"event_ignored"}`},
		},
		"greeter.yaml":   {{path: "?name=Ada", expectedBody: "Good day, Ada!"}},
		"countdown.yaml": {{expectedBody: "data: 3\n\ndata: 2\n\ndata: 1\n\n"}},
	} {
		t.Run(strings.TrimSuffix(file, ".yaml"), func(t *testing.T) {
			t.Parallel()
			assertResponse := applySample(t, file)
			for _, request := range requests {
				assertResponse(request)
			}
		})
	}
}

func TestSamples_InstallDependencyFromNPM(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	harness.RequireDevDriver(t) // The test cluster has no Internet access.
	applySample(t, "dependencies/duration.yaml")(sampleRequest{path: "?of=2h", expectedBody: `{"milliseconds":7200000}`})
}

func TestSamples_WithDependenciesPassAdmission(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	harness.New(t).Kubectl("apply", "--dry-run=server", "-f", filepath.Join(samplesDir, "dependencies"))
}
