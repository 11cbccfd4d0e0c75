// Package initgc disables garbage collection during package initialization. The Kubernetes packages allocate
// mostly long-lived data there, so each collection frees little and delays every CLI command.
//
// Go initializes packages in the order of their import paths, as their imports allow. This package imports
// only runtime/debug, so it precedes k8s.io and sigs.k8s.io.
package initgc

import "runtime/debug"

var originalPercent = debug.SetGCPercent(-1)

// Restore enables garbage collection with the original GOGC value. main must call it first.
func Restore() { debug.SetGCPercent(originalPercent) }
