package shim

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/polyfn/polyfn/core/protocol/prewarm"
	"github.com/polyfn/polyfn/core/protocol/shimenv"
)

// warmUpRequestCount is enough to compile and page in each branch of a basic invocation.
const warmUpRequestCount = 4

// startWarmPod starts a worker, closes readySignal, and waits for the controller to send a revision.
func (s *shim) startWarmPod(cfg config, readySignal chan<- struct{}) (*functionServer, error) {
	tlsConfig, err := prewarm.NewServerTLSConfig(cfg.env[shimenv.EnvWarmPodKey], cfg.env[shimenv.EnvWarmPodController])
	if err != nil {
		return nil, err
	}
	loadedServers, loadErrors := make(chan *functionServer, 1), make(chan error, 1)
	handler, err := prewarm.NewHandler(cfg.appDir, func(env map[string]string, installLayers func() error) error {
		loadedServer, err := s.loadRevision(cfg, env, installLayers)
		if err != nil {
			loadErrors <- err
			return err
		}
		loadedServers <- loadedServer
		return nil
	})
	if err != nil {
		return nil, err
	}
	warmUpDir, err := cfg.language.Extract()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(warmUpDir)
	if err := s.runWarmUp(cfg, filepath.Join(warmUpDir, "warmup")); err != nil {
		return nil, fmt.Errorf("warm up: %w", err)
	}
	listener, err := s.listenTCP(cfg.warmPodAddress)
	if err != nil {
		return nil, err
	}
	// The server keeps running after a load, to reject further loads with prewarm.ErrUsed.
	server := s.startHTTPServer(tls.NewListener(listener, tlsConfig), handler)
	close(readySignal)

	select {
	case loadedServer := <-loadedServers:
		return loadedServer, nil
	case err = <-loadErrors:
	case <-s.stopCtx.Done():
		err = s.stopCtx.Err()
	}
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	_ = server.Shutdown(ctx) // Finish sending the load error to the controller before the process exits.
	return nil, err
}

// loadRevision calls installLayers and starts serving the revision. env overrides the warm pod's environment.
func (s *shim) loadRevision(warmPodConfig config, env map[string]string, installLayers func() error) (*functionServer, error) {
	mergedEnv := maps.Clone(warmPodConfig.env)
	maps.Copy(mergedEnv, env)
	cfg, err := parseConfig(mergedEnv)
	if err != nil {
		return nil, err
	}
	if cfg.function.Runtime != warmPodConfig.function.Runtime {
		return nil, fmt.Errorf("a warm pod for %s cannot run %s", warmPodConfig.function.Runtime, cfg.function.Runtime)
	}
	cfg.appDir = warmPodConfig.appDir
	tuneRuntime(cfg)
	for name, value := range env { // The exporters and the HTTP client read the process's environment.
		if err := os.Setenv(name, value); err != nil {
			return nil, fmt.Errorf("set the variable %q: %w", name, err)
		}
	}
	if err := installLayers(); err != nil {
		return nil, err
	}
	return s.startFunctionServer(cfg)
}

// runWarmUp loads and invokes a placeholder handler on a loopback port, so that those code paths are warm for the
// first request.
func (s *shim) runWarmUp(warmPodConfig config, appDir string) error {
	cfg := warmPodConfig
	cfg.appDir, cfg.workerCount = appDir, 1
	cfg.env = maps.Clone(warmPodConfig.env)
	delete(cfg.env, shimenv.EnvTracesEndpoint)
	delete(cfg.env, shimenv.EnvMetricsEndpoint)
	warmUpShim := *s
	warmUpShim.metrics = newMetrics()

	function, err := warmUpShim.loadFunction(cfg)
	if err != nil {
		return err
	}
	listener, err := s.listenTCP("127.0.0.1:0")
	if err != nil {
		return err
	}
	defer s.startHTTPServer(listener, &functionServer{function: function}).Close()

	for i := range warmUpRequestCount {
		body := strings.NewReader(strings.Repeat(`{"warm":true}`, i%2))
		request, err := http.NewRequestWithContext(s.stopCtx, http.MethodPost, "http://"+listener.Addr().String()+"/?warm=true", body)
		if err != nil {
			return err
		}
		if body.Len() > 0 {
			request.Header.Set("Content-Type", "application/json")
		}
		response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
		if err != nil {
			return err
		}
		_, _ = io.Copy(io.Discard, response.Body)
		_ = response.Body.Close()
	}
	runtime.GC() // Collecting now makes a GC cycle during loadRevision unlikely.
	return nil
}
