package resource

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/oci/v1beta1"
	"github.com/polyfn/polyfn/core/driver"
)

// ListDependents returns the kinds that block the deletion of a Serverless while its credentials are needed to
// delete OCI resources.
func ListDependents() []driver.Dependent {
	listServerlessNames := func(obj client.Object) []string {
		if o, ok := obj.(object); ok && o.ResourceStatus().MayExist() && !o.ResourceSpec().IsRetained() {
			return []string{o.ResourceStatus().ServerlessName}
		}
		return nil
	}
	return []driver.Dependent{
		{Kind: &v1beta1.FunctionsApplication{}, NewList: func() client.ObjectList { return &v1beta1.FunctionsApplicationList{} }, Uses: listServerlessNames},
		{Kind: &v1beta1.FunctionsFunction{}, NewList: func() client.ObjectList { return &v1beta1.FunctionsFunctionList{} }, Uses: listServerlessNames},
	}
}
