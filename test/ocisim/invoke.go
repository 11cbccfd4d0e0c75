package ocisim

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"net/http"
	"strconv"
	"time"
)

func (s *Simulator) invokeContainer(c apiRequest) apiResponse {
	function := s.getSnapshot(functions, c.PathValue("id"))
	application := s.getSnapshot(applications, function.getString("applicationId"))
	if application == nil {
		return newNotFoundResponse()
	}
	var functionSettings, applicationSettings settings
	if err := cmp.Or(function.decode(&functionSettings), application.decode(&applicationSettings)); err != nil {
		return newErrorResponse(http.StatusInternalServerError, "InternalServerError", "%v", err)
	}
	env := map[string]string{}
	maps.Copy(env, applicationSettings.Config)
	maps.Copy(env, functionSettings.Config)
	maps.Copy(env, map[string]string{
		"FN_FORMAT": "http-stream", "FN_MEMORY": strconv.FormatInt(functionSettings.Memory, 10),
		"FN_APP_ID": application.getString("id"), "FN_APP_NAME": applicationSettings.DisplayName,
		"FN_FN_ID": function.getString("id"), "FN_FN_NAME": functionSettings.DisplayName,
	})
	desired := Container{Image: functionSettings.Source.Image + "@" + functionSettings.Source.Digest, Env: env, MemoryInMBs: functionSettings.Memory}

	instance, err := s.containers.acquire(c.Context(), function.getString("id"), desired)
	switch {
	case errors.Is(err, errStartTimeout):
		return newErrorResponse(http.StatusGatewayTimeout, "FunctionInvokeContainerInitTimeout", "Container failed to initialize in time")
	case err != nil:
		// The real service reports no details; the cause is in the container's log.
		return newErrorResponse(http.StatusBadGateway, "FunctionInvokeContainerInitFail", "Container failed to initialize")
	}
	result, isHealthy := instance.forwardRequest(c, time.Duration(functionSettings.Timeout)*time.Second)
	s.containers.release(instance, isHealthy)
	return result
}

// forwardRequest sends c over the Fn socket. isHealthy reports whether the container can be reused.
func (i *instance) forwardRequest(c apiRequest, timeout time.Duration) (result apiResponse, isHealthy bool) {
	timeoutResponse := newErrorResponse(http.StatusGatewayTimeout, "FunctionInvokeTimeout", "Timed out")
	invalidResponse := newErrorResponse(http.StatusBadGateway, "FunctionInvokeInvalidResponse", "Invalid function response")

	// The invocation continues if the client disconnects.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.Context()), timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://localhost/call", bytes.NewReader(c.body))
	if err != nil {
		return invalidResponse, true
	}
	request.Header = c.Header.Clone()
	request.Header.Del("Authorization")
	request.Header.Set("Fn-Call-Id", rand.Text())
	request.Header.Set("Fn-Deadline", time.Now().Add(timeout).UTC().Format(time.RFC3339Nano))

	var body []byte
	response, err := i.transport.RoundTrip(request)
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(io.LimitReader(response.Body, maxPayload+1))
	}
	switch {
	case ctx.Err() != nil:
		return timeoutResponse, false
	case err != nil:
		return invalidResponse, false
	case len(body) > maxPayload:
		return newErrorResponse(http.StatusBadGateway, "FunctionInvokeResponseBodyTooLarge", "Function response body too large"), false
	}
	switch response.StatusCode {
	case http.StatusOK:
		return apiResponse{http.StatusOK, response.Header, body}.withHeader("Fn-Call-Id", request.Header.Get("Fn-Call-Id")), true
	case http.StatusBadGateway:
		return newErrorResponse(http.StatusBadGateway, "FunctionInvokeExecutionFailed", "Function failed"), true
	case http.StatusGatewayTimeout:
		return timeoutResponse, true
	default:
		return invalidResponse, false
	}
}
