package prewarm

import (
	"context"
	"errors"
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/podspec"
	protocol "github.com/polyfn/polyfn/core/protocol/prewarm"
)

const (
	// startupGracePeriod is how long a new leader keeps pools that no Function has requested yet.
	startupGracePeriod = 2 * time.Minute
	// quotaBackoff is how long pools stay at zero replicas after a ResourceQuota rejects a Function's pod.
	quotaBackoff = 10 * time.Minute
	// poolRetryInterval is the retry interval for a pool that has no usable warm pod.
	poolRetryInterval = 15 * time.Second
)

// desiredPool is a pool with the largest replica count that any of its revisions requests.
type desiredPool struct {
	*pool
	replicas int32
}

// reconcilePools creates the desired pools of namespace, deletes stale pools and warm pods, and preloads layers into
// the remaining pods.
func (m *Manager) reconcilePools(ctx context.Context, namespace string) error {
	desiredPools, poolErrors := m.computeDesiredPools(namespace)
	if err := m.ensurePools(ctx, namespace, desiredPools, poolErrors); err != nil {
		return err
	}
	if err := m.prunePools(ctx, namespace, desiredPools); err != nil {
		return err
	}
	var pods corev1.PodList
	if err := m.client.List(ctx, &pods, client.InNamespace(namespace), client.MatchingFields{indexWarmPool: indexValueWarm}); err != nil {
		return err
	}
	c, err := m.getWarmPodClient(namespace)
	if err != nil {
		return err
	}
	var errs []error
	for _, pod := range m.syncWarmPods(namespace, c, pods.Items, poolErrors) {
		errs = append(errs, m.deleteWarmPod(ctx, pod))
	}
	return errors.Join(errs...)
}

func (m *Manager) computeDesiredPools(namespace string) (desiredPools map[string]desiredPool, poolErrors map[string]string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	desiredPools, poolErrors = map[string]desiredPool{}, map[string]string{}
	ns := m.getOrCreateNamespaceState(namespace)
	for _, revisions := range ns.revisions {
		for _, revision := range revisions {
			if revision.pool == nil {
				continue
			}
			d := desiredPools[revision.pool.name]
			if d.pool == nil || revision.pool.pullSecret < d.pullSecret {
				d.pool = revision.pool
			}
			if d.replicas = max(d.replicas, revision.settings.WarmPods); time.Since(ns.quotaExceededAt) < quotaBackoff {
				d.replicas, poolErrors[d.name] = 0, "warm pods were scaled to zero to release the namespace's quota"
			}
			desiredPools[d.name] = d
			if time.Since(m.leaderSince) < startupGracePeriod {
				m.requestedPools[types.NamespacedName{Namespace: namespace, Name: d.name}] = true
			}
		}
	}
	return desiredPools, poolErrors
}

func (m *Manager) ensurePools(ctx context.Context, namespace string, desiredPools map[string]desiredPool, poolErrors map[string]string) error {
	for name, d := range desiredPools {
		deployment := d.buildDeployment(namespace, d.replicas)
		if err := m.ensurePool(ctx, deployment, d.pullSecret); isRejection(err) {
			poolErrors[name] = err.Error()
		} else if err != nil {
			return err
		} else if admissionError := podspec.FindAdmissionError(deployment); admissionError != nil && d.replicas > 0 {
			poolErrors[name] = admissionError.Error()
		}
	}
	return nil
}

func (m *Manager) ensurePool(ctx context.Context, deployment *appsv1.Deployment, pullSecret string) error {
	if err := m.ensureSecret(ctx, deployment.Namespace); err != nil {
		return err
	}
	if err := m.writer.Ensure(ctx, buildWarmPodAccount(deployment.Namespace)); err != nil {
		return err
	}
	if pullSecret != "" {
		var sourceSecret corev1.Secret
		if err := m.client.Get(ctx, types.NamespacedName{Namespace: deployment.Namespace, Name: pullSecret}, &sourceSecret); err != nil {
			return err
		}
		secretCopy := newPoolPullSecret(deployment)
		secretCopy.Type, secretCopy.Data = sourceSecret.Type, sourceSecret.Data
		if err := m.writer.Ensure(ctx, secretCopy); err != nil {
			return err
		}
	}
	return m.writer.Ensure(ctx, deployment)
}

func newPoolPullSecret(pool *appsv1.Deployment) *corev1.Secret {
	return &corev1.Secret{Namespace: pool.Namespace, Name: pool.Name}
}

// isRejection reports whether err is a write failure that an immediate retry would repeat.
func isRejection(err error) bool {
	_, isClassified := driver.AsClassified(err)
	return isClassified || apierrors.IsForbidden(err) || apierrors.IsInvalid(err)
}

