// Package v1beta1 defines the resources that represent OCI Functions applications and functions.
//
// +kubebuilder:object:generate=true
// +groupName=oci.oracle.com
package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion identifies the API of this package.
var GroupVersion = schema.GroupVersion{Group: "oci.oracle.com", Version: "v1beta1"}

// AddToScheme registers the kinds of this package.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&FunctionsApplication{}, &FunctionsApplicationList{},
		&FunctionsFunction{}, &FunctionsFunctionList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
