package serverless

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/core/driver"
)

// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get;list;watch
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=list;watch

func (r *reconciler) checkComponents(ctx context.Context, status *v1alpha1.ServerlessStatus) error {
	status.Components = nil
	var errs []error
	// Builds push to the internal registry even if images are stored in an external one.
	for _, name := range []string{"controller", "gateway", "registry"} {
		var deployment appsv1.Deployment
		key := client.ObjectKey{Namespace: meta.SystemNamespace, Name: "polyfn-" + name}
		err := r.client.Get(ctx, key, &deployment)
		if apierrors.IsNotFound(err) {
			err = driver.Blocked("InstallationErr", "the Deployment %s is missing; run polyfn install", key.Name)
		} else if err == nil {
			err = checkAvailability(&deployment)
		}
		errs = append(errs, err)
		status.Components = append(status.Components, v1alpha1.Component{
			Name: name, Replicas: ptr.Deref(deployment.Spec.Replicas, 0), AvailableReplicas: deployment.Status.AvailableReplicas,
		})
	}
	return errors.Join(errs...)
}

// checkAvailability returns nil if at least one pod is available, so that a rollout does not change the state.
func checkAvailability(deployment *appsv1.Deployment) error {
	if deployment.Status.AvailableReplicas > 0 {
		return nil
	}
	if ptr.Deref(deployment.Spec.Replicas, 1) == 0 {
		return driver.Blocked("InstallationErr", "%s is scaled to zero", deployment.Name)
	}
	for _, c := range deployment.Status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue ||
			c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionFalse {
			return driver.Blocked("InstallationErr", "%s has no available pod: %s", deployment.Name, cmp.Or(c.Message, c.Reason))
		}
	}
	return driver.InProgress("Installation", "%s has no available pod yet", deployment.Name)
}

func (r *reconciler) checkDriver(ctx context.Context, name string) error {
	i := slices.IndexFunc(r.Drivers, func(info driver.Info) bool { return info.Name == name })
	if i < 0 {
		var names []string
		for _, info := range r.Drivers {
			names = append(names, info.Name)
		}
		return driver.Stalled("DriverUnavailable", "this controller has no %s driver; available drivers: %s", name, strings.Join(names, ", "))
	}
	var missingKinds []string
	for _, kind := range r.Drivers[i].Kinds {
		gvk, err := r.client.GroupVersionKindFor(kind)
		if err != nil {
			return err
		}
		if served, err := r.isKindServed(ctx, gvk); err != nil {
			return err
		} else if !served {
			missingKinds = append(missingKinds, gvk.GroupKind().String())
		}
	}
	if len(missingKinds) > 0 {
		return driver.Blocked("BackendMissing", "the %s driver needs the CRDs of %s", name, strings.Join(missingKinds, ", "))
	}
	return nil
}

// isKindServed reports whether the API server serves gvk. It also reads the CRD, because the RESTMapper keeps a kind
// after its CRD is deleted.
func (r *reconciler) isKindServed(ctx context.Context, gvk schema.GroupVersionKind) (bool, error) {
	if clientgoscheme.Scheme.Recognizes(gvk) {
		return true, nil
	}
	mapping, err := r.client.RESTMapper().RESTMapping(gvk.GroupKind(), gvk.Version)
	if apimeta.IsNoMatchError(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	err = r.client.Get(ctx, client.ObjectKey{Name: mapping.Resource.GroupResource().String()}, newCRDMetadata())
	return err == nil, client.IgnoreNotFound(err)
}

func newCRDMetadata() *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"}
}
