//go:build !linux

package worker

import "syscall"

func newProcessAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}

// readPrivateBytes returns 0. It is called only under a memory limit, which only Linux containers have.
func (*process) readPrivateBytes() int64 { return 0 }
