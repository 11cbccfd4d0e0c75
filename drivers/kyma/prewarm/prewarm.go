// Package prewarm lets an autoscaled revision serve requests before Kubernetes reports any of its pods as ready.
//
// It has two mechanisms. A warm pod, whose worker has started without user code, loads the revision and serves until
// one of the revision's own pods is ready. A revision's pod also sends a readiness notification when its handler has
// loaded, up to a second before the kubelet reports its IP. In both cases the pod is published to the gateways as an
// extra endpoint.
//
// Both are optimizations: if they fail, requests stay queued until a pod is ready.
package prewarm

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/apply"
	"github.com/polyfn/polyfn/core/kube/identity"
	"github.com/polyfn/polyfn/core/kube/podspec"
	"github.com/polyfn/polyfn/core/protocol/control"
	protocol "github.com/polyfn/polyfn/core/protocol/prewarm"
)

// Gateways is the subset of the control server's methods that a Manager uses.
type Gateways interface {
	SetExtraEndpoints(key control.RevisionKey, addresses []string)
	OnPodReady(func(control.ReadyNotification))
}

// Layers reads the layers of images that have been built.
type Layers interface {
	OpenLayer(ctx context.Context, namespace string, s driver.Settings, a driver.Artifact, digest string) (io.ReadCloser, error)
}

// Options holds the dependencies of a Manager.
type Options struct {
	Identity identity.Identity
	Gateways Gateways
	Layers   Layers
	Enqueue  driver.EnqueueFunc
}

// Manager implements kyma.Prewarmer.
type Manager struct {
	Options
	client    client.Client
	writer    *apply.Writer
	endpoints extraEndpoints
	clients   *lru.Cache[string, *protocol.Client]
	// queue holds the namespaces whose pools need reconciliation.
	queue workqueue.TypedRateLimitingInterface[string]
	// started is closed when the controller becomes the leader.
	started chan struct{}

	mu sync.Mutex
	// leaderCtx is nil until the controller becomes the leader, and is canceled when it loses leadership.
	leaderCtx   context.Context //nolint:containedctx // Background tasks outlive the calls that start them.
	leaderSince time.Time
	tasks       sync.WaitGroup
	namespaces  map[string]*namespaceState
	// requestedPools holds the pools that a Function requested during startupGracePeriod. Its entries remain after
	// their namespace is deleted from namespaces.
	requestedPools map[types.NamespacedName]bool
}

// namespaceState is the in-memory state of one namespace. Manager.mu guards all its fields.
type namespaceState struct {
	// revisions holds the revisions that can scale to zero, by Function name and revision ID.
	revisions       map[string]map[string]*scaleToZeroRevision
	warmPods        map[types.UID]*warmPod
	servedByWarmPod map[control.RevisionKey]bool
	// poolErrors maps a pool name to the reason that the pool has no usable warm pod.
	poolErrors map[string]string
	// quotaExceededAt is when the namespace's ResourceQuota last rejected a Function's pod.
	quotaExceededAt time.Time
}

// scaleToZeroRevision holds the inputs for loading a revision into a warm pod. Only lastColdStart is mutable.
type scaleToZeroRevision struct {
	key      control.RevisionKey
	settings driver.Settings
	artifact driver.Artifact
	env      map[string]string
	// pool is nil if the revision cannot use a warm pod.
	pool          *pool
	lastColdStart time.Time
}

