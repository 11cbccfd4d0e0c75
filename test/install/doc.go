// Package install tests first installations. Each test needs a fresh test cluster without Polyfn: see make test-install.
package install
