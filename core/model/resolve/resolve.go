// Package resolve converts a Function and its Serverless into one driver.Spec. Defaults, presets and alias fields
// are resolved here and nowhere else. All its functions are pure.
package resolve

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
)

// Function resolves fn, which must have passed its CRD's validation, and checks the constraints that a schema cannot
// express. The Spec shares memory with fn. If there are errors, each invalid part of the Spec has its default value.
func Function(fn *v1alpha2.Function, settings driver.Settings) (driver.Spec, field.ErrorList) {
	var errs errorCollector
	if fn.Namespace == meta.SystemNamespace {
		errs.add(field.Forbidden(field.NewPath("metadata", "namespace"), "Functions cannot run in the namespace of the platform's Secrets"))
	}
	spec := driver.Spec{
		Template: resolveTemplate(fn, &errs),
		Scale:    resolveScale(&fn.Spec, &errs),
		Triggers: resolveTriggers(&fn.Spec, &errs),
		Settings: settings,
	}
	if dapr := spec.Template.Dapr; dapr != nil && len(dapr.Subscriptions) > 0 && spec.Scale.Autoscaled() && spec.Scale.Min == 0 {
		spec.Scale.Min = 1
		spec.Notes = append(spec.Notes, "spec.replicas.min is raised to 1: a Dapr sidecar fetches its own events, so no event would scale the Function from zero")
	}
	return spec, field.ErrorList(errs)
}

// errorCollector accumulates field errors, so that one apply reports all of them.
type errorCollector field.ErrorList

func (f *errorCollector) add(errs ...*field.Error) { *f = append(*f, errs...) }

// addInvalid adds an Invalid error for each of violations, as returned by the Kubernetes name validators.
func (f *errorCollector) addInvalid(path *field.Path, value any, violations ...string) {
	for _, violation := range violations {
		f.add(field.Invalid(path, value, violation))
	}
}

func specPath(names ...string) *field.Path { return field.NewPath("spec", names...) }
