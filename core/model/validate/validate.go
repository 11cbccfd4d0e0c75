// Package validate runs a cluster's validation of manifests offline: the CRD's schema and CEL rules, then package
// resolve, then the driver's allow-list.
package validate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/model/resolve"
)

// Validator checks the kinds that Polyfn defines.
type Validator struct {
	schemas map[schema.GroupKind]*kindSchema
	drivers []driver.Info
	target  *driver.Info
}

// New returns a Validator that checks Functions for the driver named target. If target is empty, it skips the
// driver-specific checks.
func New(target string, drivers ...driver.Info) (*Validator, error) {
	schemas, err := loadSchemas()
	if err != nil {
		return nil, err
	}
	v := &Validator{schemas: schemas, drivers: drivers}
	var names []string
	for _, candidate := range drivers {
		if names = append(names, candidate.Name); candidate.Name == target {
			v.target = &candidate
		}
	}
	if target != "" && v.target == nil {
		return nil, fmt.Errorf("no driver %q: choose from %s", target, strings.Join(names, ", "))
	}
	return v, nil
}

// Check returns all validation errors of object. For a kind that is not Polyfn's, checked is false.
func (v *Validator) Check(ctx context.Context, object *unstructured.Unstructured) (errs field.ErrorList, checked bool) {
	kind := object.GroupVersionKind()
	schema, isKnown := v.schemas[kind.GroupKind()]
	if !isKnown {
		errs = v.checkSimilarKinds(kind)
		return errs, len(errs) > 0
	}
	if errs = schema.validateObject(ctx, object); len(errs) > 0 {
		return errs, true
	}
	switch kind.Kind {
	case v1alpha2.FunctionKind:
		errs = checkTyped(object, v.checkFunction)
	case v1alpha1.ServerlessKind:
		errs = checkTyped(object, func(serverless *v1alpha1.Serverless) field.ErrorList {
			_, errs := resolve.Settings(serverless)
			return errs
		})
	}
	return errs, true
}

// checkSimilarKinds rejects a misspelled apiVersion or kind, which would otherwise be skipped as a foreign kind.
func (v *Validator) checkSimilarKinds(kind schema.GroupVersionKind) field.ErrorList {
	for knownKind, schema := range v.schemas {
		expected := knownKind.WithVersion(schema.version).GroupVersion().String()
		if knownKind.Kind == kind.Kind {
			return field.ErrorList{field.Invalid(field.NewPath("apiVersion"), kind.GroupVersion().String(),
				"must be "+expected+"; `polyfn convert` takes a Zenith Function")}
		}
		if knownKind.Group == kind.Group && isSimilar(kind.Kind, knownKind.Kind) {
			return field.ErrorList{field.Invalid(field.NewPath("kind"), kind.Kind, "did you mean "+knownKind.Kind+"?")}
		}
	}
	return nil
}

func checkTyped[T any](object *unstructured.Unstructured, validateObject func(*T) field.ErrorList) field.ErrorList {
	typedObject := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typedObject); err != nil {
		return field.ErrorList{field.Invalid(field.NewPath("spec"), field.OmitValueType{}, err.Error())}
	}
	return validateObject(typedObject)
}

func (v *Validator) checkFunction(function *v1alpha2.Function) field.ErrorList {
	settings, _ := resolve.Settings(&v1alpha1.Serverless{}) // The defaults are valid.
	spec, errs := resolve.Function(function, settings)
	if v.target == nil {
		return errs
	}
	rejections := validateForDriver(*v.target, spec)
	for _, rejection := range rejections {
		var supportingDrivers []string
		for _, otherDriver := range v.drivers {
			if !slices.ContainsFunc(validateForDriver(otherDriver, spec), func(err *field.Error) bool { return err.Field == rejection.Field }) {
				supportingDrivers = append(supportingDrivers, otherDriver.Name)
			}
		}
		if len(supportingDrivers) > 0 {
			rejection.Detail += "; drivers that can: " + strings.Join(supportingDrivers, ", ")
		}
	}
	return append(errs, rejections...)
}

func validateForDriver(backend driver.Info, spec driver.Spec) field.ErrorList {
	spec.Settings.Driver = backend.Name
	return backend.Validate(spec)
}
