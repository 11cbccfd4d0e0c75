// Package shim is the entrypoint (PID 1) of a function's container. It implements HTTP, limits, timeouts,
// CloudEvents, telemetry and draining. A language worker only loads and invokes the handler. Package shimenv
// defines its configuration.
package shim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/polyfn/polyfn/core/protocol/shimenv"
	"github.com/polyfn/polyfn/core/shim/worker"
)

const (
	// maxTerminationLogBytes is the kubelet's size limit. The kubelet discards the beginning of a longer log.
	maxTerminationLogBytes = 4096
	readyNotifyTimeout     = 2 * time.Second
	// The shim's soft memory limit is MemoryBytes/shimMemoryDivisor, and at least minShimMemoryBytes.
	shimMemoryDivisor, minShimMemoryBytes = 4, 32 * mebibyte
	// gcPercent is high because the live heap is small and request bodies are short-lived.
	gcPercent = 300
)

// Main runs the shim as configured by its environment, and returns the exit status.
// It reaps all child processes, so no other code in the process may start or wait for one.
func Main() int {
	env := map[string]string{}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	err := runShim(env, log)
	if err == nil {
		return 0
	}
	log.Error("The function cannot run", "cause", err)
	cause := err.Error()
	cause = strings.ToValidUTF8(cause[:min(len(cause), maxTerminationLogBytes)], "")
	if path := env[shimenv.EnvTerminationLog]; path != "" {
		_ = os.WriteFile(path, []byte(cause), 0o600)
	} else if file, err := os.OpenFile(shimenv.DefaultTerminationLog, os.O_WRONLY|os.O_TRUNC, 0); err == nil {
		_, _ = file.WriteString(cause) // The kubelet mounts this file, so the shim opens it without O_CREATE.
		_ = file.Close()
	}
	return 1
}

// shim holds the process-wide state.
type shim struct {
	log     *slog.Logger
	pool    *worker.Pool
	metrics *metrics
	// stopCtx is canceled by the first SIGTERM or SIGINT. interruptCtx is canceled only by SIGINT.
	stopCtx, interruptCtx context.Context //nolint:containedctx // These contexts are process-scoped, not request-scoped.
}

func runShim(env map[string]string, log *slog.Logger) error {
	cfg, err := parseConfig(env)
	if err != nil {
		return err
	}
	if env[shimenv.EnvWarmPodKey] != "" || env[shimenv.EnvReadyNotifyToken] != "" {
		if err := restrictProcAccess(); err != nil {
			return fmt.Errorf("hide the shim's credentials: %w", err)
		}
	}
	pool, err := worker.NewPool(cfg.language, cmp.Or(env[shimenv.EnvInterpreter], cfg.language.Interpreter), log)
	if err != nil {
		return err
	}
	defer pool.Close()

	interruptCtx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT)
	defer stop()
	stopCtx, stop := signal.NotifyContext(interruptCtx, syscall.SIGTERM)
	defer stop()
	tuneRuntime(cfg)

	s := &shim{log: log, pool: pool, metrics: newMetrics(), stopCtx: stopCtx, interruptCtx: interruptCtx}
	if env[shimenv.EnvFnListener] != "" {
		return s.serveFn(cfg)
	}
	err = s.serveHTTP(cfg)
	if stopCtx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// tuneRuntime sets the shim's GOMAXPROCS, GC percent and soft memory limit, to reserve CPU and memory for workers.
func tuneRuntime(cfg config) {
	// One thread per worker is sufficient, and more would compete with the workers for CPU.
	runtime.GOMAXPROCS(min(cfg.workerCount, runtime.NumCPU()))
	debug.SetGCPercent(gcPercent)
	if cfg.function.MemoryBytes > 0 {
		debug.SetMemoryLimit(max(cfg.function.MemoryBytes/shimMemoryDivisor, minShimMemoryBytes))
	}
}

func (s *shim) serveHTTP(cfg config) error {
	readySignal := make(chan struct{})
	adminListener, err := s.listenTCP(cfg.adminAddress)
	if err != nil {
		return err
	}
	defer s.startHTTPServer(adminListener, newAdminHandler(s.stopCtx, readySignal, s.metrics)).Close()

	var server *functionServer
	if cfg.env[shimenv.EnvWarmPodController] != "" {
		server, err = s.startWarmPod(cfg, readySignal)
	} else if server, err = s.startFunctionServer(cfg); err == nil {
		close(readySignal)
		go notifyReady(s.stopCtx, cfg.env[shimenv.EnvReadyNotifyURL], cfg.env[shimenv.EnvReadyNotifyToken])
	}
	if err != nil {
		return err
	}
	defer server.close()

	select {
	case err := <-s.pool.Failed():
		return err
	case <-s.stopCtx.Done():
		server.drain(s.interruptCtx)
		return nil
	}
}

func (s *shim) listenTCP(address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(s.stopCtx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("listen on a TCP port: %w", err)
	}
	return listener, nil
}

func (s *shim) startHTTPServer(listener net.Listener, handler http.Handler) *http.Server {
	server := &http.Server{
		Handler: handler,
		// ReadHeaderTimeout also applies to an unused connection in a proxy's pool, so it equals IdleTimeout.
		ReadHeaderTimeout: shimenv.IdleTimeout,
		IdleTimeout:       shimenv.IdleTimeout,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	go func() { _ = server.Serve(listener) }()
	return server
}

// notifyReady sends the readiness notification, which reaches the controller before the kubelet's status update.
// Errors are ignored, because the status update also reports readiness.
func notifyReady(ctx context.Context, url, token string) {
	if url == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, readyNotifyTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, nil)
	if err != nil {
		return
	}
	request.Header.Set("Authorization", "Bearer "+token)
	if response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request); err == nil {
		_ = response.Body.Close()
	}
}
