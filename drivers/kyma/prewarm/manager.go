package prewarm

import (
	"context"
	"fmt"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/polyfn/polyfn/core/kube/apply"
	"github.com/polyfn/polyfn/core/protocol/control"
	protocol "github.com/polyfn/polyfn/core/protocol/prewarm"
)

const (
	maxConcurrentReconciles = 4
	// batchDelay delays the reconciliation of a namespace, so that changes to many Functions are batched.
	batchDelay = 100 * time.Millisecond
)

// +kubebuilder:rbac:groups="",resources=pods,verbs=list;watch;patch;delete
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=networking.k8s.io,resources=networkpolicies,verbs=list;watch

// New returns a Manager that runs while mgr is the leader. mgr must cache every NetworkPolicy.
func New(ctx context.Context, mgr manager.Manager, options Options) (*Manager, error) {
	clients, err := lru.New[string, *protocol.Client](clientCacheSize)
	if err != nil {
		return nil, err
	}
	m := &Manager{
		clients:        clients,
		Options:        options,
		client:         mgr.GetClient(),
		writer:         apply.NewWriter(mgr.GetClient(), mgr.GetAPIReader()),
		endpoints:      extraEndpoints{gateways: options.Gateways, addresses: map[control.RevisionKey][]string{}},
		queue:          workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](batchDelay, time.Minute)),
		started:        make(chan struct{}),
		namespaces:     map[string]*namespaceState{},
		requestedPools: map[types.NamespacedName]bool{},
	}
	if err := m.addController(ctx, mgr); err != nil {
		return nil, err
	}
	return m, mgr.Add(manager.RunnableFunc(m.runAsLeader))
}

func (m *Manager) addController(ctx context.Context, mgr manager.Manager) error {
	indexer := mgr.GetFieldIndexer()
	if err := indexer.IndexField(ctx, &networkingv1.NetworkPolicy{}, indexPolicyScope, getPolicyScopeIndexValues); err != nil {
		return err
	}
	if err := indexer.IndexField(ctx, &corev1.Pod{}, indexWarmPool, getWarmPoolIndexValues); err != nil {
		return err
	}
	if err := indexer.IndexField(ctx, &appsv1.Deployment{}, indexWarmPool, getWarmPoolIndexValues); err != nil {
		return err
	}
	return builder.TypedControllerManagedBy[string](mgr).Named("prewarm").
		Watches(&corev1.Pod{}, handler.TypedEnqueueRequestsFromMapFunc(mapPoolToNamespace)).
		Watches(&appsv1.Deployment{}, handler.TypedEnqueueRequestsFromMapFunc(mapPoolToNamespace)).
		Watches(&networkingv1.NetworkPolicy{}, handler.TypedEnqueueRequestsFromMapFunc(func(_ context.Context, policy client.Object) []string {
			m.handlePolicyChange(policy)
			return nil // A Function's reconciliation enqueues its namespace if its pool changes.
		})).
		WithOptions(controller.TypedOptions[string]{
			MaxConcurrentReconciles: maxConcurrentReconciles,
			// The Manager owns the queue, because it also enqueues namespaces outside a reconciliation.
			NewQueue: func(string, workqueue.TypedRateLimiter[string]) workqueue.TypedRateLimitingInterface[string] {
				return m.queue
			},
		}).
		Complete(reconcile.TypedFunc[string](m.reconcileNamespace))
}

// mapPoolToNamespace returns the namespace of obj if it is a warm pod or the Deployment of a pool.
func mapPoolToNamespace(_ context.Context, obj client.Object) []string {
	if getWarmPoolIndexValues(obj) == nil {
		return nil
	}
	return []string{obj.GetNamespace()}
}

// handlePolicyChange enqueues the Functions whose eligibility for warm pods may depend on policy.
func (m *Manager) handlePolicyChange(policy client.Object) {
	isCrossNamespace := getPolicyScopeIndexValues(policy) != nil
	m.mu.Lock()
	defer m.mu.Unlock()
	for namespace, ns := range m.namespaces {
		if isCrossNamespace || namespace == policy.GetNamespace() {
			m.enqueueFunctions(namespace, ns)
		}
	}
}

func (m *Manager) enqueueFunctions(namespace string, ns *namespaceState) {
	for function := range ns.revisions {
		m.Enqueue(types.NamespacedName{Namespace: namespace, Name: function})
	}
}

func (m *Manager) runAsLeader(ctx context.Context) error {
	m.mu.Lock()
	m.leaderCtx, m.leaderSince = log.IntoContext(ctx, log.FromContext(ctx).WithName("prewarm")), time.Now()
	close(m.started)
	m.mu.Unlock()
	m.Gateways.OnPodReady(m.handleReadyNotification)

	<-ctx.Done()
	m.mu.Lock() // The lock waits for a concurrent startTask. Later calls return false because ctx is canceled.
	m.queue.ShutDown()
	m.mu.Unlock()
	m.tasks.Wait()
	return nil
}

func (m *Manager) reconcileNamespace(ctx context.Context, namespace string) (reconcile.Result, error) {
	select {
	case <-m.started: // The manager starts the controller and runAsLeader concurrently.
	case <-ctx.Done():
		return reconcile.Result{}, nil
	}
	if err := m.reconcilePools(ctx, namespace); err != nil && ctx.Err() == nil {
		return reconcile.Result{}, fmt.Errorf("reconcile the warm pods in namespace %s: %w", namespace, err)
	}
	return reconcile.Result{}, nil
}
