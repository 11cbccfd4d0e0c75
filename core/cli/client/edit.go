package client

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/cli/manifest"
)

// Change is the result of a write to a Function.
type Change struct {
	*Function
	Outcome Outcome
}

// Create creates a Function, and fails if one with that name exists.
func (c *Client) Create(ctx context.Context, object *unstructured.Unstructured) (Change, error) {
	function, err := decodeFunction(c.getFunctionClient(object.GetNamespace()).Create(ctx, object, metav1.CreateOptions{
		FieldManager: deployManager, FieldValidation: metav1.FieldValidationStrict, DryRun: c.dryRun,
	}))
	return Change{function, Created}, err
}

// Update removes the spec fields at the dotted paths in removedPaths, and then merges spec into the Function's spec.
// Objects are merged by key; any other value is replaced.
func (c *Client) Update(ctx context.Context, key types.NamespacedName, spec map[string]any, removedPaths []string) (Change, error) {
	return c.editRawSpec(ctx, key, deployManager, func(_ *Function, liveSpec map[string]any) error {
		for _, path := range removedPaths {
			if !removePath(liveSpec, strings.TrimPrefix(path, "spec.")) {
				return fmt.Errorf("cannot remove %s: the spec has no such field", path)
			}
		}
		mergeObjects(liveSpec, spec)
		return nil
	})
}

// removePath deletes the field at the dotted path. The last key may contain dots, as a file name does.
func removePath(object map[string]any, path string) bool {
	if _, found := object[path]; found {
		delete(object, path)
		return true
	}
	firstKey, remainingPath, _ := strings.Cut(path, ".")
	child, ok := object[firstKey].(map[string]any)
	return ok && removePath(child, remainingPath)
}

func mergeObjects(destination, source map[string]any) {
	for key, value := range source {
		existingObject, wasObject := destination[key].(map[string]any)
		if object, isObject := value.(map[string]any); isObject && wasObject {
			mergeObjects(existingObject, object)
		} else {
			destination[key] = value
		}
	}
}

// editSpec updates a Function's spec by calling mutate. Only the modified fields are rewritten, so fields unknown to
// this program are preserved.
func (c *Client) editSpec(ctx context.Context, key types.NamespacedName, manager string, mutate func(*Function) error) (Change, error) {
	return c.editRawSpec(ctx, key, manager, func(function *Function, liveSpec map[string]any) error {
		return copyChangedFields(liveSpec, &function.Spec, func() error { return mutate(function) })
	})
}

// copyChangedFields calls mutate, and copies the fields of spec that it modified to rawSpec.
func copyChangedFields(rawSpec map[string]any, spec *v1alpha2.FunctionSpec, mutate func() error) error {
	previousFields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(spec)
	if err != nil {
		return err
	}
	if err := mutate(); err != nil {
		return err
	}
	updatedFields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(spec)
	if err != nil {
		return err
	}
	maps.DeleteFunc(rawSpec, func(field string, _ any) bool { return previousFields[field] != nil && updatedFields[field] == nil })
	for field, value := range updatedFields {
		if !equality.Semantic.DeepEqual(previousFields[field], value) {
			rawSpec[field] = value
		}
	}
	return nil
}

func (c *Client) editRawSpec(ctx context.Context, key types.NamespacedName, manager string, mutate func(*Function, map[string]any) error) (Change, error) {
	var result Change
	// The controller updates status often while a Function starts, and each update can cause a conflict.
	backoff := retry.DefaultRetry
	backoff.Steps = 20
	err := retry.RetryOnConflict(backoff, func() error {
		previousFunction, err := c.Get(ctx, key)
		if err != nil {
			return err
		}
		editedObject := previousFunction.Raw.DeepCopy()
		spec, _ := editedObject.Object["spec"].(map[string]any) // The CRD requires spec.
		if err := mutate(previousFunction, spec); err != nil {
			return err
		}
		if !c.isPreview {
			editedObject, err = c.getFunctionClient(key.Namespace).Update(ctx, editedObject, metav1.UpdateOptions{
				FieldManager: manager, FieldValidation: metav1.FieldValidationStrict, DryRun: c.dryRun,
			})
		}
		updatedFunction, err := decodeFunction(editedObject, err)
		if err == nil {
			result = Change{updatedFunction, computeOutcome(previousFunction.Raw, updatedFunction.Raw)}
		}
		return err
	})
	return result, err
}

func computeOutcome(previousObject, updatedObject *unstructured.Unstructured) Outcome {
	if previousObject == nil {
		return Created
	}
	previousObject, updatedObject = previousObject.DeepCopy(), updatedObject.DeepCopy()
	manifest.StripServerFields(previousObject)
	manifest.StripServerFields(updatedObject)
	if equality.Semantic.DeepEqual(previousObject, updatedObject) {
		return Unchanged
	}
	return Configured
}

// Delete requests the deletion of a Function. WaitDeleted waits for it to complete.
func (c *Client) Delete(ctx context.Context, key types.NamespacedName) error {
	if c.isPreview {
		_, err := c.Get(ctx, key)
		return err
	}
	return c.getFunctionClient(key.Namespace).Delete(ctx, key.Name, metav1.DeleteOptions{DryRun: c.dryRun})
}

// IsNotFound reports whether err means that an object does not exist although the cluster serves its kind.
func IsNotFound(err error) bool { return apierrors.IsNotFound(err) && !isUnknownResource(err) }
