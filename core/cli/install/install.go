package install

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/core/kube/identity"
)

// OpenShiftAPIGroup is served only by OpenShift.
const OpenShiftAPIGroup = "security.openshift.io"

const (
	fieldManager = "polyfn-install"

	kindClaim      = "PersistentVolumeClaim"
	kindCRD        = "CustomResourceDefinition"
	kindDeployment = "Deployment"
)

// Installer operates on one cluster. Its methods are idempotent, so they can be retried after an interruption. When
// the context ends, they return an error that names the pending step.
type Installer struct {
	// Client must read from the API server, not from a cache.
	Client client.Client
	// Prober runs the probe Function. Only Verify uses it.
	Prober Prober
	// Progress receives a line for each step.
	Progress io.Writer
}

// Apply installs or upgrades Polyfn. It changes nothing unless the cluster passes its checks.
func (i Installer) Apply(ctx context.Context, options Options) error {
	isOpenShift, err := i.detectOpenShift()
	if err != nil {
		return err
	}
	options.OpenShift = options.OpenShift || isOpenShift
	objects, err := Render(options)
	if err != nil {
		return err
	}
	if err := i.checkKymaConflict(ctx); err != nil {
		return err
	}
	if err := i.checkStorage(ctx, options); err != nil {
		return err
	}
	i.printProgress("Applying %d objects", len(objects))
	for _, object := range objects {
		// The kind of a newly created CRD is served only after a delay.
		err := i.waitUntilDone(ctx, func() (string, error) {
			err := i.applyObject(ctx, object)
			if apimeta.IsNoMatchError(err) && object.GetKind() == v1alpha1.ServerlessKind {
				return "the Serverless kind", nil
			}
			return "", err
		})
		if isRegistryProxy(object) && isAdmissionDenial(err) {
			err = fmt.Errorf("%w\nFix: %s", err, hostNetworkFix)
		}
		if err != nil {
			return fmt.Errorf("apply %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	if options.OpenShift && !options.NoRegistryProxy && options.RegistrySecret == "" {
		i.printProgress("Recent CRI-O releases pull from localhost:%d only if spec.registrySources.insecureRegistries "+
			"of image.config.openshift.io/cluster lists it", meta.RegistryProxyPort)
	}
	if options.NoRegistryProxy {
		if err := i.removeRegistryProxy(ctx); err != nil {
			return err
		}
	}
	// The controller also creates the identity Secret, but the registry cannot start without it.
	_, err = identity.Ensure(ctx, i.Client)
	return err
}

// isAdmissionDenial reports whether err has a status code that admission webhooks and policies deny requests with.
func isAdmissionDenial(err error) bool {
	return apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) || apierrors.IsInvalid(err)
}

func (i Installer) detectOpenShift() (bool, error) {
	_, err := i.Client.RESTMapper().RESTMapping(schema.GroupKind{Group: OpenShiftAPIGroup, Kind: "SecurityContextConstraints"})
	if ignoreNotFoundOrNoMatch(err) != nil {
		return false, fmt.Errorf("discover the API group %s: %w", OpenShiftAPIGroup, err)
	}
	return err == nil, nil
}

// applyObject applies object, but preserves the settings that an operator may have changed since the last install.
func (i Installer) applyObject(ctx context.Context, object *unstructured.Unstructured) error {
	existingObject := &unstructured.Unstructured{}
	existingObject.SetGroupVersionKind(object.GroupVersionKind())
	switch err := i.Client.Get(ctx, client.ObjectKeyFromObject(object), existingObject); {
	case apierrors.IsNotFound(err):
	case err != nil:
		return err
	case existingObject.GetDeletionTimestamp() != nil:
		return fmt.Errorf("it is still being deleted (finalizers: %v)", existingObject.GetFinalizers())
	case object.GetKind() == kindClaim:
		return nil
	case object.GetKind() == v1alpha1.ServerlessKind:
		// The spec has only the fields that an option sets, and a merge patch keeps all others.
		patch, err := json.Marshal(map[string]any{"spec": object.Object["spec"]})
		if err != nil {
			return err
		}
		return i.Client.Patch(ctx, existingObject, client.RawPatch(types.MergePatchType, patch), client.FieldOwner(fieldManager))
	case object.GetKind() == kindDeployment:
		if replicas, _, _ := unstructured.NestedInt64(existingObject.Object, "spec", "replicas"); replicas > 0 {
			if err := unstructured.SetNestedField(object.Object, replicas, "spec", "replicas"); err != nil {
				return err
			}
		}
	}
	return i.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner(fieldManager), client.ForceOwnership)
}

func (i Installer) printProgress(format string, args ...any) {
	_, _ = fmt.Fprintf(i.Progress, format+"\n", args...) // A failed progress write must not abort the operation.
}
