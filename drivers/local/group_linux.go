package local

import "syscall"

// newProcessGroupAttr puts a shim in its own process group, so that Ctrl-C does not stop it before its route is
// removed. The shim receives SIGINT if the parent process dies.
func newProcessGroupAttr() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGINT}
}
