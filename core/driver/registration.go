package driver

import (
	"context"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
)

// Registration declares a driver to the controller, the gateway, the CLI and the conformance suite. Env is the
// type of the constructor's dependencies, which belong to higher layers than this package.
type Registration[Env any] struct {
	Info
	// AddToScheme registers the driver's kinds that are not built into Kubernetes. It may be nil.
	AddToScheme func(*runtime.Scheme) error
	// Dependents are the kinds whose objects block the deletion of a Serverless.
	Dependents []Dependent
	// New creates the driver and selects its packager. It is called once, before the controller starts.
	New func(ctx context.Context, env Env) (Driver, Packager, error)
	// NewTransport creates the gateway's transport for upstreams whose Transport field is the driver's name.
	// The reader is uncached. NewTransport is nil if the gateway reaches the driver's upstreams by plain HTTP.
	NewTransport func(reader client.Reader) Transport
}

// Transport returns the RoundTripper for a remote upstream. It is called on every route change and must not block.
type Transport = func(remote routing.RemoteUpstream) http.RoundTripper

// Info is the static part of a Registration, which is usable without a cluster.
type Info struct {
	// Name is the value of a Serverless's spec.driver.
	Name string
	// IsDefault is true for the driver of a Serverless that omits spec.driver.
	IsDefault bool
	// IsDevOnly is true for a driver that runs under polyfn dev. All others run in a cluster's controller.
	IsDevOnly bool

	// Supported lists the implemented features. A Function that uses a feature in neither Supported nor
	// Inactive is rejected, so a new feature is rejected until the driver declares it.
	Supported []Feature
	// Inactive maps each feature that is accepted but has no effect to the reason. Status reports its use.
	Inactive map[Feature]string
	// Unsupported maps each remaining feature to the reason, a clause that can follow "because".
	Unsupported map[Feature]string
	// ValidateSpec checks the backend's other constraints. It must be a pure function, and may be nil.
	ValidateSpec func(Spec) field.ErrorList

	// Kinds are the kinds that the driver requires. Each is watched once the API server serves it, and an event
	// on an object labeled with meta.LabelFunction enqueues that Function.
	Kinds []client.Object
	// DerivedKinds are the kinds that other controllers create from the driver's objects. They are not watched.
	// polyfn describe lists them.
	DerivedKinds []client.Object
}

// Supports reports whether the driver implements feature.
func (i Info) Supports(feature Feature) bool { return slices.Contains(i.Supported, feature) }

// Validate returns an error for each field of s that the driver cannot run.
func (i Info) Validate(s Spec) field.ErrorList {
	var errs field.ErrorList
	for _, feature := range s.Features() {
		if _, isInactive := i.Inactive[feature]; isInactive || i.Supports(feature) {
			continue
		}
		detail := "the " + i.Name + " driver cannot do this"
		if reason := i.Unsupported[feature]; reason != "" {
			detail += ", because " + reason
		}
		errs = append(errs, field.Forbidden(field.NewPath(string(feature)), detail))
	}
	if i.ValidateSpec != nil {
		errs = append(errs, i.ValidateSpec(s)...)
	}
	return errs
}

// ListInactiveFeatures returns the features of s that the driver accepts but does not implement.
func (i Info) ListInactiveFeatures(s Spec) []Feature {
	return slices.DeleteFunc(s.Features(), func(feature Feature) bool {
		_, isInactive := i.Inactive[feature]
		return !isInactive
	})
}
