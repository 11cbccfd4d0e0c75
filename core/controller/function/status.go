package function

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
)

const (
	// progressWriteDelay is how long the write of a status with Ready=Unknown is deferred. Most steps finish sooner,
	// which avoids the write.
	progressWriteDelay = time.Second
	// maxEventNoteBytes is the API server's size limit for the note of an Event.
	maxEventNoteBytes = 1024
)

// statusWriter writes the status of one Function, and records an Event when its Ready condition changes.
type statusWriter struct {
	client        client.Client
	eventRecorder events.EventRecorder
	state         *functionState
	// storedFunction is the Function as of the last read or write.
	storedFunction *v1alpha2.Function
}

// writeDebounced writes status. A status with Ready=Unknown is deferred until progressWriteDelay has elapsed; in that
// case the remaining delay is returned.
func (w *statusWriter) writeDebounced(ctx context.Context, status *v1alpha2.FunctionStatus) (time.Duration, error) {
	readyCondition := apimeta.FindStatusCondition(status.Conditions, v1alpha2.ConditionReady)
	if readyCondition.Status == metav1.ConditionUnknown && !equality.Semantic.DeepEqual(status, &w.storedFunction.Status) {
		if w.state.progressPendingSince.IsZero() {
			w.state.progressPendingSince = time.Now()
		}
		if remainingDelay := progressWriteDelay - time.Since(w.state.progressPendingSince); remainingDelay > 0 {
			return remainingDelay, nil
		}
	}
	w.state.progressPendingSince = time.Time{}
	return 0, w.write(ctx, status)
}

func (w *statusWriter) write(ctx context.Context, status *v1alpha2.FunctionStatus) error {
	if equality.Semantic.DeepEqual(status, &w.storedFunction.Status) {
		return nil
	}
	updatedFunction := w.storedFunction.DeepCopy()
	updatedFunction.Status = *status
	if err := w.client.Status().Update(ctx, updatedFunction); err != nil {
		return fmt.Errorf("write status: %w", err)
	}
	w.recordEvent(&w.storedFunction.Status, status)
	w.storedFunction, w.state.writtenResourceVersion = updatedFunction, updatedFunction.ResourceVersion
	return nil
}

// recordEvent records an event for each new failure, and for each revision that starts to serve.
func (w *statusWriter) recordEvent(oldStatus, newStatus *v1alpha2.FunctionStatus) {
	oldCondition := ptr.Deref(apimeta.FindStatusCondition(oldStatus.Conditions, v1alpha2.ConditionReady), metav1.Condition{})
	newCondition := apimeta.FindStatusCondition(newStatus.Conditions, v1alpha2.ConditionReady)
	eventType := corev1.EventTypeNormal
	switch {
	case newCondition.Status == metav1.ConditionFalse && (newCondition.Reason != oldCondition.Reason || newCondition.ObservedGeneration != oldCondition.ObservedGeneration):
		eventType = corev1.EventTypeWarning
	case newCondition.Status == metav1.ConditionTrue && (oldCondition.Status != newCondition.Status || oldStatus.ServingRevision != newStatus.ServingRevision):
	default:
		return
	}
	w.eventRecorder.Eventf(w.storedFunction, nil, eventType, newCondition.Reason, "Reconcile", "%s", driver.TruncateMiddle(newCondition.Message, maxEventNoteBytes))
}
