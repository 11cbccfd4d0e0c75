package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/polyfn/polyfn/core/driver"
)

const (
	// pollInterval is short because a poll reads only the cache.
	pollInterval = 50 * time.Millisecond
	// cacheSyncTimeout is how long a new object may be missing from the cache before it is treated as deleted.
	cacheSyncTimeout = time.Minute
	stopTimeout      = 10 * time.Second
)

// Execution holds the resource and callbacks for polling a running task.
type Execution struct {
	// Object is the resource that runs the task, such as a Job. Every poll overwrites it.
	Object client.Object
	// Kind describes Object in error messages.
	Kind string
	// CheckResult evaluates the polled Object. It returns done with the task's result, or an error that ends the
	// wait. It calls setBlocker with the error that blocks the task, or with nil if there is none.
	CheckResult func(ctx context.Context, setBlocker func(*driver.Error)) (done bool, err error)
	// Stop terminates the task.
	Stop func(ctx context.Context) error
}

// Wait polls the execution through reader until it finishes, with the semantics of [Builder.Run].
func (e Execution) Wait(ctx context.Context, reader client.Reader, report func(error)) error {
	err := e.pollUntilDone(ctx, reader, newBlockerReporter(report))
	if errors.Is(context.Cause(ctx), ErrCanceled) {
		stopCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
		defer cancel()
		return errors.Join(ErrCanceled, e.Stop(stopCtx))
	}
	return err
}

func (e Execution) pollUntilDone(ctx context.Context, reader client.Reader, setBlocker func(*driver.Error)) error {
	key, startedAt := client.ObjectKeyFromObject(e.Object), time.Now()
	wasObserved, loggedError := false, ""
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pollInterval):
		}
		switch err := reader.Get(ctx, key, e.Object); {
		case err == nil:
			wasObserved, loggedError = true, ""
			if done, err := e.CheckResult(ctx, setBlocker); done || err != nil {
				return err
			}
		case apierrors.IsNotFound(err):
			if wasObserved || time.Since(startedAt) > cacheSyncTimeout {
				return fmt.Errorf("the %s %s was deleted", e.Kind, key.Name)
			}
		case ctx.Err() == nil && err.Error() != loggedError: // A persistent error is logged once, not on every poll.
			loggedError = err.Error()
			log.FromContext(ctx).Error(err, "Failed to get the build's status; retrying", "kind", e.Kind, "object", key)
		}
	}
}

// newBlockerReporter returns a function that calls report when the blocker's Reason changes. It ignores the
// message, which the kubelet changes between retries. A nil blocker means that the task is not blocked.
func newBlockerReporter(report func(error)) func(*driver.Error) {
	var reportedReason string
	return func(blocker *driver.Error) {
		switch {
		case blocker != nil && blocker.Reason != reportedReason:
			reportedReason = blocker.Reason
			report(driver.Blocked(blocker.Reason, "build pod: %w", blocker))
		case blocker == nil && reportedReason != "":
			reportedReason = ""
			report(driver.InProgress(ReasonBuilding, "building the Function"))
		}
	}
}
