package cloud

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"time"
)

const (
	// MaxPayload is OCI's limit on request and response bodies, in bytes.
	MaxPayload = 6 << 20
	// MaxTimeout is OCI's limit on the duration of an invocation.
	MaxTimeout = 300 * time.Second

	maxErrorBytes = 16 << 10
)

// InvokeURL returns the URL that invokes functionID at its application's invoke endpoint.
func InvokeURL(endpoint, functionID string) string {
	return endpoint + "/20260325/functions/" + functionID + "/actions/invoke"
}

// Invoke sends one signed request to url, and returns a ServiceError for any status other than 200. It bypasses the
// SDK's invoke client, which can neither send nor return a function's headers.
func (a *Account) Invoke(ctx context.Context, url string, header http.Header, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header.Clone()
	request.Header.Set("Date", time.Now().UTC().Format(http.TimeFormat))
	if request.Header.Get("Content-Type") == "" {
		request.Header.Set("Content-Type", "application/octet-stream") // The signature must include Content-Type.
	}
	if err := a.Management.Signer.Sign(request); err != nil {
		return nil, err
	}
	response, err := a.transport.RoundTrip(request)
	if err != nil || response.StatusCode == http.StatusOK {
		return response, err
	}
	defer response.Body.Close()
	serviceErr := &ServiceError{Action: "invoke the function", Status: response.StatusCode, RequestID: response.Header.Get("Opc-Request-Id")}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxErrorBytes)).Decode(serviceErr); err != nil {
		serviceErr.Message = http.StatusText(response.StatusCode)
	}
	return nil, serviceErr
}

// IsThrottled reports whether OCI rejected a request without running it, because of a rate limit or while scaling
// up.
func IsThrottled(err error) bool {
	status := GetStatusCode(err)
	return status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable
}
