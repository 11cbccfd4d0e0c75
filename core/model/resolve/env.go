package resolve

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/polyfn/polyfn/core/driver"
)

// IsReservedEnv reports whether name is reserved for the platform. The CRD's validation rule lists the same names.
func IsReservedEnv(name string) bool {
	switch name {
	case "FUNC_RUNTIME", "FUNC_HANDLER", "FUNC_PORT", "FUNC_HANDLER_SOURCE", "FUNC_HANDLER_DEPENDENCIES",
		"MOD_NAME", "NODE_PATH", "PYTHONPATH", "FN_LISTENER":
		return true
	}
	return strings.HasPrefix(name, "POLYFN_")
}

func checkEnv(t driver.Template, errs *errorCollector) {
	for i, variable := range t.Env {
		fieldPath := specPath("env").Index(i)
		errs.addInvalid(fieldPath.Child("name"), variable.Name, validation.IsEnvVarName(variable.Name)...)
		if IsReservedEnv(variable.Name) || variable.Name == "PORT" && !t.HasShim() {
			errs.add(field.Forbidden(fieldPath.Child("name"), variable.Name+" is reserved"))
		}
		if variable.ValueFrom != nil {
			checkValueFrom(variable, fieldPath.Child("valueFrom"), errs)
		}
	}
	for i, envSource := range t.EnvFrom {
		fieldPath := specPath("envFrom").Index(i)
		switch {
		case (envSource.SecretRef == nil) == (envSource.ConfigMapRef == nil):
			errs.add(field.Required(fieldPath, "set exactly one of secretRef and configMapRef"))
		case envSource.SecretRef != nil:
			checkName(fieldPath.Child("secretRef"), envSource.SecretRef.Name, errs)
		default:
			checkName(fieldPath.Child("configMapRef"), envSource.ConfigMapRef.Name, errs)
		}
		if envSource.Prefix != "" {
			errs.addInvalid(fieldPath.Child("prefix"), envSource.Prefix, validation.IsEnvVarName(envSource.Prefix)...)
		}
	}
}

func checkValueFrom(variable corev1.EnvVar, fieldPath *field.Path, errs *errorCollector) {
	envSource := variable.ValueFrom
	sources := []bool{envSource.SecretKeyRef != nil, envSource.ConfigMapKeyRef != nil, envSource.FieldRef != nil, envSource.ResourceFieldRef != nil}
	switch {
	case envSource.FileKeyRef != nil:
		errs.add(field.Forbidden(fieldPath.Child("fileKeyRef"), "a Function's pods have no volume to read it from"))
	case len(slices.DeleteFunc(sources, func(set bool) bool { return !set })) != 1 || variable.Value != "":
		errs.add(field.Forbidden(fieldPath, "set either value or exactly one source"))
	case envSource.SecretKeyRef != nil:
		checkName(fieldPath.Child("secretKeyRef"), envSource.SecretKeyRef.Name, errs)
	case envSource.ConfigMapKeyRef != nil:
		checkName(fieldPath.Child("configMapKeyRef"), envSource.ConfigMapKeyRef.Name, errs)
	}
}

func checkName(reference *field.Path, name string, errs *errorCollector) {
	errs.addInvalid(reference.Child("name"), name, validation.IsDNS1123Subdomain(name)...)
}
