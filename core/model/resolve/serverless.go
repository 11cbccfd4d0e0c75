package resolve

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
)

// ServerlessName returns requestedName, else the name in the namespace's annotation, else the default.
func ServerlessName(requestedName string, namespace metav1.Object) string {
	return cmp.Or(requestedName, namespace.GetAnnotations()[v1alpha2.ServerlessAnnotation], v1alpha1.DefaultName)
}

// AdmitsNamespace reports whether namespace may use serverless. An invalid selector admits no namespace.
func AdmitsNamespace(serverless *v1alpha1.Serverless, namespace metav1.Object) bool {
	if serverless.Spec.NamespaceSelector == nil {
		return true
	}
	selector, err := metav1.LabelSelectorAsSelector(serverless.Spec.NamespaceSelector)
	return err == nil && selector.Matches(labels.Set(namespace.GetLabels()))
}
