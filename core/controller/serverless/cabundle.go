package serverless

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/platform/trust"
)

const reasonCABundleInvalid = "CABundleInvalid"

// resolveCABundle copies the certificates of the CA bundle's ConfigMap to status.caBundle. On an error,
// the status keeps the last valid bundle.
func (r *reconciler) resolveCABundle(ctx context.Context, serverless *v1alpha1.Serverless) error {
	configuredName := ptr.Deref(serverless.Spec.Build, v1alpha1.Build{}).CABundleConfigMapName
	key := types.NamespacedName{Namespace: serverless.Namespace, Name: cmp.Or(configuredName, v1alpha1.DefaultCABundleName)}
	configMap, err := r.secrets.GetConfigMap(ctx, client.ObjectKeyFromObject(serverless), key)
	switch {
	case apierrors.IsNotFound(err) && configuredName == "":
		serverless.Status.CABundle = ""
		return nil
	case apierrors.IsNotFound(err):
		return driver.Blocked(reasonCABundleInvalid, "spec.build.caBundleConfigMapName: ConfigMap %s does not exist", key)
	case err != nil:
		return fmt.Errorf("read the CA bundle ConfigMap %s: %w", key, err)
	}
	files := slices.Collect(maps.Values(configMap.BinaryData))
	for _, value := range configMap.Data {
		files = append(files, []byte(value))
	}
	bundle, err := trust.NormalizeBundle(files...)
	if err != nil {
		return driver.Blocked(reasonCABundleInvalid, "CA bundle ConfigMap %s (spec.build.caBundleConfigMapName): %w", key, err)
	}
	serverless.Status.CABundle = bundle
	return nil
}
