package ocisim_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/oracle/oci-go-sdk/v65/common"
	"github.com/oracle/oci-go-sdk/v65/functions"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/polyfn/polyfn/test/ocifixture"
	"github.com/polyfn/polyfn/test/ocisim"
)

type testResponse struct {
	status int
	header http.Header
	body   string
}

// sendRequest signs a request with the SDK's signer, applies mutations to it and sends it.
func sendRequest(t *testing.T, c *ocifixture.Cloud, method, path, body string, mutations ...func(*http.Request)) testResponse {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, c.URL+"/20260325"+path, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Date", time.Now().UTC().Format(http.TimeFormat))
	request.Header.Set("Content-Type", "application/json")
	require.NoError(t, c.Console.Signer.Sign(request))
	for _, mutate := range mutations {
		mutate(request)
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return testResponse{response.StatusCode, response.Header, string(text)}
}

func createFunction(c *ocifixture.Cloud) (application, function string) {
	application = c.CreateApplication(functions.CreateApplicationDetails{DisplayName: new("app")})
	return application, c.CreateFunction(functions.CreateFunctionDetails{ApplicationId: &application, DisplayName: new("fn"), Config: map[string]string{"A": "1"}})
}

func TestSignature_RejectsIncompleteOrExpired(t *testing.T) {
	c := ocifixture.NewCloud(t, ocisim.Options{})
	application, _ := createFunction(c)
	signWith := func(signer common.HTTPRequestSigner, date time.Time) func(*http.Request) {
		return func(r *http.Request) {
			r.Header.Set("Date", date.UTC().Format(http.TimeFormat))
			require.NoError(t, signer.Sign(r))
		}
	}
	for name, mutate := range map[string]func(*http.Request){
		"unsigned":      func(r *http.Request) { r.Header.Del("Authorization") },
		"another body":  func(r *http.Request) { r.Body = io.NopCloser(strings.NewReader("[]")) },
		"another query": func(r *http.Request) { r.URL.RawQuery = "a=1" },
		"another type":  func(r *http.Request) { r.Header.Set("Content-Type", "text/plain") },
		"unsigned body": signWith(common.RequestSignerExcludeBody(ocifixture.GetPrincipal(c.User)), time.Now()),
		"old date":      signWith(c.Console.Signer, time.Now().Add(-6*time.Minute)),
	} {
		assert.Equal(t, http.StatusUnauthorized, sendRequest(t, c, "PUT", "/applications/"+application, "{}", mutate).status, name)
	}
	assert.Equal(t, http.StatusAccepted, sendRequest(t, c, "PUT", "/applications/"+application, "{}").status)
	c.Revoke(c.User.KeyID())
	assert.Equal(t, http.StatusUnauthorized, sendRequest(t, c, "PUT", "/applications/"+application, "{}").status)
}

func TestList_ReturnsPagesOfTenWithoutConfig(t *testing.T) {
	c := ocifixture.NewCloud(t, ocisim.Options{})
	for i := range 12 {
		c.CreateApplication(functions.CreateApplicationDetails{DisplayName: new(fmt.Sprint("app", i)), Config: map[string]string{"A": "1"}})
	}
	path := "/applications?compartmentId=" + ocifixture.Compartment
	firstPage := sendRequest(t, c, "GET", path, "")
	secondPage := sendRequest(t, c, "GET", path+"&page="+firstPage.header.Get("Opc-Next-Page"), "")
	assert.Equal(t, []int{10, 2}, []int{strings.Count(firstPage.body, "displayName"), strings.Count(secondPage.body, "displayName")})
	assert.Empty(t, secondPage.header.Get("Opc-Next-Page"))
	assert.NotContains(t, firstPage.body, `"config"`)
	assert.Equal(t, http.StatusBadRequest, sendRequest(t, c, "GET", path+"&limit=51", "").status)
}

func TestUpdate_ReplacesMapsAndChecksETag(t *testing.T) {
	c := ocifixture.NewCloud(t, ocisim.Options{})
	_, id := createFunction(c)
	etag := sendRequest(t, c, "GET", "/functions/"+id, "").header.Get("Etag")
	setIfMatch := func(r *http.Request) { r.Header.Set("If-Match", etag) }
	assert.Equal(t, http.StatusAccepted, sendRequest(t, c, "PUT", "/functions/"+id, `{"config":{"B":"2"}}`, setIfMatch).status)
	assert.Equal(t, http.StatusPreconditionFailed, sendRequest(t, c, "PUT", "/functions/"+id, `{"config":{}}`, setIfMatch).status)
	assert.Equal(t, map[string]string{"B": "2"}, c.GetFunction(t, id).Config)
}

func TestValidation_EnforcesServiceLimits(t *testing.T) {
	c := ocifixture.NewCloud(t, ocisim.Options{})
	_, id := createFunction(c)
	formatSource := func(image string) string {
		return `"sourceDetails":{"sourceType":"CONTAINER_IMAGE","image":"` + image + `"}`
	}
	for _, change := range []string{
		`"memoryInMBs":300`, `"timeoutInSeconds":301`, `"config":{"a-b":"1"}`, `"config":{"A":"` + strings.Repeat("x", 4096) + `"}`,
		`"freeformTags":{"a.b":"1"}`, `"freeformTags":{"a":"","b":"","c":"","d":"","e":"","f":"","g":"","h":"","i":"","j":"","k":""}`,
		`"provisionedConcurrencyConfig":{"strategy":"CONSTANT","count":10}`,
		formatSource(ocifixture.Image + "-unpushed"), formatSource("registry.example.com/elsewhere:1"),
	} {
		assert.Equal(t, http.StatusBadRequest, sendRequest(t, c, "PUT", "/functions/"+id, "{"+change+"}").status, change)
	}

	armApplicationID := c.CreateApplication(functions.CreateApplicationDetails{DisplayName: new("arm"), Shape: functions.CreateApplicationDetailsShapeArm})
	assert.Contains(t, sendRequest(t, c, "POST", "/functions", `{"applicationId":"`+armApplicationID+`","displayName":"fn","memoryInMBs":128,`+formatSource(ocifixture.Image)+`}`).body, "arm64")
}

func TestRateLimit_RejectsExcessRequests(t *testing.T) {
	c := ocifixture.NewCloud(t, ocisim.Options{RateLimit: 1})
	assert.Eventually(t, func() bool {
		return sendRequest(t, c, "GET", "/functions/none", "").status == http.StatusTooManyRequests
	}, time.Minute, time.Millisecond)
}

func TestInvoke_ReusesContainerUntilInvalidStatus(t *testing.T) {
	startedContainers := make(chan ocisim.Container, 2)
	c := ocifixture.NewCloud(t, ocisim.Options{Runtime: ocisim.NewInProcessRuntime(func(container ocisim.Container) http.Handler {
		startedContainers <- container
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.ContentLength == 0 {
				w.WriteHeader(http.StatusTeapot)
			}
			_, _ = io.Copy(w, r.Body)
		})
	})})
	_, id := createFunction(c)
	invoker, err := functions.NewFunctionsInvokeClientWithConfigurationProvider(ocifixture.GetPrincipal(c.User), *c.GetFunction(t, id).InvokeEndpoint)
	require.NoError(t, err)
	assertEcho := func() {
		response, err := invoker.InvokeFunction(t.Context(), functions.InvokeFunctionRequest{FunctionId: &id, InvokeFunctionBody: io.NopCloser(bytes.NewReader([]byte("hello")))})
		require.NoError(t, err)
		body, err := io.ReadAll(response.Content)
		require.NoError(t, err)
		assert.Equal(t, "hello", string(body))
	}
	assertEcho()
	assertEcho()
	assert.Subset(t, (<-startedContainers).Env, map[string]string{"A": "1", "FN_FN_ID": id, "FN_MEMORY": "256"})
	assert.Empty(t, startedContainers)
	assert.Contains(t, sendRequest(t, c, "POST", "/functions/"+id+"/actions/invoke", "").body, "FunctionInvokeInvalidResponse")
	assertEcho()
	assert.Len(t, startedContainers, 1)
}

