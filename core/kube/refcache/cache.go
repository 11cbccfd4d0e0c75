// Package refcache caches the Secrets, ConfigMaps and service accounts that other objects reference, and enqueues the
// referrer when one changes. An informer would store every such object in the cluster; this cache stores only the
// objects that were read, and detects changes with a metadata-only watch.
package refcache

import (
	"context"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/metadata"
	toolscache "k8s.io/client-go/tools/cache"
	toolswatch "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// +kubebuilder:rbac:groups="",resources=secrets;configmaps;serviceaccounts,verbs=get;list;watch

const (
	secrets         = "secrets"
	configMaps      = "configmaps"
	serviceAccounts = "serviceaccounts"
)

// Cache stores the objects that its Readers have read. It must be started.
type Cache struct {
	apiReader client.Reader
	metadata  metadata.Interface

	mu            sync.Mutex
	entries       map[objectKey]*entry
	subscriptions map[subscriber]map[objectKey]struct{}
}

type objectKey struct {
	resource string
	types.NamespacedName
}

type subscriber struct {
	reader   *Reader
	referrer types.NamespacedName
}

// entry caches one object until it changes. Its subscribers are then enqueued, and resubscribe on their next read.
type entry struct {
	subscribers map[subscriber]struct{}
	isLoaded    bool
	object      client.Object
	notFoundErr error
}

// NewCache returns an empty Cache. apiReader must not be cached.
func NewCache(apiReader client.Reader, metadata metadata.Interface) *Cache {
	return &Cache{apiReader: apiReader, metadata: metadata, entries: map[objectKey]*entry{}, subscriptions: map[subscriber]map[objectKey]struct{}{}}
}

// Start watches Secrets, ConfigMaps and service accounts until ctx is canceled.
func (c *Cache) Start(ctx context.Context) error {
	var watchers sync.WaitGroup
	for _, resource := range []string{secrets, configMaps, serviceAccounts} {
		watchers.Go(func() {
			wait.UntilWithContext(ctx, func(ctx context.Context) {
				if err := c.watchResource(ctx, resource); err != nil && ctx.Err() == nil {
					log.FromContext(ctx).Error(err, "Cannot watch", "resource", resource)
				}
			}, time.Second)
		})
	}
	watchers.Wait()
	return nil
}

// watchResource invalidates the entry of each changed object of resource. It returns when the watch cannot resume
// because its resourceVersion has expired.
func (c *Cache) watchResource(ctx context.Context, resource string) error {
	api := c.metadata.Resource(corev1.SchemeGroupVersion.WithResource(resource))
	list, err := api.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return err
	}
	watcher, err := toolswatch.NewRetryWatcherWithContext(ctx, list.ResourceVersion, &toolscache.ListWatch{WatchFuncWithContext: api.Watch})
	if err != nil {
		return err
	}
	defer watcher.Stop()

	c.mu.Lock()
	entries := maps.Clone(c.entries)
	c.mu.Unlock()
	for key := range entries {
		if key.resource == resource {
			c.invalidate(key) // The object may have changed while no watch was active.
		}
	}
	for event := range watcher.ResultChan() {
		if obj, ok := event.Object.(client.Object); ok {
			c.invalidate(objectKey{resource, client.ObjectKeyFromObject(obj)})
		}
	}
	return nil
}

func (c *Cache) invalidate(key objectKey) {
	c.mu.Lock()
	staleEntry := c.entries[key]
	delete(c.entries, key)
	c.mu.Unlock()
	if staleEntry != nil {
		for s := range staleEntry.subscribers {
			s.reader.enqueue(s.referrer)
		}
	}
}

func (c *Cache) get(ctx context.Context, s subscriber, key objectKey, target client.Object) (client.Object, error) {
	// Subscribe before reading, so that a concurrent change enqueues s.referrer.
	c.mu.Lock()
	e := c.entries[key]
	if e == nil {
		e = &entry{subscribers: map[subscriber]struct{}{}}
		c.entries[key] = e
	}
	e.subscribers[s] = struct{}{}
	if c.subscriptions[s] == nil {
		c.subscriptions[s] = map[objectKey]struct{}{}
	}
	c.subscriptions[s][key] = struct{}{}
	snapshot := *e
	c.mu.Unlock()
	if snapshot.isLoaded {
		return snapshot.object, snapshot.notFoundErr
	}

	err := c.apiReader.Get(ctx, key.NamespacedName, target)
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	target.SetManagedFields(nil)
	c.mu.Lock()
	e.isLoaded, e.object, e.notFoundErr = true, target, err
	c.mu.Unlock()
	return target, err
}

func (c *Cache) unsubscribe(s subscriber) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key := range c.subscriptions[s] {
		if e := c.entries[key]; e != nil {
			if delete(e.subscribers, s); len(e.subscribers) == 0 {
				delete(c.entries, key)
			}
		}
	}
	delete(c.subscriptions, s)
}
