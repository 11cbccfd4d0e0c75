// Package nodejs holds the worker that runs JavaScript handlers.
package nodejs

import "embed"

// Files contains the worker's source, and the warm-up app that a warm pod runs before it loads a Function.
//
//go:embed worker warmup
var Files embed.FS
