package install

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
)

// kymaDeployments are Kyma's function controller and the operator that would recreate it.
var kymaDeployments = []string{"serverless-ctrl-mngr", "serverless-operator"}

func (i Installer) checkKymaConflict(ctx context.Context) error {
	for _, name := range kymaDeployments {
		var deployments appsv1.DeploymentList
		if err := i.Client.List(ctx, &deployments, client.MatchingFields{"metadata.name": name}); err != nil {
			return fmt.Errorf("list Kyma's Deployments: %w", err)
		}
		for _, deployment := range deployments.Items {
			if ptr.Deref(deployment.Spec.Replicas, 1) > 0 || deployment.Status.Replicas > 0 {
				return fmt.Errorf("the Deployment %s/%s runs Kyma's Serverless, which reconciles the same Functions, "+
					"and the two controllers would conflict; scale it to zero or remove it first", deployment.Namespace, name)
			}
		}
	}
	return nil
}

// checkStorage fails early if the registry's PersistentVolumeClaim would stay Pending.
func (i Installer) checkStorage(ctx context.Context, options Options) error {
	if options.EphemeralRegistry {
		return nil
	}
	var claim corev1.PersistentVolumeClaim
	err := i.Client.Get(ctx, client.ObjectKey{Namespace: meta.SystemNamespace, Name: "polyfn-registry"}, &claim)
	if err == nil && options.StorageClass != "" && options.StorageClass != ptr.Deref(claim.Spec.StorageClassName, "") {
		return fmt.Errorf("the claim %s exists and its class cannot change; delete it first, and the images are rebuilt", claim.Name)
	}
	if err == nil && claim.Status.Phase == corev1.ClaimPending {
		options.StorageClass = ptr.Deref(claim.Spec.StorageClassName, "") // An earlier install may have created the claim without a StorageClass.
	} else if !apierrors.IsNotFound(err) {
		return err
	}
	var classes storagev1.StorageClassList
	if err := i.Client.List(ctx, &classes); err != nil {
		return fmt.Errorf("list storage classes: %w", err)
	}
	if options.StorageClass != "" {
		if !slices.ContainsFunc(classes.Items, func(class storagev1.StorageClass) bool { return class.Name == options.StorageClass }) {
			return fmt.Errorf("there is no StorageClass %q; pass an existing one with --storage-class, or --ephemeral-registry", options.StorageClass)
		}
		return nil
	}
	if !slices.ContainsFunc(classes.Items, func(class storagev1.StorageClass) bool {
		return class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true"
	}) {
		return errors.New("the registry needs a volume, and there is no default StorageClass; pass --storage-class or --ephemeral-registry")
	}
	return nil
}
