package knative

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"knative.dev/serving/pkg/apis/serving"
	servingv1 "knative.dev/serving/pkg/apis/serving/v1"

	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/podspec"
)

const reasonWaiting = "KnativeServiceWaiting"

// computeRevisionState derives the state of r from service and pods. A failure in a pod's status takes precedence over
// Knative's condition, which is set later and often reports only that no revision is ready.
func computeRevisionState(service *servingv1.Service, pods []corev1.Pod, r driver.Revision) driver.RevisionState {
	status := &service.Status
	state := driver.RevisionState{RolloutComplete: service.IsReady()}
	if status.Address != nil && status.Address.URL != nil {
		state.Upstream.URL = status.Address.URL.String()
	}
	var failure *driver.Error
	for i := range pods {
		pod := &pods[i]
		switch revision := pod.Labels[serving.RevisionLabelKey]; {
		case podspec.IsServing(pod) && revision == status.LatestReadyRevisionName:
			state.Replicas++
		case podspec.IsActive(pod) && revision == status.LatestCreatedRevisionName:
			failure = cmp.Or(failure, podspec.FindFailure(pod, r))
		}
	}
	if failure == nil && service.IsFailed() {
		condition := status.GetCondition(servingv1.ServiceConditionConfigurationsReady)
		if !condition.IsFalse() {
			condition = status.GetCondition(servingv1.ServiceConditionReady)
		}
		failure = driver.Blocked("KnativeServiceFailed", "Knative Service %s: %s: %s", service.Name, condition.Reason, r.Redact(condition.Message))
	}

	// Knative keeps routing to the previous Knative revision until the latest one is ready.
	isUpdating := service.Generation > 1 && len(status.Traffic) > 0
	state.Ready = (state.RolloutComplete || isUpdating) && (failure == nil || state.Replicas > 0)
	switch {
	case state.Ready && state.RolloutComplete:
	case failure != nil:
		state.Cause = failure
	default:
		state.Cause = driver.InProgress(reasonWaiting, "waiting for Knative Service %s", service.Name)
	}
	return state
}
