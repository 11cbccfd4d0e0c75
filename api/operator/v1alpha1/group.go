// Package v1alpha1 defines the Serverless resource, which operators manage.
//
// +kubebuilder:object:generate=true
// +groupName=operator.kyma-project.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the group and version of a Serverless.
var GroupVersion = schema.GroupVersion{Group: "operator.kyma-project.io", Version: "v1alpha1"}

// ServerlessKind is the kind of a Serverless.
const ServerlessKind = "Serverless"

// AddToScheme registers this package's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Serverless{}, &ServerlessList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
