// Package placement resolves the Serverless that manages an object.
package placement

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/podspec"
	"github.com/polyfn/polyfn/core/model/resolve"
)

// NewNamespaceMetadata returns an empty metadata-only Namespace, which is the type that the controller caches.
func NewNamespaceMetadata() *metav1.PartialObjectMetadata {
	namespace := &metav1.PartialObjectMetadata{}
	namespace.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Namespace"))
	return namespace
}

// SelectServerless returns the Serverless of an object in namespace. An empty requestedName selects the
// namespace's default.
func SelectServerless(ctx context.Context, c client.Reader, namespace, requestedName string) (*v1alpha1.Serverless, error) {
	ns, err := getNamespace(ctx, c, namespace)
	if err != nil {
		return nil, err
	}
	serverless, err := GetServerless(ctx, c, resolve.ServerlessName(requestedName, ns))
	if err == nil && !resolve.AdmitsNamespace(serverless, ns) {
		return nil, driver.Blocked("ServerlessForbidden", "the namespaceSelector of Serverless %q does not admit namespace %q", serverless.Name, namespace)
	}
	return serverless, err
}

// GetServerless returns the Serverless called name, or a Blocked error if it does not exist.
func GetServerless(ctx context.Context, c client.Reader, name string) (*v1alpha1.Serverless, error) {
	var serverless v1alpha1.Serverless
	err := c.Get(ctx, client.ObjectKey{Namespace: meta.SystemNamespace, Name: name}, &serverless)
	if apierrors.IsNotFound(err) {
		return nil, driver.Blocked("ServerlessNotFound", "there is no Serverless %q in %s", name, meta.SystemNamespace)
	}
	return &serverless, err
}

// GetAssignedIDs returns the IDs that pods in namespace must use, or nil if it does not restrict them.
func GetAssignedIDs(ctx context.Context, c client.Reader, namespace string) (*driver.AssignedIDs, error) {
	ns, err := getNamespace(ctx, c, namespace)
	if err != nil {
		return nil, err
	}
	return podspec.ParseAssignedIDs(ns)
}

func getNamespace(ctx context.Context, c client.Reader, name string) (*metav1.PartialObjectMetadata, error) {
	namespace := NewNamespaceMetadata()
	if err := c.Get(ctx, client.ObjectKey{Name: name}, namespace); err != nil {
		return nil, fmt.Errorf("read namespace %s: %w", name, err)
	}
	return namespace, nil
}
