package function

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/polyfn/polyfn/core/driver"
)

const (
	resyncPeriod = 10 * time.Minute
	// transientRetryDelay is the requeue delay after a transient error that does not affect the serving revisions.
	transientRetryDelay = 10 * time.Second
)

// finishReconcile writes the status in report, and returns the requeue delay or the transient error.
func finishReconcile(ctx context.Context, writer *statusWriter, report *report) (reconcile.Result, error) {
	delay := report.requeueDelay
	var transientErr error
	for _, err := range report.listErrors() {
		if classifiedErr, ok := driver.AsClassified(err); ok {
			delay = selectShorterDelay(delay, classifiedErr.RetryAfter)
		} else {
			transientErr = errors.Join(transientErr, err)
		}
	}
	if report.configuration.isEvaluated && !isWriteConflict(transientErr) {
		writeDelay, err := writer.writeDebounced(ctx, report.buildStatus())
		delay, transientErr = selectShorterDelay(delay, writeDelay), errors.Join(transientErr, err)
	}
	switch {
	case isWriteConflict(transientErr):
		return reconcile.Result{RequeueAfter: 10 * cacheLag}, nil
	case apierrors.HasStatusCause(transientErr, corev1.NamespaceTerminatingCause):
		return reconcile.Result{}, nil // The Function is deleted with its namespace.
	case transientErr != nil:
		return reconcile.Result{}, transientErr
	case delay > 0:
		return reconcile.Result{RequeueAfter: min(delay, resyncPeriod)}, nil
	default:
		return reconcile.Result{RequeueAfter: wait.Jitter(resyncPeriod*9/10, 0.1), Priority: new(handler.LowPriority)}, nil
	}
}

// isWriteConflict reports whether a write failed because the cache was stale.
func isWriteConflict(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
}