type recording struct {
	Interactions []struct {
		Request  struct{ Method, Path, Query, Body string }
		Response struct {
			StatusCode int
			Body       string
		}
	}
}

// The recordings use API version 20181201, which has image next to sourceDetails, and responds to an
// update with the object and to a delete with 204. Everything else must match.
func TestResponses_MatchRecordedTraffic(t *testing.T) {
	data := os.Getenv("POLYFN_TEST_DATA")
	if data == "" {
		t.Skip("set POLYFN_TEST_DATA to a directory that has oci-recordings")
	}
	for _, name := range []string{"application_crud.yaml", "function_crud.yaml"} {
		t.Run(name, func(t *testing.T) {
			text, err := os.ReadFile(filepath.Join(data, "oci-recordings", name))
			require.NoError(t, err)
			var recordedTraffic recording
			require.NoError(t, yaml.Unmarshal(text, &recordedTraffic))
			require.NotEmpty(t, recordedTraffic.Interactions)

			c := ocifixture.NewCloud(t, ocisim.Options{})
			replacements := []string{"<ocid:1>", ocifixture.Compartment, "<ocid:2>", ocifixture.Subnet}
			if strings.HasPrefix(name, "function") {
				replacements = []string{"<ocid:1>", c.CreateApplication(functions.CreateApplicationDetails{DisplayName: new("app")}), "<ocid:2>", ocifixture.Compartment}
			}
			replacements = append(replacements, "%3Cocid%3A1%3E", replacements[1], "/20181201", "",
				`"image":"<binding:function-image>"`, `"sourceDetails":{"sourceType":"CONTAINER_IMAGE","image":"`+ocifixture.Image+`"}`, `"sourceDetails":null,`, "")

			for _, step := range recordedTraffic.Interactions {
				replacePlaceholders := strings.NewReplacer(replacements...).Replace
				request := step.Request
				actual := sendRequest(t, c, request.Method, replacePlaceholders(strings.TrimSuffix(request.Path+"?"+request.Query, "?")), replacePlaceholders(request.Body))
				switch request.Method {
				case http.MethodPost:
					var created struct{ ID string }
					require.NoError(t, json.Unmarshal([]byte(actual.body), &created))
					replacements = append(replacements, "<ocid:3>", created.ID)
				case http.MethodPut:
					actual = sendRequest(t, c, "GET", replacePlaceholders(request.Path), "")
				case http.MethodDelete:
					assert.Equal(t, http.StatusAccepted, actual.status)
					continue
				}
				assert.Equal(t, step.Response.StatusCode, actual.status, request.Method)
				assert.Equal(t, decodeAndMask(t, strings.NewReplacer(replacements...).Replace(step.Response.Body)), decodeAndMask(t, actual.body), request.Method)
			}
		})
	}
}

// decodeAndMask decodes body, and replaces each value that differs between runs with a placeholder.
func decodeAndMask(t *testing.T, body string) any {
	var value any
	require.NoError(t, json.Unmarshal([]byte(body), &value))
	var maskFields func(any)
	maskFields = func(value any) {
		object, _ := value.(map[string]any)
		delete(object, "imageDigest")
		for key, field := range object {
			maskFields(field)
			if strings.HasPrefix(key, "time") && key != "timeoutInSeconds" || strings.HasPrefix(key, "Created") || strings.HasSuffix(key, "nvokeEndpoint") {
				object[key] = "varies"
			}
		}
	}
	maskFields(value)
	return value
}
