package refcache

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Reader reads on behalf of one controller's objects, the referrers. Returned objects are shared and must not be
// modified. A missing object returns NotFound, and its creation enqueues the referrer.
type Reader struct {
	cache   *Cache
	enqueue func(referrer types.NamespacedName)
}

// NewReader returns a Reader that calls enqueue, which must not block, when an object that a referrer read
// changes.
func (c *Cache) NewReader(enqueue func(referrer types.NamespacedName)) *Reader {
	return &Reader{cache: c, enqueue: enqueue}
}

// GetSecret returns the Secret named key, and subscribes referrer to its changes.
func (r *Reader) GetSecret(ctx context.Context, referrer, key types.NamespacedName) (*corev1.Secret, error) {
	return getObject(ctx, r, referrer, objectKey{secrets, key}, &corev1.Secret{})
}

// GetConfigMap returns the ConfigMap named key, and subscribes referrer to its changes.
func (r *Reader) GetConfigMap(ctx context.Context, referrer, key types.NamespacedName) (*corev1.ConfigMap, error) {
	return getObject(ctx, r, referrer, objectKey{configMaps, key}, &corev1.ConfigMap{})
}

// GetServiceAccount returns the ServiceAccount named key, and subscribes referrer to its changes.
func (r *Reader) GetServiceAccount(ctx context.Context, referrer, key types.NamespacedName) (*corev1.ServiceAccount, error) {
	return getObject(ctx, r, referrer, objectKey{serviceAccounts, key}, &corev1.ServiceAccount{})
}

// DeleteState removes the subscriptions of a deleted referrer.
func (r *Reader) DeleteState(referrer types.NamespacedName) {
	r.cache.unsubscribe(subscriber{r, referrer})
}

func getObject[T client.Object](ctx context.Context, r *Reader, referrer types.NamespacedName, key objectKey, target T) (typedObject T, err error) {
	obj, err := r.cache.get(ctx, subscriber{r, referrer}, key, target)
	if err == nil {
		typedObject, _ = obj.(T)
	}
	return typedObject, err
}
