//go:build !linux

package shim

// restrictProcAccess is a no-op: only Linux pods receive credentials.
func restrictProcAccess() error { return nil }
