package oci

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/polyfn/polyfn/core/driver"
)

// validateSpec checks s against OCI's limits. Apply checks the limits that depend on values from referenced ConfigMaps.
func validateSpec(s driver.Spec) field.ErrorList {
	var errs field.ErrorList
	specPath := field.NewPath("spec")
	addForbiddenError := func(path *field.Path, err error) {
		if err != nil {
			errs = append(errs, field.Forbidden(path, err.Error()))
		}
	}

	size := s.Settings.ResolveSize(s.Template)
	_, err := selectMemorySize(size)
	addForbiddenError(specPath.Child("resources"), err)
	if resources := size.Resources; size.Profile == driver.CustomProfile && (!resources.Limits.Cpu().IsZero() || !resources.Requests.Cpu().IsZero()) {
		errs = append(errs, field.Forbidden(specPath.Child("resources"), "OCI has no setting for CPU; specify only memory, or a profile"))
	}
	if s.Scale.Max == 0 {
		errs = append(errs, field.Forbidden(specPath.Child("replicas"), "OCI cannot stop a function from running"))
	}

	literalEnvRevision := driver.Revision{Template: s.Template, Env: map[string]driver.EnvValue{}}
	for i, variable := range s.Template.Env {
		addForbiddenError(specPath.Child("env").Index(i).Child("name"), checkEnvName(variable.Name))
		literalEnvRevision.Env[variable.Name] = driver.EnvValue{Value: variable.Value}
	}
	addForbiddenError(specPath.Child("timeoutSeconds"), checkTimeout(s.Settings.ResolveTimeout(literalEnvRevision)))
	return append(errs, checkServerless(s.Settings)...)
}

func checkServerless(s driver.Settings) (errs field.ErrorList) {
	addRequirementError := func(requirement string) {
		errs = append(errs, field.Invalid(field.NewPath("spec", "serverlessName"), s.Name, "the oci driver needs this Serverless to have "+requirement))
	}
	switch {
	case s.Spec.OCI == nil:
		addRequirementError("spec.oci")
	case s.Spec.OCI.ApplicationID == "" && (s.Spec.OCI.CompartmentID == "" || len(s.Spec.OCI.SubnetIDs) == 0):
		addRequirementError("oci.applicationId, or oci.compartmentId and oci.subnetIds")
	}
	if s.Registry.SecretName == "" {
		addRequirementError("an external registry in dockerRegistry: OCI pulls only from its own")
	}
	return errs
}
