package oci_test

import (
	"bytes"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/core/protocol/shimenv"
	"github.com/polyfn/polyfn/drivers/oci"
	"github.com/polyfn/polyfn/drivers/oci/cloud"
	"github.com/polyfn/polyfn/test/ocisim"
)

type invocationResult struct {
	status int
	header http.Header
	body   []byte
	err    error
}

// newInvoker waits for the rollout and returns a function that invokes the revision as the gateway does.
func (f *fixture) newInvoker() func(method string, header http.Header, body io.Reader) invocationResult {
	upstream := f.waitForRollout().Upstream
	transport := oci.NewTransport(f.Admin, cloud.NewAccounts(nil))(routing.RemoteUpstream{URL: upstream.URL, Serverless: upstream.Serverless})
	return func(method string, header http.Header, body io.Reader) invocationResult {
		request, err := http.NewRequestWithContext(f.t.Context(), method, f.URL+"/a%2Fb?q=1", body)
		require.NoError(f.t, err)
		request.Header = header
		response, err := transport.RoundTrip(request)
		if err != nil {
			return invocationResult{err: err}
		}
		defer response.Body.Close()
		content, err := io.ReadAll(response.Body)
		return invocationResult{response.StatusCode, response.Header, content, err}
	}
}

func TestTransport_PreservesRequestAndResponse(t *testing.T) {
	sendRequest := newFixture(t).newInvoker()
	png := []byte("\x89PNG\r\n\x1a\n\x00\xff")
	actual := sendRequest(http.MethodPatch, http.Header{
		"Status": {"418"}, "Content-Type": {"image/png"}, "Set-Cookie": {"a=1", "b=2"}, "Authorization": {"Bearer the-callers"},
		shimenv.FnProbeHeader: {"1"},
	}, bytes.NewReader(png))
	require.NoError(t, actual.err)
	assert.Equal(t, http.StatusTeapot, actual.status)
	assert.Equal(t, png, actual.body)
	assert.Subset(t, actual.header, http.Header{
		"Request-Line": {"PATCH /a%2Fb?q=1"}, "Content-Type": {"image/png"}, "Set-Cookie": {"a=1", "b=2"}, "Authorization": {"Bearer the-callers"},
	})
	assert.NotContains(t, actual.header, "Opc-Request-Id")
}

func TestTransport_SignsRequestWithoutBody(t *testing.T) {
	sendRequest := newFixture(t).newInvoker()
	for _, body := range []io.Reader{nil, http.NoBody} {
		actual := sendRequest(http.MethodGet, nil, body)
		require.NoError(t, actual.err)
		assert.Equal(t, http.StatusOK, actual.status)
	}
}

func TestTransport_RejectsOversizedBodyBeforeSending(t *testing.T) {
	f := newFixture(t)
	sendRequest := f.newInvoker()
	assert.Len(t, sendRequest(http.MethodPost, nil, bytes.NewReader(make([]byte, cloud.MaxPayload))).body, cloud.MaxPayload)
	requestCount := f.CountRequests()["InvokeFunction"]
	oversizedBody := make([]byte, cloud.MaxPayload+1)
	for _, body := range []io.Reader{bytes.NewReader(oversizedBody), io.MultiReader(bytes.NewReader(oversizedBody))} {
		assert.Equal(t, http.StatusRequestEntityTooLarge, sendRequest(http.MethodPost, nil, body).status)
	}
	assert.Equal(t, requestCount, f.CountRequests()["InvokeFunction"])
}

func TestTransport_RetriesOnlyThrottledRequests(t *testing.T) {
	f := newFixture(t)
	sendRequest := f.newInvoker()
	const transportError = 0
	for _, c := range []struct {
		fault                ocisim.Fault
		status, requestCount int
	}{
		{ocisim.Fault{Status: http.StatusServiceUnavailable}, http.StatusOK, 2},
		{ocisim.Fault{Status: http.StatusTooManyRequests}, http.StatusOK, 2},
		{ocisim.Fault{Status: http.StatusGatewayTimeout}, http.StatusGatewayTimeout, 1},
		{ocisim.Fault{Status: http.StatusBadGateway, Code: "FunctionInvokeExecutionFailed"}, http.StatusInternalServerError, 1},
		{ocisim.Fault{Status: http.StatusNotFound}, transportError, 1},
		{ocisim.Fault{DropResponse: true}, transportError, 1},
	} {
		c.fault.Operation, c.fault.Times = "InvokeFunction", 1
		f.Inject(c.fault)
		previousRequestCount := f.CountRequests()["InvokeFunction"]
		assert.Equal(t, c.status, sendRequest(http.MethodPost, nil, nil).status, c.fault)
		assert.Equal(t, c.requestCount, f.CountRequests()["InvokeFunction"]-previousRequestCount, c.fault)
	}
}

func TestTransport_SucceedsAfterKeyRotationOrSecretDeletion(t *testing.T) {
	f := newFixture(t)
	sendRequest := f.newInvoker()
	require.NoError(t, sendRequest(http.MethodGet, nil, nil).err)

	rotatedUser, err := ocisim.NewUser()
	require.NoError(t, err)
	f.Trust(rotatedUser.KeyID(), &rotatedUser.Key.PublicKey)
	secret := f.Credentials()
	secret.StringData = rotatedUser.SecretData()
	require.NoError(t, f.Admin.Update(t.Context(), secret))
	f.Revoke(f.User.KeyID())
	require.NoError(t, sendRequest(http.MethodGet, nil, nil).err)

	require.NoError(t, f.Admin.Delete(t.Context(), secret))
	require.NoError(t, sendRequest(http.MethodGet, nil, nil).err)
}
