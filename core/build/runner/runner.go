// Package runner defines build tasks and the Builder interface, which runs them in pods. It contains the poll loop
// that all builders share, and JobBuilder, the default implementation.
package runner

import (
	"context"
	"errors"
)

// The condition reasons that builders report.
const (
	ReasonBuilding    = "Building"
	ReasonBuildFailed = "BuildFailed"
)

// ErrCanceled is the cancellation cause of a build whose result is no longer needed. A build whose context ends
// with any other cause keeps running, and the next controller adopts it.
var ErrCanceled = errors.New("the build was canceled")

// Builder runs tasks in the Function's namespace.
type Builder interface {
	// Run blocks until t has finished, and returns a *StepError if a step failed. It adopts a running task with
	// the same Name, and calls report whenever the blocking reason changes. If the cause of ctx is ErrCanceled,
	// Run stops the task; with any other cause it leaves the task running.
	Run(ctx context.Context, t Task, report func(error)) error
}

// StepError is the failure of one step.
type StepError struct {
	Step     string
	ExitCode int32
	// Log is the tail of the step's log, or its termination reason.
	Log string
}

func (e *StepError) Error() string { return e.Step + " failed: " + e.Log }
