package serverless

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/model/registryauth"
)

// +kubebuilder:rbac:groups=apps,resources=daemonsets,verbs=get;list;watch

const (
	registryService = "polyfn-registry"
	registryPort    = 5000
)

func (r *reconciler) reconcileRegistry(ctx context.Context, report *statusReport, settings driver.RegistrySettings) error {
	serverless := report.serverless
	status := &serverless.Status
	if settings.SecretName != "" {
		status.RegistryPullAddress = ""
		var err error
		status.DockerRegistry, err = r.readExternalRegistryAddress(ctx, serverless, settings.SecretName)
		return errors.Join(err, r.deleteVirtualService(ctx, serverless))
	}

	status.DockerRegistry = v1alpha1.InternalRegistry
	var address string
	var err error
	if gateway := ptr.Deref(serverless.Spec.DockerRegistry, v1alpha1.DockerRegistry{}).Gateway; gateway != "" {
		report.requestRecheck(istioRecheckInterval)
		address, err = r.exposeThroughIstio(ctx, serverless, gateway)
	} else if address, err = r.getProxyAddress(ctx); address != "" {
		err = errors.Join(err, r.deleteVirtualService(ctx, serverless))
	}
	if address != "" {
		status.RegistryPullAddress = address
	}
	return err
}

func (r *reconciler) readExternalRegistryAddress(ctx context.Context, serverless *v1alpha1.Serverless, secretName string) (string, error) {
	secret, err := r.secrets.GetSecret(ctx, client.ObjectKeyFromObject(serverless), client.ObjectKey{Namespace: serverless.Namespace, Name: secretName})
	if apierrors.IsNotFound(err) {
		return "", driver.Blocked("RegistrySecretNotFound", "the Secret %q does not exist in the namespace %s", secretName, serverless.Namespace)
	}
	if err != nil {
		return "", err
	}
	externalRegistry, err := registryauth.ParseExternal(secret.Data)
	if err != nil {
		return "", driver.Blocked("RegistrySecretInvalid", "the registry Secret %q: %w", secretName, err)
	}
	return externalRegistry.Address, nil
}

// getProxyAddress returns the registry proxy's address if its DaemonSet exists, and an error unless it has a ready pod.
// The address needs no certificate: containerd allows plain HTTP to localhost.
func (r *reconciler) getProxyAddress(ctx context.Context) (string, error) {
	key := client.ObjectKey{Namespace: meta.NodeNamespace, Name: meta.RegistryProxyName}
	var proxy appsv1.DaemonSet
	if err := r.client.Get(ctx, key, &proxy); apierrors.IsNotFound(err) {
		return "", driver.Blocked("RegistryUnreachable", "nodes cannot pull from the internal registry without the DaemonSet %s; "+
			"install Polyfn with the registry proxy, or set dockerRegistry.externalDockerRegistrySecretName or dockerRegistry.gateway", key)
	} else if err != nil {
		return "", err
	}
	address := fmt.Sprintf("localhost:%d", meta.RegistryProxyPort)
	if proxy.Status.NumberReady == 0 {
		return address, driver.InProgress("RegistryProxyNotReady", "the DaemonSet %s has no ready pod, so nodes cannot pull from %s; "+
			"its pods need hostNetwork, that port and a running registry (see kubectl -n %s get events); "+
			"if the cluster forbids hostNetwork, set dockerRegistry.externalDockerRegistrySecretName or dockerRegistry.gateway", key, address, key.Namespace)
	}
	return address, nil
}
