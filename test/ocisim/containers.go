package ocisim

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"time"
)

const (
	// ListenerName is the socket that a container must create in its SocketDir.
	ListenerName = "lsnr.sock"

	// maxInstances limits the containers of one function, to bound the load on the host. Further requests are queued.
	maxInstances = 4
	// startTimeout includes the image pull.
	startTimeout = 3 * time.Minute
	idleTimeout  = time.Minute
)

var errStartTimeout = errors.New("the container did not create its socket before the start timeout")

// Container specifies a container for a Runtime.
type Container struct {
	Image       string
	Env         map[string]string
	MemoryInMBs int64
	// SocketDir is a directory created by the simulator. The container needs write access to it.
	SocketDir string
}

// Runtime runs c until it exits or ctx is canceled. It sets FN_LISTENER, whose value depends on where it
// mounts SocketDir.
type Runtime func(ctx context.Context, c Container) error

// containerManager manages the containers of all functions. Each container serves one request at a time.
type containerManager struct {
	runtime   Runtime
	waitGroup sync.WaitGroup

	mu    sync.Mutex
	pools map[string]*pool
}

// pool holds the containers of one version of a function.
type pool struct {
	container     Container
	instanceCount int
	idleInstances []*instance
	// changed is closed and replaced when an instance becomes idle or exits.
	changed    chan struct{}
	isDraining bool
}

type instance struct {
	pool      *pool
	transport *http.Transport
	stop      context.CancelFunc
	idleTimer *time.Timer
}

func newContainerManager(runtime Runtime) *containerManager {
	return &containerManager{runtime: runtime, pools: map[string]*pool{}}
}

// acquire returns the first instance of function that becomes idle. It starts at most one at a time.
func (cs *containerManager) acquire(ctx context.Context, function string, desired Container) (*instance, error) {
	if cs.runtime == nil {
		return nil, errors.New("the simulator has no runtime")
	}
	var pendingStart chan error
	for {
		cs.mu.Lock()
		p := cs.ensurePool(function, desired)
		if idleInstance := p.popIdle(); idleInstance != nil {
			cs.mu.Unlock()
			return idleInstance, nil
		}
		if pendingStart == nil && p.instanceCount < maxInstances {
			p.instanceCount++
			startResult := make(chan error, 1)
			cs.waitGroup.Go(func() { cs.runInstance(p, startResult) })
			pendingStart = startResult
		}
		changed := p.changed
		cs.mu.Unlock()

		select {
		case <-changed:
		case err := <-pendingStart:
			if err != nil {
				return nil, err
			}
			pendingStart = nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		desired = cs.getLatestContainer(function, desired)
	}
}

// getLatestContainer returns function's current specification, or desired if function has no pool. It prevents a
// request that was queued during an update from restoring the previous version.
func (cs *containerManager) getLatestContainer(function string, desired Container) Container {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if p := cs.pools[function]; p != nil {
		return p.container
	}
	return desired
}

func (cs *containerManager) ensurePool(function string, desired Container) *pool {
	p := cs.pools[function]
	if p == nil || !reflect.DeepEqual(p.container, desired) {
		p.drain()
		p = &pool{container: desired, changed: make(chan struct{})}
		cs.pools[function] = p
	}
	return p
}

func (cs *containerManager) release(i *instance, isHealthy bool) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if !isHealthy || i.pool.isDraining {
		i.stop()
		return
	}
	i.idleTimer = time.AfterFunc(idleTimeout, i.stop)
	i.pool.idleInstances = append(i.pool.idleInstances, i)
	i.pool.notifyWaiters()
}

// runInstance runs one container of p until it exits. It sends exactly one value to startResult.
func (cs *containerManager) runInstance(p *pool, startResult chan<- error) {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	i := &instance{pool: p, stop: stop}
	defer func() {
		cs.mu.Lock()
		defer cs.mu.Unlock()
		p.instanceCount--
		p.idleInstances = slices.DeleteFunc(p.idleInstances, func(other *instance) bool { return other == i })
		p.notifyWaiters()
	}()

	container := p.container
	dir, err := os.MkdirTemp("", "iofs")
	if err == nil {
		defer os.RemoveAll(dir)
		err = os.Chmod(dir, 0o777) // The container runs as a different user.
	}
	if err != nil {
		startResult <- err
		return
	}
	container.SocketDir = dir

	var watcher sync.WaitGroup
	watcher.Go(func() {
		var err error
		i.transport, err = waitForSocket(ctx, dir)
		startResult <- err
		cs.release(i, err == nil)
	})
	if err := cs.runtime(ctx, container); ctx.Err() == nil {
		slog.Warn("Container exited unexpectedly", "image", container.Image, "error", err)
	}
	stop()
	watcher.Wait()
}

// waitForSocket waits for the symbolic link in dir that signals readiness, and returns a transport for its socket.
func waitForSocket(ctx context.Context, dir string) (*http.Transport, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, errStartTimeout)
	defer cancel()
	for {
		if target, err := os.Readlink(filepath.Join(dir, ListenerName)); err == nil {
			if target != filepath.Base(target) {
				return nil, fmt.Errorf("the socket's symbolic link must point to a base name, but points to %s", target)
			}
			return &http.Transport{DisableCompression: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, "unix", filepath.Join(dir, target))
			}}, nil
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// drainPool stops each container of function once it is idle.
func (cs *containerManager) drainPool(function string) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.pools[function].drain()
	delete(cs.pools, function)
}

func (cs *containerManager) close() {
	cs.mu.Lock()
	for _, p := range cs.pools {
		p.drain()
	}
	cs.mu.Unlock()
	cs.waitGroup.Wait()
}

// popIdle returns the most recently used idle instance, so that the others reach idleTimeout, or nil.
func (p *pool) popIdle() *instance {
	for len(p.idleInstances) > 0 {
		i := p.idleInstances[len(p.idleInstances)-1]
		p.idleInstances = p.idleInstances[:len(p.idleInstances)-1]
		if i.idleTimer.Stop() {
			return i
		}
	}
	return nil
}

func (p *pool) drain() {
	if p == nil {
		return
	}
	p.isDraining = true
	for i := p.popIdle(); i != nil; i = p.popIdle() {
		i.stop()
	}
	p.notifyWaiters()
}

func (p *pool) notifyWaiters() {
	close(p.changed)
	p.changed = make(chan struct{})
}
