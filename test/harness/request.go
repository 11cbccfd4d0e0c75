package harness

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Response holds the status code, headers and complete body of an HTTP response.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// NewHTTPClient returns a client that reaches the cluster's Services by name, and follows no redirect.
func (target *Target) NewHTTPClient() *http.Client {
	target.httpOnce.Do(func() {
		target.http = &http.Client{
			Transport:     &http.Transport{DialContext: target.Dial, MaxIdleConnsPerHost: 256, DisableCompression: true},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			Timeout:       Timeout,
		}
	})
	return target.http
}

// TrySend sends a request. headers holds alternating names and values.
func (target *Target) TrySend(ctx context.Context, method, url, body string, headers ...string) (Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return Response{}, err
	}
	for i := 0; i+1 < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	response, err := target.NewHTTPClient().Do(request)
	if err != nil {
		return Response{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return Response{Status: response.StatusCode, Header: response.Header, Body: string(text)}, err
}

// Send is like TrySend, but fails the test on a transport error.
func (s *TestNamespace) Send(method, url, body string, headers ...string) Response {
	s.T.Helper()
	response, err := s.TrySend(s.T.Context(), method, url, body, headers...)
	require.NoError(s.T, err)
	return response
}

// GetBody returns the body of a GET that must return status 200.
func (s *TestNamespace) GetBody(url string, headers ...string) string {
	s.T.Helper()
	response := s.Send(http.MethodGet, url, "", headers...)
	require.Equal(s.T, http.StatusOK, response.Status, response.Body)
	return response.Body
}

// WaitForBody waits until a GET of url returns expectedBody.
func (s *TestNamespace) WaitForBody(url, expectedBody string, headers ...string) {
	s.T.Helper()
	s.WaitUntil(func(t *assert.CollectT) {
		response, err := s.TrySend(s.T.Context(), http.MethodGet, url, "", headers...)
		require.NoError(t, err)
		assert.Equal(t, expectedBody, response.Body)
	})
}

// StartLoad sends POST requests, which clients do not retry, to url from four goroutines until stopLoad is called.
// stopLoad asserts that no request failed, and returns the count of each response body.
func (s *TestNamespace) StartLoad(url string, headers ...string) (stopLoad func() map[string]int) {
	if s.Driver == "knative" || s.Driver == "oci" {
		return s.startLoad(4, 50*time.Millisecond, url, headers) // Requests use several times more CPU on these drivers.
	}
	return s.startLoad(4, 10*time.Millisecond, url, headers)
}

// StartLightLoad is like StartLoad with one low-rate client, for tests that load many Functions concurrently.
func (s *TestNamespace) StartLightLoad(url string, headers ...string) (stopLoad func() map[string]int) {
	return s.startLoad(1, 200*time.Millisecond, url, headers)
}

func (s *TestNamespace) startLoad(clientCount int, interval time.Duration, url string, headers []string) (stopLoad func() map[string]int) {
	ctx, cancel := context.WithCancel(s.T.Context())
	var (
		clientGroup    sync.WaitGroup
		mu             sync.Mutex
		responseCounts = map[string]int{}
		failures       []string
	)
	for range clientCount {
		clientGroup.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(interval) {
				response, err := s.TrySend(context.WithoutCancel(ctx), http.MethodPost, url, "load", headers...)
				mu.Lock()
				if err != nil || response.Status != http.StatusOK {
					failures = append(failures, fmt.Sprint(time.Now().Format("15:04:05.000 "), response.Status, " ", response.Body, " ", err))
				} else {
					responseCounts[response.Body]++
				}
				mu.Unlock()
			}
		})
	}
	return func() map[string]int {
		s.T.Helper()
		cancel()
		clientGroup.Wait()
		assert.Empty(s.T, failures[:min(len(failures), 10)], "%d requests failed", len(failures))
		assert.NotEmpty(s.T, responseCounts, "no request succeeded")
		return responseCounts
	}
}
