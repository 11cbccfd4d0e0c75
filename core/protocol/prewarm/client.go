// Package prewarm is the protocol by which the controller loads a Function revision into a warm pod: a shim
// whose worker has started without code.
//
// The controller stages image layers ahead of time, and on scale from zero selects the layers to install. A warm pod
// accepts one load, successful or not. Both sides authenticate with mutual TLS and pinned keys. A warm pod holds only
// the controller's public key, so it cannot load another warm pod.
package prewarm

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/polyfn/polyfn/core/protocol/shimenv"
)

const maxCauseBytes = 8 << 10

var (
	// ErrUsed means that the warm pod has been loaded before.
	ErrUsed = errors.New("the warm pod is already loaded")
	// ErrNotStaged means that the warm pod lacks a layer. It can still be loaded.
	ErrNotStaged = errors.New("the warm pod lacks a layer")
	// ErrLoadFailed wraps the error that prevented the warm pod from running the revision. The shim exits.
	ErrLoadFailed = errors.New("the warm pod could not load the function")
)

// Request holds the environment and layers that a warm pod needs to run a revision.
type Request struct {
	// Env is the function container's environment, with references resolved. It overrides the warm pod's environment.
	Env map[string]string
	// Layers are the digests of staged layers, lowest first.
	Layers []string
}

// wireRequest is the JSON encoding of Request. Env values are bytes, because Secret values need not be valid UTF-8.
type wireRequest struct {
	Env    map[string][]byte `json:"env"`
	Layers []string          `json:"layers"`
}

// Client connects to the warm pods that share one key. It keeps connections open, so that Load needs no
// handshake. It is safe for concurrent use. Addresses are host:port.
type Client struct {
	http       *http.Client
	key        ed25519.PrivateKey
	warmPodKey ed25519.PrivateKey
}

// NewClient derives the controller's key from controllerSecret and the warm pods' key from warmPodSecret.
func NewClient(controllerSecret, warmPodSecret []byte) (*Client, error) {
	key, warmPodKey := deriveKey(controllerSecret), deriveKey(warmPodSecret)
	config, err := newTLSConfig(key, getPublicKey(warmPodKey))
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{TLSClientConfig: config, IdleConnTimeout: shimenv.IdleTimeout / 2}
	return &Client{http: &http.Client{Transport: transport}, key: key, warmPodKey: warmPodKey}, nil
}

func deriveKey(secret []byte) ed25519.PrivateKey {
	seed := sha256.Sum256(secret)
	return ed25519.NewKeyFromSeed(seed[:])
}

// PublicKey is the value of shimenv.EnvWarmPodController.
func (c *Client) PublicKey() string {
	return hex.EncodeToString(getPublicKey(c.key))
}

// PodKey is the value of shimenv.EnvWarmPodKey. It must be stored in a Secret.
func (c *Client) PodKey() string {
	return hex.EncodeToString(c.warmPodKey.Seed())
}

// Connect opens or refreshes the connection to a warm pod that is still unused.
func (c *Client) Connect(ctx context.Context, address string) error {
	return c.sendRequest(ctx, http.MethodGet, address, "/load", nil)
}

// Stage uploads layer, a gzipped tar archive with digest sha256:HEX, to the warm pod at address, which unpacks it.
// Entries outside shimenv.DefaultAppDir are skipped. Stage is idempotent.
func (c *Client) Stage(ctx context.Context, address, digest string, layer io.Reader) error {
	return c.sendRequest(ctx, http.MethodPut, address, "/layers/"+url.PathEscape(digest), layer)
}

// Load loads a revision into the warm pod at address. When it returns nil, the handler is loaded and the
// function port accepts connections.
func (c *Client) Load(ctx context.Context, address string, request Request) error {
	payload := wireRequest{Env: make(map[string][]byte, len(request.Env)), Layers: request.Layers}
	for name, value := range request.Env {
		payload.Env[name] = []byte(value)
	}
	body, err := json.Marshal(payload)
	if err != nil {
		return err
	}
	return c.sendRequest(ctx, http.MethodPost, address, "/load", bytes.NewReader(body))
}

func (c *Client) sendRequest(ctx context.Context, method, address, path string, body io.Reader) error {
	request, err := http.NewRequestWithContext(ctx, method, "https://"+address+path, body)
	if err != nil {
		return err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return fmt.Errorf("send request to the warm pod: %w", err)
	}
	defer response.Body.Close()

	text, _ := io.ReadAll(io.LimitReader(response.Body, maxCauseBytes))
	cause := strings.TrimSpace(string(text))
	switch response.StatusCode {
	case http.StatusNoContent:
		return nil
	case http.StatusConflict:
		return ErrUsed
	case http.StatusFailedDependency:
		return fmt.Errorf("%w: %s", ErrNotStaged, cause)
	case http.StatusUnprocessableEntity:
		return fmt.Errorf("%w: %s", ErrLoadFailed, cause)
	default:
		return fmt.Errorf("the warm pod returned %s: %s", response.Status, cause)
	}
}
