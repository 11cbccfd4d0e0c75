// Package testutil holds the fixtures that the tests of several packages share. It does not depend on
// the Kubernetes API or client libraries: those fixtures are in test/apiserver.
package testutil

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	// Timeout bounds a wait for an expected event. It is long because only a failing test reaches it.
	Timeout = time.Minute
	// PollInterval is the period at which a test evaluates a condition.
	PollInterval = 10 * time.Millisecond
)

// WaitUntil calls check every PollInterval until its assertions pass. After Timeout it stops the test
// with the failures of the last call.
func WaitUntil(t testing.TB, check func(*assert.CollectT), msgAndArgs ...any) {
	t.Helper()
	require.EventuallyWithT(t, check, Timeout, PollInterval, msgAndArgs...)
}

// WaitUntilTrue calls condition every PollInterval until it returns true. After Timeout it stops the test.
func WaitUntilTrue(t testing.TB, condition func() bool, msgAndArgs ...any) {
	t.Helper()
	require.Eventually(t, condition, Timeout, PollInterval, msgAndArgs...)
}
