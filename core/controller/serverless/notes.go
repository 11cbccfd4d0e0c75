package serverless

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/protocol/shimenv"
)

// buildNotes returns a note for each field that is set but has no effect.
func buildNotes(spec *v1alpha1.ServerlessSpec, settings driver.Settings) []string {
	registry := ptr.Deref(spec.DockerRegistry, v1alpha1.DockerRegistry{})
	secretName := cmp.Or(registry.ExternalDockerRegistrySecretName, registry.SecretName)
	isExternalRegistry := settings.Registry.SecretName != ""
	var notes []string
	for note, isApplicable := range map[string]bool{
		"webhookLogLevel has no effect: there is no webhook":                                      spec.WebhookLogLevel != "",
		"functionRequeueDuration has no effect: changes are watched; see build.gitPollSeconds":    spec.FunctionRequeueDuration != "",
		"healthzLivenessTimeout has no effect: liveness does not wait for a reconcile":            spec.HealthzLivenessTimeout != "",
		"targetCPUUtilizationPercentage has no effect: autoscaling uses in-flight requests":       spec.TargetCPUUtilizationPercentage != "",
		"functionBuildExecutorArgs has no effect: images are assembled without an executor":       spec.FunctionBuildExecutorArgs != "",
		"enableNetworkPolicies has no effect: NetworkPolicies are always installed":               spec.EnableNetworkPolicies != nil,
		"dockerRegistry.gateway has no effect: the internal registry is not used":                 registry.Gateway != "" && isExternalRegistry,
		"the registry Secret " + secretName + " is unused: dockerRegistry.enableInternal is true": secretName != "" && !isExternalRegistry,
		"the CA bundle exceeds 120 KiB, so Functions do not use it for telemetry and events":      len(settings.CABundle) > shimenv.MaxCACertificatesBytes,
	} {
		if isApplicable {
			notes = append(notes, note)
		}
	}
	slices.Sort(notes)
	return notes
}

// validateAliases returns an error for each pair of alias fields in spec with different values. It covers only the
// fields that package resolve does not read.
func validateAliases(spec *v1alpha1.ServerlessSpec) field.ErrorList {
	var fieldErrors field.ErrorList
	addConflict := func(firstField, secondField string) {
		fieldErrors = append(fieldErrors, field.Forbidden(field.NewPath(secondField), "disagrees with "+firstField+"; keep one"))
	}
	if spec.ControllerLogLevel != "" && spec.LogLevel != "" && spec.ControllerLogLevel != spec.LogLevel {
		addConflict("spec.controllerLogLevel", "spec.logLevel")
	}
	for _, configuredEndpoints := range [][]endpoint{listEventingEndpoints(spec), listTracingEndpoints(spec)} {
		if len(configuredEndpoints) > 1 && configuredEndpoints[0].url != configuredEndpoints[1].url {
			addConflict(configuredEndpoints[0].source, configuredEndpoints[1].source)
		}
	}
	return fieldErrors
}
