//go:build !linux

package local

import "syscall"

// newProcessGroupAttr puts a shim in its own process group, so that Ctrl-C does not stop it before its route is
// removed.
func newProcessGroupAttr() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
