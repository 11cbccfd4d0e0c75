package shim

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/polyfn/polyfn/core/platform/telemetry"
	"github.com/polyfn/polyfn/core/platform/trust"
	"github.com/polyfn/polyfn/core/protocol/shimenv"
	"github.com/polyfn/polyfn/core/shim/dapr"
	"github.com/polyfn/polyfn/core/shim/event"
)

const (
	publishTimeout    = 30 * time.Second
	maxErrorBodyBytes = 512
)

// services implements worker.Services.
type services struct {
	log          *slog.Logger
	exporter     *telemetry.Exporter
	restarts     prometheus.Counter
	publisherURL string
	sidecar      *sidecar
	timeout      time.Duration
	maxBodyBytes int64
	requests     sync.WaitGroup

	publisherTransport http.RoundTripper
}

func newPublisherTransport(caBundle string) http.RoundTripper {
	return trust.NewTransport(http.DefaultTransport.(*http.Transport).Clone(), caBundle) //nolint:forcetypeassert // DefaultTransport is documented to be an *http.Transport.
}

// serviceRequest holds either an event to publish or a Dapr operation.
type serviceRequest struct {
	Event       map[string]json.RawMessage `json:"event"`
	Dapr        *dapr.Operation            `json:"dapr"`
	Traceparent string                     `json:"traceparent"`
}

type serviceResult struct {
	// Status is the peer's response status, or 0 if there was no response.
	Status int          `json:"status"`
	Error  string       `json:"error,omitempty"`
	Format event.Format `json:"format"`
	Data   []byte       `json:"data,omitempty"`
}

func (s *services) RecordWorkerRestart() {
	s.restarts.Inc()
}

func (s *services) RecordSpan(span []byte) {
	if err := replaySpan(s.exporter, span); err != nil {
		s.log.Warn("A handler's span was dropped", "cause", err)
	}
}

func (s *services) HandleRequest(requestJSON []byte, onResult func(resultJSON []byte)) {
	s.requests.Go(func() {
		result, err := s.dispatchServiceRequest(requestJSON)
		if err != nil {
			result.Error = err.Error()
		}
		resultJSON, _ := json.Marshal(result) // Marshal cannot fail on numbers, strings and bytes.
		onResult(resultJSON)
	})
}

func (s *services) dispatchServiceRequest(requestJSON []byte) (result serviceResult, err error) {
	var request serviceRequest
	if err := json.Unmarshal(requestJSON, &request); err != nil {
		return result, fmt.Errorf("an argument has the wrong type: %w", err)
	}
	if request.Dapr != nil {
		if result, err = s.callDapr(*request.Dapr, request.Traceparent); err != nil {
			err = fmt.Errorf("dapr.%s failed: %w", request.Dapr.Name, err)
		}
	} else if result.Status, err = s.publishEvent(request); err != nil {
		err = fmt.Errorf("the event was not published: %w", err)
	}
	return result, err
}

// publishEvent posts request.Event to publisherURL as a structured CloudEvent. It returns the response status,
// or 0 if there was no response.
func (s *services) publishEvent(request serviceRequest) (int, error) {
	if s.publisherURL == "" {
		return 0, fmt.Errorf("no eventing endpoint is set (%s is empty)", shimenv.EnvPublisherProxy)
	}
	body, err := encodeEventWithDefaults(request.Event)
	if err != nil {
		return 0, err
	}

	ctx, cancel := context.WithTimeout(context.Background(), publishTimeout)
	defer cancel()
	httpRequest, err := http.NewRequestWithContext(ctx, http.MethodPost, s.publisherURL, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	httpRequest.Header.Set("Content-Type", "application/cloudevents+json")
	if request.Traceparent != "" {
		httpRequest.Header.Set("Traceparent", request.Traceparent)
	}
	// An http.Client would follow a redirect with a GET, which drops the event but reports success.
	response, err := s.publisherTransport.RoundTrip(httpRequest)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	return response.StatusCode, checkResponse(response)
}

// checkResponse returns nil for a status below 300, and otherwise an error with the status and the start of the
// body.
func checkResponse(response *http.Response) error {
	if response.StatusCode < http.StatusMultipleChoices {
		return nil
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBodyBytes))
	return fmt.Errorf("the response was %s: %s", response.Status, bytes.TrimSpace(body))
}

// encodeEventWithDefaults encodes members as a CloudEvent, with defaults for specversion, id and time.
func encodeEventWithDefaults(members map[string]json.RawMessage) ([]byte, error) {
	eventMembers := map[string]any{"specversion": "1.0", "id": rand.Text(), "time": time.Now().UTC()}
	for name, value := range members {
		if text := string(value); name == "data" || text != "null" && text != `""` {
			eventMembers[name] = value
		}
	}
	for _, requiredAttribute := range []string{"type", "source"} {
		if eventMembers[requiredAttribute] == nil {
			return nil, fmt.Errorf("it has no %s", requiredAttribute)
		}
	}
	return json.Marshal(eventMembers)
}
