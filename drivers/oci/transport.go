package oci

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/polyfn/polyfn/core/protocol/shimenv"
	"github.com/polyfn/polyfn/drivers/oci/cloud"
)

// throttleRetryTimeout bounds the retries of a request while OCI is scaling up or rate limiting.
const throttleRetryTimeout = 30 * time.Second

// transport tunnels an HTTP request and its response through a signed invocation of one function.
type transport struct {
	signer *signer
	url    string
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	body, isWithinLimit, err := readBody(request)
	if err != nil {
		return nil, err
	}
	if !isWithinLimit {
		return newTextResponse(request, http.StatusRequestEntityTooLarge, fmt.Sprintf("OCI limits a request's body to %d MiB", cloud.MaxPayload>>20)), nil
	}
	invokeResponse, err := t.invokeWithRetry(request.Context(), encodeRequestHeader(request), body)
	if err == nil {
		return decodeResponse(request, invokeResponse)
	}
	serviceErr, _ := errors.AsType[*cloud.ServiceError](err)
	switch status := cloud.GetStatusCode(err); {
	case cloud.IsThrottled(err):
		response := newTextResponse(request, http.StatusServiceUnavailable, "OCI has no capacity for the request")
		response.Header.Set("Retry-After", "1")
		return response, nil
	case status == http.StatusGatewayTimeout || status == http.StatusRequestEntityTooLarge:
		return newTextResponse(request, status, http.StatusText(status)), nil
	case serviceErr != nil && serviceErr.Code == "FunctionInvokeExecutionFailed":
		return newTextResponse(request, http.StatusInternalServerError, http.StatusText(http.StatusInternalServerError)), nil
	default:
		return nil, err // A 401 or 404 from OCI concerns the gateway's credentials and must not appear as the Function's response.
	}
}

// invokeWithRetry invokes t.url, and retries for up to throttleRetryTimeout only if OCI rejected the request without
// running it.
func (t transport) invokeWithRetry(ctx context.Context, header http.Header, body []byte) (*http.Response, error) {
	retryBackoff := backoff.NewExponentialBackOff()
	retryBackoff.InitialInterval, retryBackoff.MaxInterval = 50*time.Millisecond, 2*time.Second
	invokeResponse, err := backoff.Retry(ctx, func() (*http.Response, error) {
		invokeResponse, err := t.signer.invoke(ctx, t.url, header, body)
		if err != nil && !cloud.IsThrottled(err) {
			return nil, backoff.Permanent(err)
		}
		return invokeResponse, err
	}, backoff.WithBackOff(retryBackoff), backoff.WithMaxElapsedTime(throttleRetryTimeout))
	return invokeResponse, backoff.LastError(err)
}

// readBody buffers the body, because the signature covers its hash. isWithinLimit is false above cloud.MaxPayload.
func readBody(request *http.Request) (body []byte, isWithinLimit bool, err error) {
	if request.Body == nil {
		return nil, true, nil
	}
	defer request.Body.Close()
	if request.ContentLength > cloud.MaxPayload {
		return nil, false, nil
	}
	body, err = io.ReadAll(io.LimitReader(request.Body, cloud.MaxPayload+1))
	return body, len(body) <= cloud.MaxPayload, err
}

// encodeRequestHeader prefixes every header of request, so that a client cannot spoof an OCI or probe header.
func encodeRequestHeader(request *http.Request) http.Header {
	header := make(http.Header, len(request.Header)+8)
	for name, values := range request.Header {
		header[shimenv.FnHeaderPrefix+name] = values
	}
	header.Set(shimenv.FnHeaderPrefix+"Host", cmp.Or(request.Host, request.URL.Host))
	header.Set(shimenv.FnIntentHeader, shimenv.FnIntentHTTP)
	header.Set(shimenv.FnMethodHeader, request.Method)
	header.Set(shimenv.FnURLHeader, request.URL.RequestURI())
	header.Set("Content-Type", request.Header.Get("Content-Type"))
	return header
}

func decodeResponse(request *http.Request, invokeResponse *http.Response) (*http.Response, error) {
	status, err := strconv.Atoi(invokeResponse.Header.Get(shimenv.FnStatusHeader))
	if err != nil || status < http.StatusOK || status > 999 {
		_ = invokeResponse.Body.Close()
		return nil, fmt.Errorf("the response from OCI has no valid %s header", shimenv.FnStatusHeader)
	}
	header := http.Header{}
	for name, values := range invokeResponse.Header {
		if name, ok := strings.CutPrefix(name, shimenv.FnHeaderPrefix); ok {
			header[name] = values
		}
	}
	if contentType := invokeResponse.Header.Get("Content-Type"); contentType != "" {
		header.Set("Content-Type", contentType)
	}
	if request.Method != http.MethodHead && invokeResponse.ContentLength > 0 {
		header.Set("Content-Length", strconv.FormatInt(invokeResponse.ContentLength, 10))
	}
	return newResponse(request, status, header, invokeResponse.Body, invokeResponse.ContentLength), nil
}

func newTextResponse(request *http.Request, status int, message string) *http.Response {
	header := http.Header{"Content-Type": {"text/plain; charset=utf-8"}}
	return newResponse(request, status, header, io.NopCloser(strings.NewReader(message+"\n")), int64(len(message)+1))
}

func newResponse(request *http.Request, status int, header http.Header, body io.ReadCloser, length int64) *http.Response {
	return &http.Response{Request: request, StatusCode: status, ProtoMajor: 1, ProtoMinor: 1, Header: header, Body: body, ContentLength: length}
}
