// Package local runs Functions as processes on this machine, for development.
package local

import (
	"context"
	"io"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/platform/toolchain"
)

// Name is the value of a Serverless's spec.driver that selects this driver.
const Name = "local"

// Options configure a Driver.
type Options struct {
	// ShimCommand is the command that runs the shim.
	ShimCommand []string
	// FindInterpreter returns the interpreter for a runtime. It may block.
	FindInterpreter func(context.Context, v1alpha2.Runtime) (toolchain.Interpreter, error)
	// LogDir contains one log file per Function. Output receives every line too, prefixed with the Function's name.
	LogDir  string
	Output  io.Writer
	Enqueue driver.EnqueueFunc
}

// Driver runs a pool of shim processes for each live revision. The caller must run Start.
type Driver struct {
	options Options
	// stopProcesses cancels lifetimeCtx, which stops every process. processes counts the running processes.
	lifetimeCtx   context.Context // Processes outlive the Apply or Scale call that starts them.
	stopProcesses context.CancelFunc
	processes     sync.WaitGroup

	mu        sync.Mutex
	functions map[types.NamespacedName]*functionState
}

type functionState struct {
	uid   types.UID
	log   *logFile
	pools map[string]*pool
}

// New returns a Driver.
func New(options Options) *Driver {
	d := &Driver{options: options, functions: map[types.NamespacedName]*functionState{}}
	d.lifetimeCtx, d.stopProcesses = context.WithCancel(context.Background())
	return d
}

// Start blocks until ctx is canceled, then stops every process and waits for it to exit.
func (d *Driver) Start(ctx context.Context) error {
	<-ctx.Done()
	d.mu.Lock()
	d.stopProcesses()
	d.mu.Unlock()
	d.processes.Wait()
	return nil
}

// Apply implements driver.Driver.
func (d *Driver) Apply(_ context.Context, p driver.Placement, liveRevisions []driver.Revision) (driver.Observed, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	fn := d.functions[p.Function]
	if fn == nil || fn.uid != p.Owner.UID {
		d.removeFunction(p.Function)
		fn = &functionState{uid: p.Owner.UID, log: newLogFile(d.options, p.Function), pools: map[string]*pool{}}
		d.functions[p.Function] = fn
	}
	observed := driver.Observed{Revisions: map[string]driver.RevisionState{}, LogFile: fn.log.path}
	for _, r := range liveRevisions {
		if fn.pools[r.ID] == nil {
			fn.pools[r.ID] = &pool{driver: d, function: p.Function, log: fn.log, backoff: newRestartBackoff()}
		}
		fn.pools[r.ID].configure(p, r)
		observed.Revisions[r.ID] = fn.pools[r.ID].computeState()
		observed.Notes = append(observed.Notes, fn.pools[r.ID].notes...)
	}
	for id, stalePool := range fn.pools {
		if _, found := observed.Revisions[id]; !found {
			stalePool.resize(0)
			delete(fn.pools, id)
		}
	}
	slices.Sort(observed.Notes)
	observed.Notes = slices.Compact(observed.Notes)
	return observed, nil
}

// Scale implements driver.Scaler.
func (d *Driver) Scale(_ context.Context, function types.NamespacedName, revision string, replicas int32) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if fn := d.functions[function]; fn != nil && fn.pools[revision] != nil {
		fn.pools[revision].resize(replicas)
		d.options.Enqueue(function)
	}
	return nil
}

// Delete implements driver.Driver.
func (d *Driver) Delete(_ context.Context, p driver.Placement) (bool, error) {
	d.DeleteState(p.Function)
	return true, nil
}

// DeleteState stops the processes of a deleted Function.
func (d *Driver) DeleteState(function types.NamespacedName) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.removeFunction(function)
}

func (d *Driver) removeFunction(function types.NamespacedName) {
	if fn := d.functions[function]; fn != nil {
		for _, p := range fn.pools {
			p.resize(0)
		}
		fn.log.remove()
		delete(d.functions, function)
	}
}
