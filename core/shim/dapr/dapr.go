// Package dapr is the shim's client of a Dapr sidecar. It uses the HTTP API, which adds no dependency to the
// shim's memory footprint.
package dapr

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// TokenHeader is the header for the API token in requests to and from a sidecar.
const TokenHeader = "Dapr-Api-Token"

const (
	pollInterval = 20 * time.Millisecond
	maxIdleConns = 64
)

// Operation holds the arguments of one context.dapr method call.
type Operation struct {
	// Name is invoke, publish, getState, saveState, deleteState or getSecret.
	Name string `json:"name"`
	// Target is an app id or a component. Key is a path, a topic, a state key or a secret's name.
	Target string `json:"target"`
	Key    string `json:"key"`
	// Method is the HTTP method of an invoke operation.
	Method   string            `json:"method"`
	Metadata map[string]string `json:"metadata"`

	// ContentType, Data and Bytes encode the payload like the data members of a structured CloudEvent.
	ContentType string          `json:"datacontenttype"`
	Data        json.RawMessage `json:"data"`
	Bytes       []byte          `json:"data_base64"`
}

// Sidecar is the client of the pod's daprd.
type Sidecar struct {
	url, token string
	transport  http.RoundTripper
}

// NewSidecar returns a client of the sidecar on a loopback port. The token may be empty.
func NewSidecar(port, token string) *Sidecar {
	return &Sidecar{
		url: "http://" + net.JoinHostPort("127.0.0.1", port) + "/v1.0/", token: token,
		transport: &http.Transport{MaxIdleConnsPerHost: maxIdleConns},
	}
}

// WaitReady blocks until the sidecar's components are ready. It polls healthz/outbound, because healthz waits
// for the function port.
func (s *Sidecar) WaitReady(ctx context.Context) error {
	for {
		response, err := s.sendRequest(ctx, http.MethodGet, "healthz/outbound", http.Header{}, nil)
		if err == nil {
			_ = response.Body.Close()
			if response.StatusCode == http.StatusNoContent {
				return nil
			}
			err = fmt.Errorf("healthz/outbound returned %s", response.Status)
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("the Dapr sidecar is not ready: %w", errors.Join(ctx.Err(), err))
		case <-time.After(pollInterval):
		}
	}
}

// Do sends op to the sidecar. The caller must close the response body.
func (s *Sidecar) Do(ctx context.Context, op Operation, traceparent string) (*http.Response, error) {
	if op.Target == "" || op.Key == "" && op.Name != "invoke" {
		return nil, fmt.Errorf("target and key must not be empty (target=%q, key=%q)", op.Target, op.Key)
	}
	header := http.Header{}
	if traceparent != "" {
		header.Set("Traceparent", traceparent)
	}
	target := url.PathEscape(op.Target)
	itemPath := target + "/" + url.PathEscape(op.Key) + op.encodeMetadataQuery()

	switch op.Name {
	case "invoke":
		body, method := op.encodeBody(header), http.MethodGet
		if op.ContentType != "" {
			method = http.MethodPost
		}
		path, err := parseInvokePath(op.Key)
		if err != nil {
			return nil, err
		}
		return s.sendRequest(ctx, cmp.Or(strings.ToUpper(op.Method), method), "invoke/"+target+"/method/"+path, header, body)
	case "publish":
		return s.sendRequest(ctx, http.MethodPost, "publish/"+itemPath, header, op.encodeBody(header))
	case "saveState":
		if op.Data == nil {
			return nil, errors.New("the value must be JSON-serializable")
		}
		body, _ := json.Marshal([]map[string]any{{"key": op.Key, "value": op.Data, "metadata": op.Metadata}}) // Marshal cannot fail: op.Data is valid JSON.
		header.Set("Content-Type", "application/json")
		return s.sendRequest(ctx, http.MethodPost, "state/"+target, header, body)
	case "getState":
		return s.sendRequest(ctx, http.MethodGet, "state/"+itemPath, header, nil)
	case "deleteState":
		return s.sendRequest(ctx, http.MethodDelete, "state/"+itemPath, header, nil)
	case "getSecret":
		return s.sendRequest(ctx, http.MethodGet, "secrets/"+itemPath, header, nil)
	default:
		return nil, fmt.Errorf("unknown operation %q", op.Name)
	}
}

// parseInvokePath rejects dot segments, with which a path built from request input could reach the sidecar's
// other APIs.
func parseInvokePath(path string) (string, error) {
	parsedURL, err := url.ParseRequestURI("/" + strings.TrimPrefix(path, "/"))
	if err != nil || strings.Contains(parsedURL.Path+"/", "/../") {
		return "", fmt.Errorf("%q is not a plain path", path)
	}
	return parsedURL.RequestURI()[1:], nil
}

func (s *Sidecar) sendRequest(ctx context.Context, method, path string, header http.Header, body []byte) (*http.Response, error) {
	var content io.Reader
	if body != nil {
		content = bytes.NewReader(body)
	}
	request, err := http.NewRequestWithContext(ctx, method, s.url+path, content)
	if err != nil {
		return nil, err
	}
	if request.Header = header; s.token != "" {
		header.Set(TokenHeader, s.token)
	}
	return s.transport.RoundTrip(request)
}

// encodeBody returns the payload of op, and sets Content-Type in header.
func (op Operation) encodeBody(header http.Header) []byte {
	if op.ContentType == "" {
		return nil
	}
	header.Set("Content-Type", op.ContentType)
	var text string
	switch {
	case op.Data == nil:
		return op.Bytes
	case op.ContentType == "text/plain" && json.Unmarshal(op.Data, &text) == nil:
		return []byte(text)
	default:
		return op.Data
	}
}

func (op Operation) encodeMetadataQuery() string {
	if len(op.Metadata) == 0 {
		return ""
	}
	query := url.Values{}
	for name, value := range op.Metadata {
		query.Set("metadata."+name, value)
	}
	return "?" + query.Encode()
}
