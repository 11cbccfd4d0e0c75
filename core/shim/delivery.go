package shim

import (
	"encoding/json"
	"maps"
	"net/http"
	"strconv"
	"time"

	"github.com/polyfn/polyfn/core/shim/event"
)

// A broker and a Dapr sidecar interpret the response body and treat most bodies as a failure. The handler's
// response is therefore rewritten: an event is redelivered only if the handler failed or requested a retry.

// deliverEvent invokes the handler, converts its response with acknowledge and writes the result to w.
func (f *function) deliverEvent(
	w http.ResponseWriter, r *http.Request, timeout time.Duration, buildAcknowledgement func(*bufferedResponse) *bufferedResponse,
) invocationResult {
	response := newBufferedResponse(0)
	response.truncate = true
	result := f.invokeHandler(w, response, r, timeout)
	if result.aborted {
		result.aborted, response = false, newErrorResponse(result.status, "the response was aborted")
	}
	response = buildAcknowledgement(response)

	maps.Copy(w.Header(), response.header)
	w.Header().Set("Content-Length", strconv.Itoa(response.body.Len()))
	w.WriteHeader(response.status)
	_, _ = response.body.WriteTo(w)
	return result
}

// isBrokerDelivery detects a Knative Eventing sender by its "Prefer: reply" header.
func isBrokerDelivery(header http.Header) bool {
	preferValues := header["Prefer"]
	return len(preferValues) > 0 && preferValues[0] == "reply" && event.IsCloudEvent(header)
}

// acknowledgeToBroker drops the body of a successful response, unless it is a complete CloudEvent, which the
// broker then publishes.
func acknowledgeToBroker(response *bufferedResponse) *bufferedResponse {
	switch {
	case response.status >= http.StatusMultipleChoices:
		return response
	case !response.overflowed && event.IsComplete(response.header, response.body.Bytes()):
		return response
	case response.overflowed && event.IsCloudEvent(response.header):
		return newErrorResponse(http.StatusBadGateway, errResponseTooLarge.Error())
	default:
		return newBufferedResponse(response.status)
	}
}

// acknowledgeToDapr maps response to SUCCESS, RETRY or DROP. As with a broker, a status that indicates an
// invalid event is not retried, and any other failure is retried.
func acknowledgeToDapr(response *bufferedResponse) *bufferedResponse {
	daprStatus := "DROP"
	switch status := response.status; {
	case status < http.StatusMultipleChoices:
		var handlerResult map[string]any
		_ = json.Unmarshal(response.body.Bytes(), &handlerResult) // A body that is not a JSON object maps to SUCCESS.
		if daprStatus, _ = handlerResult["status"].(string); daprStatus != "RETRY" && daprStatus != "DROP" {
			daprStatus = "SUCCESS"
		}
	case status >= statusClientClosedRequest, status == http.StatusRequestTimeout, status == http.StatusConflict, status == http.StatusTooManyRequests:
		return response
	}
	ack := newBufferedResponse(http.StatusOK)
	ack.header["Content-Type"] = defaultContentTypes[event.JSON]
	ack.body.WriteString(`{"status":"` + daprStatus + `"}`)
	return ack
}
