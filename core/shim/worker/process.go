package worker

import (
	"fmt"
	"net"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// process is a child process that is the leader of its own process group.
type process struct {
	pid    int
	conn   net.Conn
	exited chan struct{}
	status syscall.WaitStatus // status is set before exited is closed.
}

// children indexes the worker processes for reapChildren. As PID 1 the shim also reaps orphaned processes, and
// that wait4(-1) would race with a separate wait for a worker's PID.
var children struct {
	start sync.Once
	mu    sync.Mutex
	byPID map[int]*process
}

func startProcess(command []string, dir string, env []string) (*process, error) {
	children.start.Do(startReaping)
	conn, childEnd, err := newSocketPair()
	if err != nil {
		return nil, fmt.Errorf("create a socket: %w", err)
	}
	defer childEnd.Close()

	children.mu.Lock()
	defer children.mu.Unlock()
	pid, err := syscall.ForkExec(command[0], command, &syscall.ProcAttr{
		Dir:   dir,
		Env:   env,
		Files: []uintptr{os.Stdin.Fd(), os.Stdout.Fd(), os.Stderr.Fd(), childEnd.Fd()},
		Sys:   newProcessAttributes(),
	})
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("run %s in %s: %w", command[0], dir, err)
	}
	child := &process{pid: pid, conn: conn, exited: make(chan struct{})}
	children.byPID[pid] = child
	return child, nil
}

func newSocketPair() (parentEnd net.Conn, childEnd *os.File, err error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	file, childEnd := os.NewFile(uintptr(fds[0]), "shim"), os.NewFile(uintptr(fds[1]), "worker")
	defer file.Close()
	if parentEnd, err = net.FileConn(file); err != nil {
		_ = childEnd.Close()
		return nil, nil, err
	}
	return parentEnd, childEnd, nil
}

func startReaping() {
	children.byPID = map[int]*process{}
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)
	go func() {
		for range exits {
			reapChildren()
		}
	}()
}

func reapChildren() {
	children.mu.Lock()
	defer children.mu.Unlock()
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if err != nil || pid == 0 {
			return
		}
		if child := children.byPID[pid]; child != nil {
			delete(children.byPID, pid)
			_ = syscall.Kill(-pid, syscall.SIGKILL) // Also kill the handler's child processes.
			child.status = status
			close(child.exited)
		}
	}
}

// sendSignal sends signal to the process group. It is a no-op once the process is reaped, because the PID may be reused.
func (p *process) sendSignal(signal syscall.Signal) {
	children.mu.Lock()
	defer children.mu.Unlock()
	if children.byPID[p.pid] == p {
		_ = syscall.Kill(-p.pid, signal)
	}
}

// exitError describes how the process ended.
func (p *process) exitError() error {
	if p.status.Signaled() {
		return fmt.Errorf("the worker was ended by signal %d (%s)", p.status.Signal(), p.status.Signal())
	}
	return fmt.Errorf("the worker exited with status %d", p.status.ExitStatus())
}
