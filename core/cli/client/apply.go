package client

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/csaupgrade"
	"k8s.io/client-go/util/retry"

	"github.com/polyfn/polyfn/core/cli/manifest"
)

// deployManager is the field manager of the fields that a manifest specifies. Server-side apply removes such a field
// if the next manifest omits it.
const deployManager = "polyfn-deploy"

// getFieldManager returns the manager of a spec field that a command sets on the live Function, such as http or
// stages. Such a field is preserved across deploys until a manifest specifies it.
func getFieldManager(field string) string { return "polyfn-" + field }

// Outcome is the effect of a write.
type Outcome string

// The Outcome values match the words in kubectl's output.
const (
	Created    Outcome = "created"
	Configured Outcome = "configured"
	Unchanged  Outcome = "unchanged"
)

// Apply applies object, of any kind, with server-side apply and returns the stored object. namespace is the default
// for a namespaced object.
func (c *Client) Apply(ctx context.Context, object *unstructured.Unstructured, namespace string) (*unstructured.Unstructured, Outcome, error) {
	object = object.DeepCopy()
	resource, err := c.resolveResource(object, namespace)
	if err != nil {
		return nil, "", err
	}
	var previousObject *unstructured.Unstructured
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		previousObject, err = c.transferFieldOwnership(ctx, resource, object)
		return err
	})
	if err != nil {
		return nil, "", err
	}
	body, err := object.MarshalJSON()
	if err != nil {
		return nil, "", err
	}
	appliedObject, err := resource.Patch(ctx, object.GetName(), types.ApplyPatchType, body, metav1.PatchOptions{
		FieldManager: deployManager, Force: new(true), FieldValidation: metav1.FieldValidationStrict, DryRun: c.dryRun,
	})
	if err != nil {
		return nil, "", err
	}
	return appliedObject, computeOutcome(previousObject, appliedObject), nil
}

// resolveResource returns the resource client for object, and defaults object's namespace if it is namespaced.
func (c *Client) resolveResource(object *unstructured.Unstructured, namespace string) (dynamic.ResourceInterface, error) {
	kind, resource := object.GroupVersionKind(), functionResource
	if kind != manifest.FunctionKind {
		mapping, err := c.mapper.RESTMapping(kind.GroupKind(), kind.Version)
		if apimeta.IsNoMatchError(err) {
			return nil, fmt.Errorf("the cluster has no kind %s in %s", kind.Kind, kind.GroupVersion())
		}
		if err != nil {
			return nil, err
		}
		if resource = mapping.Resource; mapping.Scope.Name() == apimeta.RESTScopeNameRoot {
			return c.dynamic.Resource(resource), nil
		}
	}
	if object.GetNamespace() == "" {
		object.SetNamespace(namespace)
	}
	return c.dynamic.Resource(resource).Namespace(object.GetNamespace()), nil
}

// transferFieldOwnership makes deployManager the owner of the fields that object specifies. Otherwise apply would
// merge the manifest with fields left by a rollback or `kubectl apply`. It returns the live object, or nil if none
// exists.
func (c *Client) transferFieldOwnership(ctx context.Context, resource dynamic.ResourceInterface, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	liveObject, err := resource.Get(ctx, object.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if liveObject.GetDeletionTimestamp() != nil {
		return nil, fmt.Errorf("%s %s is being deleted; retry when the deletion is complete", liveObject.GetKind(), liveObject.GetName())
	}
	managers := sets.New(deployManager, "kubectl-client-side-apply")
	spec, _ := object.Object["spec"].(map[string]any)
	for field := range spec {
		managers.Insert(getFieldManager(field))
	}
	patch, err := csaupgrade.UpgradeManagedFieldsPatch(liveObject, managers, deployManager)
	if err != nil || patch == nil {
		return liveObject, err
	}
	return resource.Patch(ctx, object.GetName(), types.JSONPatchType, patch, metav1.PatchOptions{DryRun: c.dryRun})
}
