package prewarm

import (
	"context"
	"encoding/json"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/polyfn/polyfn/core/kube/podspec"
	"github.com/polyfn/polyfn/core/protocol/control"
)

const (
	// scaleUpDelay is how long a warm pod loads before the Deployment is scaled up. Starting a pod uses CPU in the
	// API server, the scheduler and a kubelet, which on a small cluster would delay the first request.
	scaleUpDelay = 40 * time.Millisecond
	// refillDelay is the delay before a loaded warm pod is detached from its pool, so that the revision's own pod
	// obtains quota and a node before the replacement warm pod does.
	refillDelay = 250 * time.Millisecond
	loadTimeout = time.Minute
)

// ServeFromWarmPod implements kyma.Prewarmer. It writes nothing to the API server before the warm pod serves: the
// pod itself rejects a second load.
func (m *Manager) ServeFromWarmPod(ctx context.Context, function types.NamespacedName, revision string) {
	if key := control.NewRevisionKey(function, revision); !m.hasServingPod(ctx, key) && m.assignWarmPod(key) {
		select {
		case <-time.After(scaleUpDelay):
		case <-ctx.Done():
		}
	}
}

func (m *Manager) assignWarmPod(key control.RevisionKey) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	ns := m.namespaces[key.Namespace]
	revision := ns.findEligibleRevision(key)
	if revision == nil || ns.servedByWarmPod[key] {
		return false
	}
	revision.lastColdStart = time.Now()
	podState := ns.selectWarmPod(revision)
	if podState == nil {
		return false
	}
	podState.isInUse, ns.servedByWarmPod[key] = true, true
	podState.stopPreload()
	return m.startTask(func(ctx context.Context) {
		m.loadAndServe(ctx, podState, revision)
		m.mu.Lock()
		defer m.mu.Unlock()
		podState.isInUse, podState.isConsumed = false, true
		delete(ns.servedByWarmPod, key)
		m.queue.Add(key.Namespace)
	})
}

// findEligibleRevision returns the revision for key if it can use a warm pod, and otherwise nil. ns may be nil.
func (ns *namespaceState) findEligibleRevision(key control.RevisionKey) *scaleToZeroRevision {
	if ns == nil {
		return nil
	}
	if revision := ns.revisions[key.Function][key.Revision]; revision != nil && revision.pool != nil {
		return revision
	}
	return nil
}

// selectWarmPod returns the available warm pod that lacks the fewest of revision's layers, or nil.
func (ns *namespaceState) selectWarmPod(revision *scaleToZeroRevision) (selectedPod *warmPod) {
	for _, podState := range ns.warmPods {
		if podState.isVerified && !podState.isInUse && !podState.isConsumed && podState.pool == revision.pool.name && (selectedPod == nil || len(podState.listMissingLayers(revision)) < len(selectedPod.listMissingLayers(revision))) {
			selectedPod = podState
		}
	}
	return selectedPod
}

// loadAndServe loads revision into a warm pod, and publishes the pod as an extra endpoint until one of the
// revision's own pods is ready or the warm pod can no longer serve it.
func (m *Manager) loadAndServe(ctx context.Context, podState *warmPod, revision *scaleToZeroRevision) {
	logger := log.FromContext(ctx).WithValues("function", revision.key.FunctionName(), "warmPod", podState.name.Name)
	startTime := time.Now()
	if err := m.loadRevision(ctx, podState, revision); err != nil {
		logger.Info("Failed to load the revision into a warm pod", "cause", err.Error())
		return
	}
	if removeEndpoint := m.endpoints.add(revision.key, podState.ip); removeEndpoint != nil {
		defer removeEndpoint()
	}
	logger.V(1).Info("Serving the revision from a warm pod", "after", time.Since(startTime).String())

	var podReadyTimer conditionTimer
	isDetached := false
	_ = wait.PollUntilContextCancel(ctx, pollInterval, false, func(ctx context.Context) (bool, error) {
		if !isDetached && time.Since(startTime) >= refillDelay {
			isDetached = m.detachFromPool(ctx, podState, revision.key.Function) == nil
		}
		return !m.canKeepServing(ctx, podState, revision) || podReadyTimer.hasBeenTrueFor(m.hasServingPod(ctx, revision.key), endpointOverlap), nil
	})
}

// canKeepServing reports whether the warm pod is running without restarts, and the revision's env is unchanged since
// it was loaded.
func (m *Manager) canKeepServing(ctx context.Context, podState *warmPod, loadedRevision *scaleToZeroRevision) bool {
	var pod corev1.Pod
	if err := m.client.Get(ctx, podState.name, &pod); err != nil || pod.UID != podState.uid || !podspec.IsActive(&pod) || podspec.CountRestarts(&pod) > 0 {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	currentRevision := m.namespaces[podState.name.Namespace].findEligibleRevision(loadedRevision.key)
	return currentRevision != nil && maps.Equal(currentRevision.env, loadedRevision.env)
}

func (m *Manager) detachFromPool(ctx context.Context, podState *warmPod, function string) error {
	patch, err := json.Marshal(map[string]metav1.ObjectMeta{"metadata": {UID: podState.uid, Labels: buildDetachedLabels(function)}})
	if err != nil {
		return err
	}
	pod := &corev1.Pod{Namespace: podState.name.Namespace, Name: podState.name.Name}
	return m.client.Patch(ctx, pod, client.RawPatch(types.MergePatchType, patch))
}