// Prepare implements kyma.Prewarmer. Pools are created in the background.
func (m *Manager) Prepare(ctx context.Context, p driver.Placement, liveRevisions []driver.Revision, o driver.Observed) ([]string, error) {
	if p.Scale.Autoscaled() {
		// A rejected write is ignored: without the Secret, pods send no readiness notification and receive requests
		// once the kubelet reports them ready.
		if err := m.ensureSecret(ctx, p.Function.Namespace); err != nil && !isRejection(err) {
			return nil, err
		}
	}
	if p.Scale.Min > 0 || p.Scale.Max == 0 || p.Settings.WarmPods == 0 {
		liveRevisions = nil
	}
	var notes []string
	revisionsByID := map[string]*scaleToZeroRevision{}
	for _, r := range liveRevisions {
		revision := &scaleToZeroRevision{
			key: control.NewRevisionKey(p.Function, r.ID), settings: p.Settings, artifact: r.Artifact,
			env: podspec.BuildEnv(p, r),
		}
		revision.artifact.Origin.Lock = "" // The lockfile is large and unused here.
		blockingReason, err := m.findBlockingReason(ctx, p, r)
		if err == nil && blockingReason == "" {
			revision.pool, err = m.buildPool(p, r)
		}
		if err != nil {
			return nil, err
		}
		if blockingReason != "" {
			notes = append(notes, formatNoWarmPodNote(r.ID, blockingReason))
		}
		revisionsByID[r.ID] = revision
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	ns := m.setRevisions(p.Function, revisionsByID)
	if ns != nil && isQuotaExceeded(o) {
		ns.quotaExceededAt = time.Now()
		m.queue.Add(p.Function.Namespace)
	}
	for _, r := range liveRevisions {
		if pool := revisionsByID[r.ID].pool; pool != nil && ns.poolErrors[pool.name] != "" {
			notes = append(notes, formatNoWarmPodNote(r.ID, ns.poolErrors[pool.name]))
		}
	}
	return notes, nil
}

// DeleteState implements driver.StateCleaner.
func (m *Manager) DeleteState(function types.NamespacedName) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.setRevisions(function, nil)
}

// setRevisions replaces the revisions of function with revisionsByID, and returns the state of its namespace. It
// returns nil if the namespace has no state and revisionsByID is empty.
func (m *Manager) setRevisions(function types.NamespacedName, revisionsByID map[string]*scaleToZeroRevision) *namespaceState {
	if m.namespaces[function.Namespace] == nil && len(revisionsByID) == 0 {
		return nil
	}
	ns := m.getOrCreateNamespaceState(function.Namespace)
	previousRevisions := ns.revisions[function.Name]
	hasChanged := len(previousRevisions) != len(revisionsByID)
	for id, revision := range revisionsByID {
		previousRevision := previousRevisions[id]
		if previousRevision != nil {
			revision.lastColdStart = previousRevision.lastColdStart
		}
		hasChanged = hasChanged || previousRevision == nil || previousRevision.artifact.Image != revision.artifact.Image || previousRevision.settings.WarmPods != revision.settings.WarmPods || previousRevision.pool.Name() != revision.pool.Name()
	}
	if ns.revisions[function.Name] = revisionsByID; len(revisionsByID) == 0 {
		delete(ns.revisions, function.Name)
	}
	if hasChanged {
		m.queue.AddAfter(function.Namespace, batchDelay)
	}
	return ns
}

func (m *Manager) getOrCreateNamespaceState(namespace string) *namespaceState {
	if m.namespaces[namespace] == nil {
		m.namespaces[namespace] = &namespaceState{
			revisions:       map[string]map[string]*scaleToZeroRevision{},
			warmPods:        map[types.UID]*warmPod{},
			servedByWarmPod: map[control.RevisionKey]bool{},
		}
	}
	return m.namespaces[namespace]
}

// startTask runs task in a goroutine with leaderCtx, and returns false if the controller is not the leader. The
// caller must hold Manager.mu.
func (m *Manager) startTask(task func(context.Context)) bool {
	ctx := m.leaderCtx
	if ctx == nil || ctx.Err() != nil {
		return false
	}
	m.tasks.Go(func() { task(ctx) })
	return true
}

// hasServingPod reports whether one of the revision's own pods is serving.
func (m *Manager) hasServingPod(ctx context.Context, key control.RevisionKey) bool {
	var pods corev1.PodList
	err := m.client.List(ctx, &pods, client.InNamespace(key.Namespace), client.MatchingLabels(driver.RevisionSelector(key.Function, key.Revision)), client.UnsafeDisableDeepCopy)
	for i := range pods.Items {
		if err == nil && podspec.IsServing(&pods.Items[i]) {
			return true
		}
	}
	return false
}

func isQuotaExceeded(o driver.Observed) bool {
	for _, state := range o.Revisions {
		if failure, ok := driver.AsClassified(state.Cause); ok && failure.Reason == podspec.ReasonQuotaExceeded {
			return true
		}
	}
	return false
}

func formatNoWarmPodNote(revision, reason string) string {
	return fmt.Sprintf("revision %s scales from zero without a warm pod: %s", revision, reason)
}
