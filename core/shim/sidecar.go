package shim

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/polyfn/polyfn/core/protocol/shimenv"
	"github.com/polyfn/polyfn/core/shim/dapr"
	"github.com/polyfn/polyfn/core/shim/event"
)

const sidecarStartTimeout = 2 * time.Minute

// sidecar holds the Dapr client and the token that authenticates event deliveries. It is nil if Dapr is disabled.
type sidecar struct {
	*dapr.Sidecar
	appToken string
}

func newSidecar(env map[string]string) (*sidecar, error) {
	port := env[shimenv.EnvDaprPort]
	if port != "" {
		return &sidecar{dapr.NewSidecar(port, env[shimenv.EnvDaprAPIToken]), env[shimenv.EnvDaprAppToken]}, nil
	}
	if env[shimenv.EnvDapr] != "" {
		// While Dapr's injector is unavailable, pods are admitted without a sidecar. Such a pod would become ready but
		// receive no events.
		return nil, errors.New("spec.dapr is enabled, but the pod got no sidecar: check that Dapr's injector runs, then delete the pod")
	}
	return nil, nil //nolint:nilnil // A nil sidecar means that Dapr is disabled.
}

func (s *sidecar) waitUntilReady(ctx context.Context) error {
	if s == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, sidecarStartTimeout)
	defer cancel()
	return s.WaitReady(ctx)
}

// serveControlRequest serves the sidecar's requests that are not for the handler, and reports whether it served r.
func (s *sidecar) serveControlRequest(w http.ResponseWriter, r *http.Request) bool {
	if s == nil {
		return false
	}
	switch r.URL.Path {
	case "/dapr/config", "/dapr/subscribe":
		w.WriteHeader(http.StatusNotFound) // A subscription list would override the Subscription resources.
	case shimenv.DaprHealthPath:
		w.WriteHeader(http.StatusOK)
	case shimenv.DaprEventsPath:
		if s.appToken == "" || subtle.ConstantTimeCompare([]byte(r.Header.Get(dapr.TokenHeader)), []byte(s.appToken)) == 1 {
			return false
		}
		w.WriteHeader(http.StatusUnauthorized)
	default:
		return false
	}
	return true
}

func (s *sidecar) isEventDelivery(r *http.Request) bool {
	return s != nil && r.URL.Path == shimenv.DaprEventsPath
}

// callDapr sends op, a context.dapr method call, to the sidecar and decodes the response.
func (s *services) callDapr(op dapr.Operation, traceparent string) (serviceResult, error) {
	if s.sidecar == nil {
		return serviceResult{}, errors.New("there is no Dapr sidecar: set spec.dapr.enabled")
	}
	ctx, cancel := context.WithTimeout(context.Background(), s.timeout)
	defer cancel()
	response, err := s.sidecar.Do(ctx, op, traceparent)
	if err != nil {
		return serviceResult{}, err
	}
	defer response.Body.Close()
	result := serviceResult{Status: response.StatusCode}
	if err := checkResponse(response); err != nil {
		return result, err
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, s.maxBodyBytes+1))
	if err == nil && int64(len(body)) > s.maxBodyBytes {
		err = fmt.Errorf("the response is larger than the limit of %d bytes", s.maxBodyBytes)
	}
	if err != nil || len(body) == 0 {
		return result, err
	}

	content, err := event.Decode(http.Header{"Content-Type": response.Header["Content-Type"]}, body, s.maxBodyBytes)
	if result.Format, result.Data = content.Format, content.Data; err != nil {
		result.Format = event.Bytes // Dapr labels all state as JSON, regardless of its content.
	}
	if result.Data == nil {
		result.Data = body
	}
	return result, nil
}
