package serverless

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"
)

// +kubebuilder:rbac:groups="",resources=services,verbs=get;list;watch

const syncTimeout = 10 * time.Second

// serviceWatcher watches the Services of trusted namespaces only. The manager's cache is unsuitable: it holds only
// managed objects, and its namespaces are fixed at startup.
type serviceWatcher struct {
	api     toolscache.Getter
	enqueue func(serverless types.NamespacedName)

	mu                 sync.Mutex
	trustedNamespaces  map[types.NamespacedName][]string
	watchesByNamespace map[string]*namespaceWatch
}

type namespaceWatch struct {
	store    toolscache.Store
	informer toolscache.Controller
	stop     context.CancelFunc
}

func newServiceWatcher(api toolscache.Getter, enqueue func(types.NamespacedName)) *serviceWatcher {
	return &serviceWatcher{api: api, enqueue: enqueue, trustedNamespaces: map[types.NamespacedName][]string{}, watchesByNamespace: map[string]*namespaceWatch{}}
}

// listServices returns the Services in namespaces, and enqueues serverless when one of them changes.
func (w *serviceWatcher) listServices(ctx context.Context, serverless types.NamespacedName, namespaces []string) ([]*corev1.Service, error) {
	var services []*corev1.Service
	for namespace, watch := range w.updateWatches(ctx, serverless, namespaces) {
		err := wait.PollUntilContextTimeout(ctx, time.Second/200, syncTimeout, true, func(context.Context) (bool, error) {
			return watch.informer.HasSynced(), nil
		})
		if err != nil {
			return nil, fmt.Errorf("list the Services in %s: %w", namespace, err)
		}
		for _, item := range watch.store.List() {
			if service, ok := item.(*corev1.Service); ok {
				services = append(services, service)
			}
		}
	}
	return services, nil
}

// updateWatches records the namespaces that serverless trusts, and starts and stops watches accordingly.
func (w *serviceWatcher) updateWatches(ctx context.Context, serverless types.NamespacedName, namespaces []string) map[string]*namespaceWatch {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.trustedNamespaces[serverless] = namespaces; len(namespaces) == 0 {
		delete(w.trustedNamespaces, serverless)
	}
	desiredNamespaces := slices.Concat(slices.Collect(maps.Values(w.trustedNamespaces))...)
	for namespace, watch := range w.watchesByNamespace {
		if !slices.Contains(desiredNamespaces, namespace) {
			watch.stop()
			delete(w.watchesByNamespace, namespace)
		}
	}
	watches := map[string]*namespaceWatch{}
	for _, namespace := range namespaces {
		if w.watchesByNamespace[namespace] == nil {
			w.watchesByNamespace[namespace] = w.startWatch(ctx, namespace)
		}
		watches[namespace] = w.watchesByNamespace[namespace]
	}
	return watches
}

func (w *serviceWatcher) startWatch(ctx context.Context, namespace string) *namespaceWatch {
	onChange := func(any) {
		w.mu.Lock()
		defer w.mu.Unlock()
		for serverless, trustedNamespaces := range w.trustedNamespaces {
			if slices.Contains(trustedNamespaces, namespace) {
				w.enqueue(serverless)
			}
		}
	}
	store, informer := toolscache.NewInformerWithOptions(toolscache.InformerOptions{
		ListerWatcher: toolscache.NewListWatchFromClient(w.api, "services", namespace, fields.Everything()),
		ObjectType:    &corev1.Service{},
		Handler: toolscache.ResourceEventHandlerFuncs{
			AddFunc: onChange, DeleteFunc: onChange, UpdateFunc: func(_, updated any) { onChange(updated) },
		},
	})
	// The watch outlives the reconciliation that starts it. Start stops it at shutdown.
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	go informer.RunWithContext(ctx)
	return &namespaceWatch{store: store, informer: informer, stop: stop}
}

// Start blocks until ctx is canceled, and then stops all watches.
func (w *serviceWatcher) Start(ctx context.Context) error {
	<-ctx.Done()
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, watch := range w.watchesByNamespace {
		watch.stop()
	}
	return nil
}
