package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

var errClosed = errors.New("the function is shutting down")

// App is the code and configuration that a pool's workers run.
type App struct {
	// Dir is an absolute path with the layout of shimenv.EnvAppDir.
	Dir      string
	Env      map[string]string
	Function Function
	// Workers is the desired number of worker processes.
	Workers  int
	Services Services
}

// Function is the Function metadata sent to a worker.
type Function struct {
	Name           string  `json:"name"`
	Namespace      string  `json:"namespace"`
	Runtime        string  `json:"runtime"`
	TimeoutSeconds float64 `json:"timeout"`
	MaxBodyBytes   int64   `json:"maxBodyBytes"`
	// MemoryBytes is the container's memory limit, or 0 if it has none.
	MemoryBytes int64 `json:"memoryBytes"`
	Tracing     bool  `json:"tracing"`
	Dapr        bool  `json:"dapr"`
}

// Services are the operations that the shim provides to workers. No method may block.
type Services interface {
	// RecordSpan exports a span.
	RecordSpan(span []byte)
	// HandleRequest publishes an event or calls Dapr, and calls onResult asynchronously with the result.
	HandleRequest(request []byte, onResult func(result []byte))
	// RecordWorkerRestart counts a worker that crashed or was replaced.
	RecordWorkerRestart()
}

// Pool supervises workers and dispatches invocations to available ones.
type Pool struct {
	language    Language
	interpreter string
	log         *slog.Logger
	failed      chan error

	mu      sync.Mutex
	app     App
	workers []*worker
	// changed is closed and replaced on every state change that may unblock waitForChange.
	changed chan struct{}
	paused  bool // paused is true during the backoff after a worker failure, in which no worker is started.
	err     error
}

// NewPool returns a pool without workers. Load starts them.
func NewPool(language Language, interpreter string, log *slog.Logger) (*Pool, error) {
	path, err := exec.LookPath(interpreter)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return nil, fmt.Errorf("find the interpreter: %w", err)
	}
	return &Pool{
		language: language, interpreter: path, log: log,
		failed: make(chan error, 1), changed: make(chan struct{}),
	}, nil
}

// Load blocks until a worker has loaded app's handler. On later calls, running workers are reused if app.Env
// permits it.
func (p *Pool) Load(ctx context.Context, app App) error {
	app.Env = maps.Clone(app.Env)
	maps.Copy(app.Env, p.language.buildEnv(app.Dir))

	p.mu.Lock()
	defer p.mu.Unlock()
	envChanges, canReuseWorkers := p.language.diffEnv(p.app.Env, app.Env)
	p.app = app
	for _, w := range p.workers {
		if canReuseWorkers {
			w.loadApp(envChanges)
		} else {
			w.drain()
		}
	}
	p.startMissingWorkers()
	for p.err == nil && !slices.ContainsFunc(p.workers, (*worker).isAvailable) {
		if err := p.waitForChange(ctx); err != nil {
			return err
		}
	}
	return p.err
}

// Failed returns a channel that receives an error when the pool has no worker left and cannot start one.
func (p *Pool) Failed() <-chan error {
	return p.failed
}

// Start sends request to a worker, and blocks only if none is available. The caller must read the response to
// its last part or call Invocation.Cancel.
func (p *Pool) Start(ctx context.Context, deadline time.Time, request *Request) (*Invocation, error) {
	prefix := request.encodePrefix()
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.err == nil {
		now := time.Now()
		if !now.Before(deadline) {
			return nil, ErrTimeout
		}
		if w := p.selectWorker(now); w != nil {
			invocation := w.beginInvocation(now, deadline)
			w.writer.Send(invocation.id, kindInvoke, prefix, request.Content.Extras, request.Body, request.Content.Data)
			return invocation, nil
		}
		deadlineCtx, cancel := context.WithDeadline(ctx, deadline)
		_ = p.waitForChange(deadlineCtx)
		cancel()
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	return nil, p.err
}

// Close stops each worker after its last invocation, and returns when all have exited.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.err = errClosed
	p.broadcast()
	for _, w := range p.workers {
		w.drain()
	}
	for len(p.workers) > 0 {
		_ = p.waitForChange(context.Background())
	}
}

// waitForChange releases p.mu until the next broadcast, or until ctx is done.
func (p *Pool) waitForChange(ctx context.Context) error {
	changed := p.changed
	p.mu.Unlock()
	defer p.mu.Lock()
	select {
	case <-changed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *Pool) broadcast() {
	close(p.changed)
	p.changed = make(chan struct{})
}
