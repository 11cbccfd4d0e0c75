// Package v1alpha1 is the contract between the controller and the gateways.
// Only the controller writes these objects; users never need to read them.
//
// +kubebuilder:object:generate=true
// +groupName=routing.polyfn.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion identifies this API.
var GroupVersion = schema.GroupVersion{Group: "routing.polyfn.io", Version: "v1alpha1"}

// AddToScheme registers this API's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &FunctionRoute{}, &FunctionRouteList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
