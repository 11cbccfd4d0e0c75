package apply

import (
	"context"
	"fmt"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/polyfn/polyfn/api/meta"
)

const indexFunction = "polyfn.function"

// CacheOptions restricts a manager's cache to managed objects, except for the kinds in unfilteredKinds. Memory use
// then depends on the number of Functions, not on the size of the cluster.
func CacheOptions(unfilteredKinds ...client.Object) cache.Options {
	options := cache.Options{
		DefaultLabelSelector: labels.SelectorFromSet(labels.Set{meta.LabelManaged: "true"}),
		DefaultTransform:     cache.TransformStripManagedFields(),
		ByObject:             map[client.Object]cache.ByObject{},
	}
	for _, kind := range unfilteredKinds {
		options.ByObject[kind] = cache.ByObject{Label: labels.Everything()}
	}
	return options
}

// NewCache returns a cache in which a list by meta.LabelFunction uses an index. Without the index, each list would
// scan the namespace, which makes reconciling all its Functions quadratic.
func NewCache(config *rest.Config, options cache.Options) (cache.Cache, error) {
	baseCache, err := cache.New(config, options)
	if err != nil {
		return nil, err
	}
	return &indexedCache{Cache: baseCache, options: options, indexedKinds: map[string]bool{}}, nil
}

type indexedCache struct {
	cache.Cache
	options cache.Options

	mu           sync.Mutex
	indexedKinds map[string]bool
}

func (c *indexedCache) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	options := (&client.ListOptions{}).ApplyOptions(opts)
	if options.LabelSelector != nil && options.FieldSelector == nil {
		if function, ok := options.LabelSelector.RequiresExactMatch(meta.LabelFunction); ok {
			if err := c.ensureIndex(ctx, list); err != nil {
				return err
			}
			return c.Cache.List(ctx, list, options, client.MatchingFields{indexFunction: function})
		}
	}
	return c.Cache.List(ctx, list, options)
}

// ensureIndex adds the index on first use, because a backend's CRDs can be installed at any time.
func (c *indexedCache) ensureIndex(ctx context.Context, list client.ObjectList) error {
	gvk, err := apiutil.GVKForObject(list, c.options.Scheme)
	if err != nil {
		return err
	}
	key := fmt.Sprintf("%T %s", list, gvk) // Typed, unstructured and metadata lists use separate informers.
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.indexedKinds[key] {
		return nil
	}
	item, err := c.newListItem(list, gvk)
	if err != nil {
		return err
	}
	err = c.IndexField(ctx, item, indexFunction, func(obj client.Object) []string {
		return []string{obj.GetLabels()[meta.LabelFunction]}
	})
	if err != nil {
		return err
	}
	c.indexedKinds[key] = true
	return nil
}

func (c *indexedCache) newListItem(list client.ObjectList, listKind schema.GroupVersionKind) (client.Object, error) {
	gvk := listKind.GroupVersion().WithKind(strings.TrimSuffix(listKind.Kind, "List"))
	var item runtime.Object
	switch list.(type) {
	case *unstructured.UnstructuredList:
		item = &unstructured.Unstructured{}
	case *metav1.PartialObjectMetadataList:
		item = &metav1.PartialObjectMetadata{}
	default:
		var err error
		if item, err = c.options.Scheme.New(gvk); err != nil {
			return nil, err
		}
	}
	item.GetObjectKind().SetGroupVersionKind(gvk)
	obj, ok := item.(client.Object)
	if !ok {
		return nil, fmt.Errorf("%s does not implement client.Object", gvk.Kind)
	}
	return obj, nil
}
