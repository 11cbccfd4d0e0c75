// Package conformance is the black-box test suite for all drivers. A test that a driver does not support is
// skipped with a logged reason. Package harness documents how the target is selected.
package conformance
