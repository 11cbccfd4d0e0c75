package prewarm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	protocol "github.com/polyfn/polyfn/core/protocol/prewarm"
	"github.com/polyfn/polyfn/core/protocol/shimenv"
)

const (
	// maxPreloadedRevisions limits preloading to the revisions most recently scaled from zero. The layers of any
	// other revision are staged when it scales from zero.
	maxPreloadedRevisions = 32
	// maxStagedLayers is the layer count above which a warm pod is replaced, since old layers are never removed.
	maxStagedLayers = 6 * maxPreloadedRevisions
	// keepaliveInterval is the period of the requests that keep the connection to a warm pod open, so that a load needs
	// no TLS handshake.
	keepaliveInterval = 2 * time.Minute
	connectTimeout    = 5 * time.Second
	stageTimeout      = 5 * time.Minute
)

// warmPod is the in-memory state of one warm pod. Manager.mu guards its mutable fields.
type warmPod struct {
	name     types.NamespacedName
	uid      types.UID
	ip, pool string
	// address is the host and port of the pod's load server.
	address string
	client  *protocol.Client

	stagedLayers map[string]bool
	// cancelPreload is set while layers are being preloaded. retryAt is the earliest retry after a failure.
	cancelPreload context.CancelFunc
	retryAt       time.Time
	lastConnectAt time.Time
	// isVerified is true if the pod has authenticated and is unused. Otherwise connectError may hold the cause.
	isVerified   bool
	connectError string
	// isInUse is true while the pod is assigned to a revision, and isConsumed once it cannot be assigned again.
	isInUse, isConsumed bool
}

func newWarmPod(pod *corev1.Pod, c *protocol.Client) *warmPod {
	return &warmPod{
		name: client.ObjectKeyFromObject(pod), uid: pod.UID, ip: pod.Status.PodIP, pool: pod.Labels[labelWarmPool],
		address: joinHostPort(pod.Status.PodIP, getLoadPort(pod)), client: c, stagedLayers: map[string]bool{},
	}
}

func getLoadPort(pod *corev1.Pod) int32 {
	for _, port := range pod.Spec.Containers[0].Ports {
		if port.Name == loadPortName {
			return port.ContainerPort
		}
	}
	return shimenv.DefaultWarmPodPort
}

func (w *warmPod) stopPreload() {
	if w.cancelPreload != nil {
		w.cancelPreload()
	}
}

// listLayers returns the digests of the revision's dependency and code layers, in that order.
func (r *scaleToZeroRevision) listLayers() []string {
	return slices.DeleteFunc([]string{r.artifact.DependencyLayer, r.artifact.CodeLayer}, func(digest string) bool { return digest == "" })
}

func (w *warmPod) listMissingLayers(revision *scaleToZeroRevision) []string {
	return slices.DeleteFunc(revision.listLayers(), func(digest string) bool { return w.stagedLayers[digest] })
}

// startPreload stages in the background the layers that the warm pod lacks. The caller must hold Manager.mu.
func (m *Manager) startPreload(ns *namespaceState, podState *warmPod) {
	m.queue.AddAfter(podState.name.Namespace, keepaliveInterval)
	if podState.cancelPreload != nil {
		return
	}
	if retryDelay := time.Until(podState.retryAt); retryDelay > 0 {
		m.queue.AddAfter(podState.name.Namespace, retryDelay)
		return
	}
	pendingRevisions := slices.DeleteFunc(ns.listPreloadCandidates(podState.pool), func(revision *scaleToZeroRevision) bool { return len(podState.listMissingLayers(revision)) == 0 })
	if len(pendingRevisions) == 0 && podState.isVerified && time.Since(podState.lastConnectAt) < keepaliveInterval {
		return
	}
	preloadCtx, cancel := context.WithTimeout(m.leaderCtx, stageTimeout)
	podState.cancelPreload = cancel
	m.startTask(func(context.Context) {
		defer cancel()
		err := m.preloadLayers(preloadCtx, podState, pendingRevisions)

		m.mu.Lock()
		defer m.mu.Unlock()
		podState.cancelPreload = nil
		podState.isConsumed = podState.isConsumed || errors.Is(err, protocol.ErrUsed) || len(podState.stagedLayers) > maxStagedLayers
		if err != nil {
			podState.retryAt = time.Now().Add(poolRetryInterval)
		}
		m.queue.Add(podState.name.Namespace)
	})
}

func (ns *namespaceState) listPreloadCandidates(pool string) []*scaleToZeroRevision {
	var candidates []*scaleToZeroRevision
	for _, revisions := range ns.revisions {
		for _, revision := range revisions {
			if revision.pool.Name() == pool {
				candidates = append(candidates, revision)
			}
		}
	}
	slices.SortFunc(candidates, func(a, b *scaleToZeroRevision) int {
		return cmp.Or(b.lastColdStart.Compare(a.lastColdStart), cmp.Compare(a.key.Function, b.key.Function), cmp.Compare(a.key.Revision, b.key.Revision))
	})
	return candidates[:min(len(candidates), maxPreloadedRevisions)]
}

func (m *Manager) preloadLayers(ctx context.Context, podState *warmPod, pendingRevisions []*scaleToZeroRevision) error {
	connectCtx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	err := podState.client.Connect(connectCtx, podState.address)

	m.mu.Lock()
	podState.isVerified, podState.lastConnectAt, podState.connectError = err == nil, time.Now(), ""
	if err != nil && !errors.Is(err, protocol.ErrUsed) {
		podState.connectError = fmt.Sprintf("the controller cannot connect to warm pod %s at %s; check whether a NetworkPolicy blocks the connection", podState.name.Name, podState.address)
	}
	m.mu.Unlock()
	if err != nil {
		return err
	}
	var errs []error
	for _, revision := range pendingRevisions {
		errs = append(errs, m.stageLayers(ctx, podState, revision)) // One failed layer must not block the others.
	}
	return errors.Join(errs...)
}

// stageLayers streams the missing layers of revision from the registry to the warm pod.
func (m *Manager) stageLayers(ctx context.Context, podState *warmPod, revision *scaleToZeroRevision) error {
	m.mu.Lock()
	missingLayers := podState.listMissingLayers(revision)
	m.mu.Unlock()
	for _, digest := range missingLayers {
		layer, err := m.Layers.OpenLayer(ctx, podState.name.Namespace, revision.settings, revision.artifact, digest)
		if err != nil {
			return fmt.Errorf("read layer %s: %w", digest, err)
		}
		err = podState.client.Stage(ctx, podState.address, digest, layer)
		_ = layer.Close()
		if err != nil {
			return err
		}
		m.mu.Lock()
		podState.stagedLayers[digest] = true
		m.mu.Unlock()
	}
	return nil
}

// loadRevision loads revision into the warm pod. The handler's error text is omitted from the result because it can
// contain Secret values; the revision's own pod reports the same error.
func (m *Manager) loadRevision(ctx context.Context, podState *warmPod, revision *scaleToZeroRevision) error {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	if err := m.stageLayers(ctx, podState, revision); err != nil {
		return err
	}
	err := podState.client.Load(ctx, podState.address, protocol.Request{Env: revision.env, Layers: revision.listLayers()})
	if errors.Is(err, protocol.ErrLoadFailed) {
		return protocol.ErrLoadFailed
	}
	return err
}
