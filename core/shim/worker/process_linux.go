package worker

import (
	"fmt"
	"os"
	"syscall"
)

func newProcessAttributes() *syscall.SysProcAttr {
	// Pdeathsig is required because a worker in a busy loop would never detect that its socket is closed.
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// readPrivateBytes returns the process's resident memory without shared pages, which is the cost of one more worker.
func (p *process) readPrivateBytes() int64 {
	var size, resident, shared int64
	statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", p.pid)) // A process that has exited counts as 0.
	_, _ = fmt.Sscan(string(statm), &size, &resident, &shared)
	return (resident - shared) * int64(os.Getpagesize())
}
