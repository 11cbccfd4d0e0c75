package install

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
)

// retainedKinds store or protect user data. An uninstall retains them, so that a later install resumes with the same
// state.
var retainedKinds = []string{
	"Namespace", "ConfigMap", kindCRD, kindClaim, v1alpha1.ServerlessKind, "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding",
}

// portReservationService is retained by an uninstall, since nodes still send the pull credentials of function pods to
// its node port.
const portReservationService = "polyfn-registry-port"

// IsRetained reports whether an uninstall retains object, which must be an object returned by Render.
func IsRetained(object *unstructured.Unstructured) bool {
	return object.GetName() == portReservationService || slices.Contains(retainedKinds, object.GetKind()) && !isRegistryProxy(object)
}

func isRegistryProxy(object *unstructured.Unstructured) bool {
	return object.GetLabels()["app.kubernetes.io/component"] == "registry-proxy"
}

func (i Installer) removeRegistryProxy(ctx context.Context) error {
	objects, err := Render(Options{Image: imagePlaceholder})
	if err != nil {
		return err
	}
	return i.deleteObjects(ctx, objects, isRegistryProxy)
}

// Uninstall removes Polyfn's components. It retains Functions and their pods, settings and images.
func (i Installer) Uninstall(ctx context.Context) error {
	objects, err := Render(Options{Image: imagePlaceholder})
	if err != nil {
		return err
	}
	if err := i.removeComponents(ctx, objects); err != nil {
		return err
	}
	i.printProgress("Polyfn is uninstalled. Functions, Serverless resources, images and the namespace %s are kept.", meta.SystemNamespace)
	return nil
}

// Purge removes Polyfn, every Function and all their resources, including cloud resources.
func (i Installer) Purge(ctx context.Context) error {
	objects, err := Render(Options{Image: imagePlaceholder})
	if err != nil {
		return err
	}
	// Kyma uses the same CRDs, so deleting them would delete its Functions.
	if err := i.checkKymaConflict(ctx); err != nil {
		return err
	}
	// The controller must still be running to delete the resources outside the cluster.
	if err := i.waitUntilDone(ctx, func() (string, error) { return i.deleteCustomResources(ctx, objects) }); err != nil {
		return err
	}
	if err := i.removeComponents(ctx, objects); err != nil {
		return err
	}
	if err := i.deleteObjects(ctx, objects, IsRetained); err != nil {
		return err
	}
	i.printProgress("Polyfn and all Functions are removed.")
	return nil
}

func (i Installer) removeComponents(ctx context.Context, objects []*unstructured.Unstructured) error {
	// Delete the Deployments first: pods need their ServiceAccounts until they terminate, and a running controller
	// would revert the later steps.
	if err := i.deleteObjects(ctx, objects, func(object *unstructured.Unstructured) bool { return object.GetKind() == kindDeployment }); err != nil {
		return err
	}
	err := i.waitUntilDone(ctx, func() (string, error) {
		var pods corev1.PodList
		err := i.Client.List(ctx, &pods, client.InNamespace(meta.SystemNamespace), client.MatchingLabels{"app.kubernetes.io/name": "polyfn"})
		if len(pods.Items) > 0 {
			return "Polyfn's pods to stop", err
		}
		return "", err
	})
	if err != nil {
		return err
	}
	if err := i.removeExposures(ctx); err != nil {
		return err
	}
	if err := i.releaseServerlesses(ctx); err != nil {
		return err
	}
	return i.deleteObjects(ctx, objects, func(object *unstructured.Unstructured) bool { return !IsRetained(object) })
}

// deleteObjects deletes the objects that match isSelected in reverse order, and waits for each deletion.
func (i Installer) deleteObjects(ctx context.Context, objects []*unstructured.Unstructured, isSelected func(*unstructured.Unstructured) bool) error {
	for _, object := range slices.Backward(objects) {
		if !isSelected(object) {
			continue
		}
		err := i.waitUntilDone(ctx, func() (string, error) {
			err := i.Client.Delete(ctx, object, client.PropagationPolicy(metav1.DeletePropagationBackground))
			if err == nil {
				err = i.Client.Get(ctx, client.ObjectKeyFromObject(object), object.DeepCopy())
			}
			if err == nil {
				return object.GetKind() + " " + object.GetName() + " to be deleted", nil
			}
			return "", ignoreNotFoundOrNoMatch(err)
		})
		if err != nil {
			return fmt.Errorf("delete %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}

// removeExposures deletes the managed Services, so that no billable load balancer remains. Each Service owns its
// Ingress or HTTPRoute.
func (i Installer) removeExposures(ctx context.Context) error {
	return i.Client.DeleteAllOf(ctx, &corev1.Service{}, client.InNamespace(meta.SystemNamespace), client.MatchingLabels{meta.LabelManaged: "true"})
}

// releaseServerlesses removes InUseFinalizer from each Serverless, since the controller is no longer running.
func (i Installer) releaseServerlesses(ctx context.Context) error {
	var serverlesses v1alpha1.ServerlessList
	if err := i.Client.List(ctx, &serverlesses, client.InNamespace(meta.SystemNamespace)); err != nil {
		return ignoreNotFoundOrNoMatch(err)
	}
	for _, serverless := range serverlesses.Items {
		if controllerutil.RemoveFinalizer(&serverless, v1alpha1.InUseFinalizer) {
			if err := i.Client.Update(ctx, &serverless); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("release Serverless %s: %w", serverless.Name, err)
			}
		}
	}
	return nil
}

// deleteCustomResources deletes all objects of Polyfn's kinds except Serverless. pendingStep names an object that still
// exists.
func (i Installer) deleteCustomResources(ctx context.Context, objects []*unstructured.Unstructured) (pendingStep string, err error) {
	for _, crd := range slices.Backward(objects) {
		group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
		kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
		if crd.GetKind() != kindCRD || kind == v1alpha1.ServerlessKind {
			continue
		}
		var list metav1.PartialObjectMetadataList
		mapping, err := i.Client.RESTMapper().RESTMapping(schema.GroupKind{Group: group, Kind: kind})
		if err == nil {
			list.SetGroupVersionKind(mapping.GroupVersionKind)
			err = i.Client.List(ctx, &list)
		}
		if ignoreNotFoundOrNoMatch(err) != nil {
			return "", fmt.Errorf("list %s objects: %w", kind, err)
		}
		for _, item := range list.Items {
			if item.DeletionTimestamp != nil {
				continue
			}
			// Use foreground deletion, since the garbage collector cannot resolve an owner reference after its CRD is
			// deleted.
			if err := i.Client.Delete(ctx, &item, client.PropagationPolicy(metav1.DeletePropagationForeground)); client.IgnoreNotFound(err) != nil {
				return "", fmt.Errorf("delete %s %s/%s: %w", kind, item.Namespace, item.Name, err)
			}
		}
		if len(list.Items) > 0 {
			return fmt.Sprintf("%s %s/%s to be deleted", kind, list.Items[0].Namespace, list.Items[0].Name), nil
		}
	}
	return "", nil
}

func ignoreNotFoundOrNoMatch(err error) error {
	if apierrors.IsNotFound(err) || apimeta.IsNoMatchError(err) {
		return nil
	}
	return err
}
