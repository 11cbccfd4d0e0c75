package prewarm

import (
	"crypto/ed25519"
	"crypto/tls"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"

	"github.com/polyfn/polyfn/core/protocol/shimenv"
)

const maxRequestBytes = 8 << 20

// NewServerTLSConfig returns a warm pod's TLS configuration, from the values of shimenv.EnvWarmPodKey and
// shimenv.EnvWarmPodController.
func NewServerTLSConfig(warmPodKey, controllerKey string) (*tls.Config, error) {
	seed, err := hex.DecodeString(warmPodKey)
	if err != nil || len(seed) != ed25519.SeedSize {
		return nil, fmt.Errorf("%s is not an Ed25519 seed in hex", shimenv.EnvWarmPodKey)
	}
	controller, err := hex.DecodeString(controllerKey)
	if err != nil || len(controller) != ed25519.PublicKeySize {
		return nil, fmt.Errorf("%s is not an Ed25519 public key in hex", shimenv.EnvWarmPodController)
	}
	return newTLSConfig(ed25519.NewKeyFromSeed(seed), controller)
}

// StartFunc runs a revision. It first calls install, which puts the revision's files in the app directory.
type StartFunc func(env map[string]string, install func() error) error

type server struct {
	layers *layerStore
	start  StartFunc

	mu   sync.Mutex
	used bool
}

// NewHandler serves the requests of a Client. It must be served with NewServerTLSConfig. It calls start at most
// once. appDir must be empty.
func NewHandler(appDir string, start StartFunc) (http.Handler, error) {
	layers, err := newLayerStore(appDir)
	if err != nil {
		return nil, err
	}
	s := &server{layers: layers, start: start}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /load", s.handleConnect)
	mux.HandleFunc("POST /load", s.handleLoad)
	mux.HandleFunc("PUT /layers/{digest}", s.handleStage)
	return mux, nil
}

func (s *server) isUsed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.used
}

func (s *server) handleConnect(w http.ResponseWriter, _ *http.Request) {
	if s.isUsed() {
		w.WriteHeader(http.StatusConflict)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func (s *server) handleStage(w http.ResponseWriter, r *http.Request) {
	if !s.isUsed() {
		if err := s.layers.stageLayer(r.PathValue("digest"), r.Body); err != nil && !s.isUsed() {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
	}
	s.handleConnect(w, r)
}

func (s *server) handleLoad(w http.ResponseWriter, r *http.Request) {
	var request wireRequest
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes)).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	s.mu.Lock()
	wasUsed, missingDigest := s.used, s.layers.findMissingLayer(request.Layers)
	s.used = wasUsed || missingDigest == ""
	s.mu.Unlock()

	switch {
	case wasUsed:
		w.WriteHeader(http.StatusConflict)
	case missingDigest != "":
		http.Error(w, missingDigest, http.StatusFailedDependency)
	default:
		if err := s.startRevision(request); err != nil {
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
			return
		}
		w.WriteHeader(http.StatusNoContent)
	}
}

func (s *server) startRevision(request wireRequest) error {
	env := make(map[string]string, len(request.Env))
	for name, value := range request.Env {
		env[name] = string(value)
	}
	return s.start(env, func() error { return s.layers.installLayers(request.Layers) })
}