// buildWarmPodAccount returns a ServiceAccount without permissions. The namespace's default ServiceAccount is not
// used because it may have role bindings.
func buildWarmPodAccount(namespace string) *corev1.ServiceAccount {
	return &corev1.ServiceAccount{Namespace: namespace, Name: accountName, AutomountServiceAccountToken: new(false)}
}

func (m *Manager) prunePools(ctx context.Context, namespace string, desiredPools map[string]desiredPool) error {
	var pools appsv1.DeploymentList
	if err := m.client.List(ctx, &pools, client.InNamespace(namespace), client.MatchingFields{indexWarmPool: indexValueWarm}); err != nil {
		return err
	}
	keptCount := len(desiredPools)
	for i := range pools.Items {
		switch remainingGracePeriod := m.getRemainingGracePeriod(client.ObjectKeyFromObject(&pools.Items[i])); {
		case desiredPools[pools.Items[i].Name].pool != nil:
		case remainingGracePeriod > 0:
			keptCount++
			m.queue.AddAfter(namespace, remainingGracePeriod)
		default:
			if err := m.writer.Delete(ctx, newPoolPullSecret(&pools.Items[i])); err != nil {
				return err
			}
			if err := m.writer.Delete(ctx, &pools.Items[i]); err != nil {
				return err
			}
		}
	}
	if keptCount > 0 {
		return nil
	}
	return m.writer.Delete(ctx, buildWarmPodAccount(namespace))
}

// getRemainingGracePeriod returns how much longer pool is kept although no Function requests it.
func (m *Manager) getRemainingGracePeriod(pool types.NamespacedName) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.requestedPools[pool] {
		return 0
	}
	return startupGracePeriod - time.Since(m.leaderSince)
}

// syncWarmPods updates the namespace's warmPods and poolErrors from pods, and returns the pods to delete.
func (m *Manager) syncWarmPods(namespace string, c *protocol.Client, pods []corev1.Pod, poolErrors map[string]string) (stalePods []*corev1.Pod) {
	m.mu.Lock()
	defer m.mu.Unlock()
	ns := m.getOrCreateNamespaceState(namespace)
	knownPods, hasUsablePod := ns.warmPods, map[string]bool{}
	ns.warmPods = map[types.UID]*warmPod{}
	for i := range pods {
		pod, pool, podState := &pods[i], pods[i].Labels[labelWarmPool], knownPods[pods[i].UID]
		switch {
		case pod.DeletionTimestamp != nil:
		case podState != nil && podState.isInUse:
			ns.warmPods[pod.UID] = podState // It is deleted after loadAndServe returns.
		case pool == poolDetached, podState != nil && (podState.isConsumed || podspec.CountRestarts(pod) > 0), isCrashLooping(pod):
			stalePods = append(stalePods, pod)
			if podState != nil {
				podState.isConsumed, ns.warmPods[pod.UID] = true, podState
			}
		case hasInjectedContainer(pod):
			poolErrors[pool] = "a sidecar is injected into the pods of this namespace"
		case podspec.IsServing(pod):
			if podState == nil {
				podState = newWarmPod(pod, c)
			}
			ns.warmPods[pod.UID] = podState
			m.startPreload(ns, podState)
			if hasUsablePod[pool] = hasUsablePod[pool] || podState.isVerified; podState.connectError != "" {
				poolErrors[pool] = podState.connectError
			}
		case podspec.IsActive(pod):
			if failure := podspec.FindFailure(pod, driver.Revision{}); failure != nil {
				poolErrors[pool] = failure.Error()
			}
		}
	}
	if len(poolErrors) > 0 {
		m.queue.AddAfter(namespace, poolRetryInterval)
	}
	maps.DeleteFunc(poolErrors, func(pool, _ string) bool { return hasUsablePod[pool] })
	if !maps.Equal(ns.poolErrors, poolErrors) {
		ns.poolErrors = poolErrors
		m.enqueueFunctions(namespace, ns)
	}
	if len(ns.revisions)+len(ns.warmPods)+len(ns.servedByWarmPod) == 0 {
		delete(m.namespaces, namespace)
	}
	return stalePods
}

// isCrashLooping reports whether pod has restarted and is more than a minute old. Files from an earlier load can make
// every restart fail. The minimum age limits pod churn in a pool whose pods cannot start.
func isCrashLooping(pod *corev1.Pod) bool {
	return podspec.CountRestarts(pod) > 0 && time.Since(pod.CreationTimestamp.Time) > time.Minute
}

// deleteWarmPod deletes pod, which drains its in-flight requests before it exits.
func (m *Manager) deleteWarmPod(ctx context.Context, pod *corev1.Pod) error {
	err := m.client.Delete(ctx, pod, client.Preconditions{UID: &pod.UID})
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}
