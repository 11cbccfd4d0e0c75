package worker

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/polyfn/polyfn/core/protocol/frame"
)

const (
	loadTimeout = 2 * time.Minute
	// stopGracePeriod is the delay between SIGTERM and SIGKILL, in which a handler's SIGTERM hook can run.
	stopGracePeriod = 2 * time.Second
)

// worker is one process of a pool. All methods except run require that the caller hold Pool.mu.
type worker struct {
	pool      *Pool
	process   *process
	writer    *frame.Writer
	filesDir  string
	startTime time.Time

	invocations  map[uint32]*Invocation
	lastID       uint32
	lastActivity time.Time // lastActivity is when the worker last sent a frame, or received an invocation while idle.
	loadTimer    *time.Timer
	loadErr      error

	loaded   bool
	pinged   bool // A pinged worker is unavailable until it sends kindPong.
	draining bool // A draining worker accepts no new invocations, and stops after its last one.
	stuck    bool // A stuck worker has a thread that is still blocked after the timeout.
}

type loadRequest struct {
	Dir      string            `json:"dir"`
	Env      map[string]string `json:"env,omitempty"`
	Function Function          `json:"function"`
}

func startWorker(pool *Pool) (*worker, error) {
	filesDir, err := pool.language.Extract()
	if err != nil {
		return nil, err
	}
	env := make([]string, 0, len(pool.app.Env))
	for name, value := range pool.app.Env {
		env = append(env, name+"="+value)
	}
	command := slices.Concat([]string{pool.interpreter}, pool.language.flags, []string{filepath.Join(filesDir, "worker")})
	child, err := startProcess(command, pool.app.Dir, env)
	if err != nil {
		_ = os.RemoveAll(filesDir)
		return nil, err
	}
	w := &worker{pool: pool, process: child, writer: frame.NewWriter(), filesDir: filesDir, startTime: time.Now(), invocations: map[uint32]*Invocation{}}
	w.loadApp(nil)
	go w.run()
	return w, nil
}

// loadApp instructs the worker to set env and load the pool's app.
func (w *worker) loadApp(env map[string]string) {
	request, _ := json.Marshal(loadRequest{Dir: w.pool.app.Dir, Env: env, Function: w.pool.app.Function})
	w.loaded = false
	w.writer.Send(0, kindLoad, request)
	w.loadTimer = time.AfterFunc(loadTimeout, func() {
		w.pool.mu.Lock()
		defer w.pool.mu.Unlock()
		if !w.loaded {
			w.failLoad(fmt.Errorf("the handler did not load within %s", loadTimeout))
		}
	})
}

func (w *worker) failLoad(err error) {
	w.loadErr = err
	w.process.sendSignal(syscall.SIGKILL)
}

func (w *worker) beginInvocation(now, deadline time.Time) *Invocation {
	if len(w.invocations) == 0 {
		w.lastActivity = now
	}
	w.lastID++
	invocation := &Invocation{id: w.lastID, worker: w, partReady: make(chan struct{}, 1)}
	invocation.parts = invocation.inlineParts[:0]
	invocation.timer = time.AfterFunc(deadline.Sub(now), invocation.onTimer)
	w.invocations[invocation.id] = invocation
	return invocation
}

// run exchanges frames with the worker until its process exits, then removes it from the pool.
func (w *worker) run() {
	conn := w.process.conn
	go func() {
		w.writer.Run(conn, w.process.exited)
		<-w.process.exited
		// A daemon that the handler forked may keep the socket open.
		_ = conn.SetReadDeadline(time.Now().Add(stopGracePeriod))
	}()

	frames := bufio.NewReaderSize(conn, frame.BufferBytes)
	for {
		f, err := frame.Read(frames, maxFrameBytes)
		if err != nil {
			break
		}
		w.pool.mu.Lock()
		w.handleFrame(f)
		w.pool.mu.Unlock()
	}

	_ = conn.Close()
	w.pool.mu.Lock()
	w.pinged = true // The socket is closed, so the worker stays unavailable.
	w.pool.mu.Unlock()
	w.killAfterGracePeriod()
	<-w.process.exited
	_ = os.RemoveAll(w.filesDir)
	w.pool.removeWorker(w)
}

func (w *worker) handleFrame(f frame.Frame) {
	w.lastActivity = time.Now()
	switch f.Kind {
	case kindLoaded:
		w.onLoaded(f.Payload)
	case kindPong:
		w.pinged = false
		w.pool.broadcast()
	case kindSpan:
		w.pool.app.Services.RecordSpan(f.Payload)
	case kindRequest:
		w.pool.app.Services.HandleRequest(f.Payload, func(result []byte) { w.writer.Send(f.ID, kindResult, result) })
	default:
		if invocation := w.invocations[f.ID]; invocation != nil {
			w.onResponse(invocation, f)
		}
	}
}

func (w *worker) onLoaded(errorMessage []byte) {
	w.loadTimer.Stop()
	if len(errorMessage) > 0 {
		w.failLoad(errors.New(string(errorMessage)))
		return
	}
	w.loaded = true
	w.pool.broadcast()
	go func() { _ = os.RemoveAll(w.filesDir) }()
}

func (w *worker) onResponse(invocation *Invocation, f frame.Frame) {
	part, err := Part{Body: f.Payload}, error(nil)
	switch f.Kind {
	case kindResponse, kindStart:
		part, err = decodeFirstPart(f.Payload)
	case kindChunk, kindEnd:
	default:
		err = ErrHandler
	}
	part.Last = f.Kind != kindStart && f.Kind != kindChunk
	if err != nil {
		invocation.fail(err)
	} else {
		invocation.enqueuePart(part)
	}
	if !part.Last {
		return
	}
	invocation.timer.Stop()
	delete(w.invocations, invocation.id)
	if w.draining && w.isIdle() {
		w.stop()
	}
}

// isIdle reports whether the worker has no unexpired invocations.
func (w *worker) isIdle() bool {
	for _, invocation := range w.invocations {
		if !invocation.expired {
			return false
		}
	}
	return true
}

func (w *worker) drain() {
	w.draining = true
	if w.isIdle() {
		w.stop()
	}
}

func (w *worker) stop() {
	if w.stuck {
		w.process.sendSignal(syscall.SIGKILL)
		return
	}
	w.process.sendSignal(syscall.SIGTERM)
	w.killAfterGracePeriod()
}

func (w *worker) killAfterGracePeriod() {
	time.AfterFunc(stopGracePeriod, func() { w.process.sendSignal(syscall.SIGKILL) })
}

// loadError returns the reason why an exited worker did not load the handler.
func (w *worker) loadError() error {
	return cmp.Or(w.loadErr, fmt.Errorf("%w while it loaded the handler", w.process.exitError()))
}
