package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/podspec"
	"github.com/polyfn/polyfn/core/platform/freeport"
)

// shutdownTimeout is how long in-flight requests may run after the driver stops.
const shutdownTimeout = 2 * time.Second

// runShim runs one shim process and returns the cause of its exit. Canceling drainCtx sends SIGTERM, so that the shim
// finishes its in-flight requests before it exits.
func (d *Driver) runShim(drainCtx context.Context, l *launchConfig, log *logFile, onReady func(address string, notes []string)) error {
	interpreter, err := d.options.FindInterpreter(d.lifetimeCtx, l.runtime)
	if err != nil {
		return driver.Blocked("InterpreterMissing", "%w", err)
	}
	var notes []string
	if !interpreter.Exact {
		notes = []string{fmt.Sprintf("%s runs on version %s, the interpreter found in PATH", l.runtime, interpreter.Version)}
	}
	tempDir, err := os.MkdirTemp("", "polyfn-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(tempDir)
	address, err := freeport.AllocateAddress(d.lifetimeCtx)
	if err != nil {
		return err
	}
	_, port, _ := net.SplitHostPort(address)

	output := log.newLineWriter()
	defer output.Close()
	shim := exec.CommandContext(d.lifetimeCtx, d.options.ShimCommand[0], d.options.ShimCommand[1:]...)
	shim.Env, shim.Dir, shim.Stdout, shim.Stderr = l.buildEnviron(interpreter.Path, tempDir, port), tempDir, output, output
	shim.SysProcAttr, shim.WaitDelay = newProcessGroupAttr(), shutdownTimeout
	shim.Cancel = func() error { return shim.Process.Signal(os.Interrupt) }
	if err := shim.Start(); err != nil {
		return driver.Blocked("StartFailed", "start the shim: %w", err)
	}
	defer context.AfterFunc(drainCtx, func() { _ = shim.Process.Signal(syscall.SIGTERM) })()

	probeCtx, cancelProbe := context.WithCancel(drainCtx)
	var probeGroup sync.WaitGroup
	probeGroup.Go(func() {
		if waitForListener(probeCtx, address) {
			onReady(address, notes)
		}
	})
	err = shim.Wait()
	cancelProbe()
	probeGroup.Wait()
	_ = syscall.Kill(-shim.Process.Pid, syscall.SIGKILL) // Kill the handler's remaining child processes.

	cause, _ := os.ReadFile(getTerminationLogPath(tempDir)) // The file exists only if the shim recorded a cause.
	if len(cause) > 0 {
		return driver.Blocked(podspec.ReasonHandlerFailed, "%s", driver.Revision{Env: l.resolvedEnv}.Redact(strings.TrimSpace(string(cause))))
	}
	return driver.Blocked(podspec.ReasonCrashed, "the process exited: %w", cmp.Or(err, errors.New("exit status 0")))
}

// waitForListener polls address until it accepts a connection, and returns false if ctx is canceled first. The shim
// opens its port only after the handler has loaded.
func waitForListener(ctx context.Context, address string) bool {
	for startTime := time.Now(); ; {
		if conn, err := new(net.Dialer).DialContext(ctx, "tcp", address); err == nil {
			return conn.Close() == nil
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(time.Millisecond + min(time.Since(startTime)/50, time.Second/10)):
		}
	}
}
