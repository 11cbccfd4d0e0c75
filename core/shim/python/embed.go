// Package python holds the worker that runs Python handlers.
package python

import "embed"

// Files contains the worker's source, and the warm-up app that a warm pod runs before it loads a Function.
//
//go:embed worker/*.py worker/polyfn_worker/*.py warmup/function/*.py
var Files embed.FS
