package kyma

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/podspec"
)

const (
	reasonWaiting  = "DeploymentWaiting"
	reasonTimedOut = "StartTimedOut"

	// startTimeout is how long a pod may be unready before that is reported as a failure. The pod keeps running.
	startTimeout = 150 * time.Second
)

// workload holds one revision's Deployment and pods. Its state is computed from the pods, whose status is updated
// before the Deployment's and includes the cause of a failure.
type workload struct {
	scale    driver.Scale
	revision driver.Revision
	replicas int32
	pods     []*corev1.Pod
	// siblings are all of the Function's Deployments.
	siblings []appsv1.Deployment

	// templateHash is the value of annotationTemplate on up-to-date pods.
	templateHash string
	// Exactly one of deployment and applyError is set by ensureWorkload.
	deployment *appsv1.Deployment
	applyError *driver.Error
	// isForbidden is true if the revision's ServiceAccount is not allowed, so the revision must not run.
	isForbidden bool
}

// reportState adds the revision's state to o.
func (w *workload) reportState(o *driver.Observed) {
	state := driver.RevisionState{Desired: w.replicas, RolloutComplete: w.applyError == nil, Upstream: driver.Upstream{PodPort: podspec.ResolvePort(w.revision)}}
	slices.SortFunc(w.pods, func(a, b *corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	var oomKillError *driver.Error
	for _, pod := range w.pods {
		if podspec.IsActive(pod) && !w.isUpToDate(pod) {
			state.RolloutComplete = false
		}
		if podspec.IsServing(pod) && !w.isForbidden {
			state.Replicas++
			oomKillError = cmp.Or(oomKillError, podspec.FindOOMKill(pod))
		}
	}
	state.Replicas = min(state.Replicas, w.replicas) // Surplus pods are about to be terminated.

	failure, recheckAfter := w.findFailure()
	if recheckAfter > 0 && (o.RecheckAfter == 0 || recheckAfter < o.RecheckAfter) {
		o.RecheckAfter = recheckAfter
	}
	isScalingFromZero := w.deployment != nil && w.scale.Autoscaled() && w.deployment.Annotations[annotationScaledToZero] != ""
	state.Ready = state.Replicas > 0 || failure == nil && (w.replicas == 0 || isScalingFromZero)
	if failure == nil && state.Replicas < w.replicas && w.isReplacingOlderRevision() {
		state.Ready = false // Otherwise the first pod would receive all of the older revision's requests.
	}

	switch {
	case state.Ready && state.RolloutComplete:
		if failure != nil {
			o.Notes = append(o.Notes, fmt.Sprintf("revision %s has %d of %d replicas: %v", w.revision.ID, state.Replicas, w.replicas, failure))
		} else if oomKillError != nil {
			o.Notes = append(o.Notes, fmt.Sprintf("revision %s has restarted: %v", w.revision.ID, oomKillError))
		}
	case failure != nil:
		state.Cause = failure
	default:
		state.Cause = driver.InProgress(reasonWaiting, "waiting for the pods of Deployment %s", w.deployment.Name)
	}
	o.Revisions[w.revision.ID] = state
}

// isReplacingOlderRevision reports whether the Deployment is in its first rollout while an older Deployment of the
// Function has ready replicas.
func (w *workload) isReplacingOlderRevision() bool {
	d := w.deployment
	isRolloutComplete := slices.ContainsFunc(d.Status.Conditions, func(c appsv1.DeploymentCondition) bool { return c.Reason == "NewReplicaSetAvailable" })
	if isRolloutComplete || d.Annotations[annotationScaledToZero] != "" || cmp.Or(d.Annotations["deployment.kubernetes.io/revision"], "1") != "1" {
		return false
	}
	return slices.ContainsFunc(w.siblings, func(other appsv1.Deployment) bool {
		return other.Name != d.Name && other.Status.ReadyReplicas > 0 && !other.CreationTimestamp.After(d.CreationTimestamp.Time)
	})
}

func (w *workload) isUpToDate(pod *corev1.Pod) bool {
	return pod.Annotations[annotationTemplate] == w.templateHash
}

// findFailure returns the error that causes a missing replica, or nil if every replica is serving or still starting.
// recheckAfter is the delay before the next check.
func (w *workload) findFailure() (failure *driver.Error, recheckAfter time.Duration) {
	if w.applyError != nil {
		return w.applyError, w.applyError.RetryAfter
	}
	if w.replicas == 0 {
		return nil, 0
	}
	var activeCount int32
	var inactivePodFailure *driver.Error
	for _, pod := range w.pods {
		if !w.isUpToDate(pod) || pod.DeletionTimestamp != nil {
			continue
		}
		if !podspec.IsActive(pod) {
			inactivePodFailure = cmp.Or(inactivePodFailure, podspec.FindFailure(pod, w.revision))
			continue
		}
		activeCount++
		if podspec.IsServing(pod) {
			continue
		}
		remainingStartTime := startTimeout - time.Since(getUnreadySince(pod))
		if failure = cmp.Or(failure, podspec.FindFailure(pod, w.revision)); failure == nil && remainingStartTime <= 0 {
			failure = w.newStartTimeoutError(pod)
		}
		recheckAfter = max(recheckAfter, remainingStartTime)
	}
	switch {
	case failure != nil:
		return failure, 0
	case activeCount >= w.replicas:
		return nil, recheckAfter
	case w.deployment.Annotations[annotationScaledToZero] != "":
		inactivePodFailure = nil // Evicted pods remain listed, and are unrelated to a later scale from zero.
	}
	return cmp.Or(podspec.FindAdmissionError(w.deployment), inactivePodFailure), recheckAfter
}

func (w *workload) newStartTimeoutError(pod *corev1.Pod) *driver.Error {
	if pod.Status.Phase != corev1.PodRunning {
		return driver.Blocked(reasonTimedOut, "the pod has not started within %s; see kubectl describe pod %s", startTimeout, pod.Name)
	}
	if w.revision.Template.HasShim() {
		return driver.Blocked(reasonTimedOut, "the handler has not loaded within %s; see kubectl logs %s", startTimeout, pod.Name)
	}
	return driver.Blocked(reasonTimedOut, "the program has not listened on PORT (%d) within %s; see kubectl logs %s", podspec.ResolvePort(w.revision), startTimeout, pod.Name)
}

func getUnreadySince(pod *corev1.Pod) time.Time {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady && c.LastTransitionTime.After(pod.CreationTimestamp.Time) {
			return c.LastTransitionTime.Time
		}
	}
	return pod.CreationTimestamp.Time
}
