package shim

import "golang.org/x/sys/unix"

// restrictProcAccess prevents handlers, which run as the same user, from reading this process's environment and
// memory in /proc.
func restrictProcAccess() error {
	return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
}
