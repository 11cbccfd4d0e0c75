package function

import (
	"sync"
	"time"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/core/driver"
)

const missingKindRecheckInterval = 5 * time.Second

// kindWatcher starts the watch on a kind at first use, once the API server serves it. A watch on a missing kind
// would stop the manager.
type kindWatcher struct {
	client     client.Client
	startWatch func(kind client.Object) error

	mu           sync.Mutex
	watchedKinds map[schema.GroupVersionKind]bool
	lastMissAt   map[schema.GroupVersionKind]time.Time
}

func newKindWatcher(c client.Client, startWatch func(client.Object) error) *kindWatcher {
	return &kindWatcher{client: c, startWatch: startWatch, watchedKinds: map[schema.GroupVersionKind]bool{}, lastMissAt: map[schema.GroupVersionKind]time.Time{}}
}

func (w *kindWatcher) requireKinds(info driver.Info) error {
	for _, kind := range info.Kinds {
		if isInstalled, err := w.ensureWatch(kind); err != nil {
			return err
		} else if !isInstalled {
			gvk, _ := w.client.GroupVersionKindFor(kind) // The same lookup succeeded in ensureWatch.
			return driver.Blocked("BackendMissing", "the %s driver needs the CRD of %s, which is not installed", info.Name, gvk.GroupKind()).WithRetryAfter(missingKindRecheckInterval)
		}
	}
	return nil
}

// ensureWatch reports whether the API server serves kind, and if so starts a watch on it unless one is running.
func (w *kindWatcher) ensureWatch(kind client.Object) (bool, error) {
	gvk, err := w.client.GroupVersionKindFor(kind)
	if err != nil {
		return false, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.watchedKinds[gvk] {
		return true, nil
	}
	if served, err := w.isServed(gvk); !served {
		return false, err
	}
	if err := w.startWatch(kind); err != nil {
		return false, err
	}
	w.watchedKinds[gvk] = true
	return true, nil
}

// isServed reports whether the API server serves gvk. It caches a negative result for missingKindRecheckInterval,
// because each lookup is an API request and many Functions may need the same kind.
func (w *kindWatcher) isServed(gvk schema.GroupVersionKind) (bool, error) {
	if time.Since(w.lastMissAt[gvk]) < missingKindRecheckInterval {
		return false, nil
	}
	_, err := w.client.RESTMapper().RESTMapping(gvk.GroupKind(), gvk.Version)
	if apimeta.IsNoMatchError(err) {
		w.lastMissAt[gvk] = time.Now()
		return false, nil
	}
	return err == nil, err
}
