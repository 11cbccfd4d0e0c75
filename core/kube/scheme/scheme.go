// Package scheme lists the kinds that the core reads and writes.
package scheme

import (
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	operator "github.com/polyfn/polyfn/api/operator/v1alpha1"
	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	serverless "github.com/polyfn/polyfn/api/serverless/v1alpha2"
)

// New returns a scheme with the built-in kinds, Polyfn's kinds, and those that addToScheme registers.
func New(addToScheme ...func(*runtime.Scheme) error) *runtime.Scheme {
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, serverless.AddToScheme, operator.AddToScheme, routing.AddToScheme)
	builder.Register(addToScheme...)
	scheme := runtime.NewScheme()
	utilruntime.Must(builder.AddToScheme(scheme))
	return scheme
}
