// Package apply writes the objects that Polyfn manages. It enforces three rules: foreign objects are never modified,
// objects restored without an owner reference are adopted, and up-to-date objects are not written.
package apply

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/core/driver"
)

// FieldManager is the name under which Polyfn owns fields.
const FieldManager = "polyfn"

// ReasonNotOwned is the condition reason for a name conflict with a foreign object.
const ReasonNotOwned = "NotOwned"

// Writer writes objects by server-side apply.
type Writer struct {
	client    client.Client
	apiReader client.Reader
}

// NewWriter returns a Writer. c may read from a cache that holds only managed objects; apiReader must be uncached.
func NewWriter(c client.Client, apiReader client.Reader) *Writer {
	return &Writer{client: c, apiReader: apiReader}
}

// Ensure applies obj, and then overwrites obj with the server's state. Fields that obj omits keep their field
// managers. An owner reference is optional, and meta.LabelManaged is added. A resource version in obj is a
// precondition: if the stored object has another one or is deleted, the write fails with a conflict.
func (w *Writer) Ensure(ctx context.Context, obj client.Object) error {
	gvk, err := w.client.GroupVersionKindFor(obj)
	if err != nil {
		return err
	}
	desired, err := buildDesiredState(obj, gvk)
	if err != nil {
		return err
	}
	existing, err := w.getWritable(ctx, obj, gvk.Kind)
	if err != nil {
		return err
	}
	if existing != nil {
		if isUpToDate(existing, desired) {
			reflect.ValueOf(obj).Elem().Set(reflect.ValueOf(existing).Elem())
			return nil
		}
		desired.SetUID(existing.GetUID()) // The apply fails if the object was replaced since it was read.
	} else if obj.GetResourceVersion() != "" {
		return apierrors.NewConflict(schema.GroupResource{Group: gvk.Group, Resource: gvk.Kind}, obj.GetName(), errors.New("the object was deleted"))
	}
	desired.SetResourceVersion(obj.GetResourceVersion())
	err = w.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(desired), client.FieldOwner(FieldManager), client.ForceOwnership)
	if err != nil {
		return fmt.Errorf("write %s %s: %w", gvk.Kind, obj.GetName(), err)
	}
	return decodeInto(obj, desired)
}

// Get overwrites obj with the managed object that has its name and owner. A cache miss falls back to the API server,
// so found is reliable. A foreign object results in an error with ReasonNotOwned.
func (w *Writer) Get(ctx context.Context, obj client.Object) (found bool, err error) {
	gvk, err := w.client.GroupVersionKindFor(obj)
	if err != nil {
		return false, err
	}
	existing, err := w.getWritable(ctx, obj, gvk.Kind)
	if existing == nil {
		return false, err
	}
	reflect.ValueOf(obj).Elem().Set(reflect.ValueOf(existing).Elem())
	return true, nil
}

// getWritable returns the owned object with obj's name, or nil if no object has that name.
func (w *Writer) getWritable(ctx context.Context, obj client.Object, kind string) (client.Object, error) {
	existing, key := newEmptyObject(obj), client.ObjectKeyFromObject(obj)
	err := w.client.Get(ctx, key, existing)
	if apierrors.IsNotFound(err) {
		err = w.apiReader.Get(ctx, key, existing)
	}
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("read %s %s: %w", kind, key.Name, err)
	}
	switch classifyOwnership(existing, obj) {
	case ownershipForeign:
		// Foreign objects are not watched, so the caller must poll.
		return nil, driver.Blocked(ReasonNotOwned, "%s %q exists and is not owned by this resource", kind, key.Name).WithRetryAfter(foreignRecheckInterval)
	case ownershipOrphaned:
		if err := w.deleteObject(ctx, existing); err != nil {
			return nil, err
		}
	case ownershipOwned:
		if existing.GetDeletionTimestamp() == nil {
			return existing, nil
		}
	}
	return nil, driver.InProgress("Terminating", "an earlier %s %q is being deleted", kind, key.Name).WithRetryAfter(terminatingRecheckInterval)
}

// Delete deletes the object with obj's name, if it is in the cache and is not foreign.
func (w *Writer) Delete(ctx context.Context, obj client.Object) error {
	existing := newEmptyObject(obj)
	if err := w.client.Get(ctx, client.ObjectKeyFromObject(obj), existing); err != nil {
		return client.IgnoreNotFound(err)
	}
	if classifyOwnership(existing, obj) == ownershipForeign {
		return nil
	}
	return w.deleteObject(ctx, existing)
}

// List fills list with the cached objects that p.Function owns.
func (w *Writer) List(ctx context.Context, p driver.Placement, list client.ObjectList) error {
	err := w.client.List(ctx, list, client.InNamespace(p.Function.Namespace), client.MatchingLabels{meta.LabelFunction: p.Function.Name})
	if err != nil {
		return err
	}
	items, err := apimeta.ExtractList(list)
	if err != nil {
		return err
	}
	child := p.ObjectMeta("")
	ownedItems := items[:0]
	for _, item := range items {
		if obj, ok := item.(metav1.Object); ok && classifyOwnership(obj, &child) == ownershipOwned {
			ownedItems = append(ownedItems, item)
		}
	}
	return apimeta.SetList(list, ownedItems)
}

// Prune deletes a Function's objects of one kind, except those for which keep returns true. keep may be nil.
// staleCount includes terminating objects, so zero means that deletion is complete.
func (w *Writer) Prune(ctx context.Context, p driver.Placement, list client.ObjectList, keep func(client.Object) bool) (staleCount int, err error) {
	if err := w.List(ctx, p, list); err != nil {
		return 0, err
	}
	err = apimeta.EachListItem(list, func(item runtime.Object) error {
		obj, ok := item.(client.Object)
		if !ok || keep != nil && keep(obj) {
			return nil
		}
		staleCount++
		return w.deleteObject(ctx, obj)
	})
	return staleCount, err
}

func (w *Writer) deleteObject(ctx context.Context, obj client.Object) error {
	if obj.GetDeletionTimestamp() != nil {
		return nil
	}
	err := w.client.Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground))
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("delete %s: %w", obj.GetName(), err)
	}
	return nil
}

func newEmptyObject(obj client.Object) client.Object {
	emptyObject, _ := reflect.TypeAssert[client.Object](reflect.New(reflect.TypeOf(obj).Elem()))
	emptyObject.GetObjectKind().SetGroupVersionKind(obj.GetObjectKind().GroupVersionKind())
	return emptyObject
}

func decodeInto(obj client.Object, source *unstructured.Unstructured) error {
	if u, ok := obj.(*unstructured.Unstructured); ok {
		u.Object = source.Object
		return nil
	}
	reflect.ValueOf(obj).Elem().SetZero()
	return runtime.DefaultUnstructuredConverter.FromUnstructured(source.Object, obj)
}
