package resolve

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
)

// Settings resolves a Serverless. Discovered values, such as endpoints, come from its status. Two alias fields
// that conflict are an error, and the first is used.
func Settings(serverless *v1alpha1.Serverless) (driver.Settings, field.ErrorList) {
	var errs errorCollector
	s, status := &serverless.Spec, &serverless.Status
	settings := driver.Settings{
		Name:      serverless.Name,
		Namespace: serverless.Namespace,
		Driver:    cmp.Or(s.Driver, "kyma"),
		Runtime: driver.RuntimeSettings{
			DefaultSize: Preset(mergeAliases(&errs, "M",
				"defaultFunctionRuntimePreset", s.DefaultFunctionRuntimePreset, "defaultRuntimePodPreset", s.DefaultRuntimePodPreset)),
			DefaultTimeoutSeconds: mergeAliases(&errs, 180,
				"functionTimeoutSeconds", ptr.Deref(s.FunctionTimeoutSeconds, 0), "functionTimeoutSec", parseDigits(s.FunctionTimeoutSec)),
			MaxBodyBytes: mergeAliases(&errs, 32<<20,
				"maxRequestPayloadSize", parseByteSize(s.MaxRequestPayloadSize, &errs), "functionRequestBodyLimitMb", int64(parseDigits(s.FunctionRequestBodyLimitMb))<<20),
			TracesEndpoint:  status.TracingEndpoint,
			MetricsEndpoint: status.MetricsEndpoint,
			PublisherProxy:  status.EventingEndpoint,
			Pods:            ptr.Deref(s.Pods, v1alpha1.Pods{}),
		},
		Images:              resolveImages(s.Runtimes, &errs),
		Build:               resolveBuild(s, status, &errs),
		NodeArchitectures:   status.NodeArchitectures,
		Registry:            resolveRegistry(serverless, &errs),
		WarmPods:            ptr.Deref(s.WarmPods, 1),
		Spec:                *s,
		Exposure:            ptr.Deref(s.Exposure, v1alpha1.Exposure{}),
		Address:             status.Exposure,
		AllowFrom:           s.AllowFrom,
		AllowLocalAddresses: s.AllowLocalAddresses,
		CABundle:            status.CABundle,
	}
	settings.Exposure.ServiceType = cmp.Or(settings.Exposure.ServiceType, v1alpha1.ServiceClusterIP)
	if s.AllowFrom == nil {
		settings.AllowFrom = []string{"kyma-system", "knative-eventing"}
	}
	return settings, field.ErrorList(errs)
}

func resolveBuild(s *v1alpha1.ServerlessSpec, status *v1alpha1.ServerlessStatus, errs *errorCollector) driver.BuildSettings {
	b := ptr.Deref(s.Build, v1alpha1.Build{})
	storage := ptr.Deref(cmp.Or(b.EphemeralStorage, status.DefaultBuildEphemeralStorage), resource.Quantity{})
	if storage.Sign() < 0 {
		errs.addInvalid(specPath("build", "ephemeralStorage"), storage.String(), "must not be negative")
	}
	return driver.BuildSettings{
		DefaultSize: Preset(mergeAliases(errs, "normal",
			"defaultFunctionBuildPreset", s.DefaultFunctionBuildPreset, "defaultBuildJobPreset", s.DefaultBuildJobPreset)),
		MaxParallel: mergeAliases(errs, 5,
			"maxParallelFunctionBuilds", ptr.Deref(s.MaxParallelFunctionBuilds, 0), "functionBuildMaxSimultaneousJobs", parseDigits(s.FunctionBuildMaxSimultaneousJobs)),
		Env:             b.Env,
		BuilderImage:    b.BuilderImage,
		GitPollInterval: time.Duration(ptr.Deref(b.GitPollSeconds, 30)) * time.Second,

		BaseImagePullSecretName: b.BaseImagePullSecretName,
		EphemeralStorage:        storage,
	}
}

func resolveRegistry(serverless *v1alpha1.Serverless, errs *errorCollector) driver.RegistrySettings {
	r := ptr.Deref(serverless.Spec.DockerRegistry, v1alpha1.DockerRegistry{})
	secret := mergeAliases(errs, "",
		"dockerRegistry.externalDockerRegistrySecretName", r.ExternalDockerRegistrySecretName, "dockerRegistry.secretName", r.SecretName)
	if ptr.Deref(r.EnableInternal, secret == "") {
		return driver.RegistrySettings{PullAddress: serverless.Status.RegistryPullAddress}
	}
	if secret == "" {
		errs.add(field.Required(specPath("dockerRegistry", "externalDockerRegistrySecretName"), "images need a registry when enableInternal is false"))
	}
	return driver.RegistrySettings{SecretName: secret}
}

func resolveImages(overrides map[string]v1alpha1.RuntimeImages, errs *errorCollector) map[v1alpha2.Runtime]v1alpha1.RuntimeImages {
	newOfficialImages := func(name string) v1alpha1.RuntimeImages {
		return v1alpha1.RuntimeImages{Image: "docker.io/library/" + name + "-slim", BuildImage: "docker.io/library/" + name}
	}
	imagesByRuntime := map[v1alpha2.Runtime]v1alpha1.RuntimeImages{
		v1alpha2.NodeJS20:  newOfficialImages("node:20"),
		v1alpha2.NodeJS22:  newOfficialImages("node:22"),
		v1alpha2.NodeJS24:  newOfficialImages("node:24"),
		v1alpha2.NodeJS26:  newOfficialImages("node:26"),
		v1alpha2.Python312: newOfficialImages("python:3.12"),
	}
	for _, name := range slices.Sorted(maps.Keys(overrides)) {
		override := overrides[name]
		defaultImages, isKnown := imagesByRuntime[v1alpha2.Runtime(name)]
		if !isKnown {
			errs.add(field.NotSupported(specPath("runtimes"), name, v1alpha2.HandlerRuntimes()))
			continue
		}
		// Native modules must match the runtime image, so a custom image is also the default build image.
		imagesByRuntime[v1alpha2.Runtime(name)] = v1alpha1.RuntimeImages{
			Image:      cmp.Or(override.Image, defaultImages.Image),
			BuildImage: cmp.Or(override.BuildImage, override.Image, defaultImages.BuildImage),
		}
	}
	return imagesByRuntime
}

// mergeAliases returns first, else second, else fallback. It adds an error if both are set and differ.
func mergeAliases[T comparable](errs *errorCollector, fallback T, firstName string, first T, secondName string, second T) T {
	var zeroValue T
	if first != zeroValue && second != zeroValue && first != second {
		errs.add(field.Forbidden(specPath(secondName), fmt.Sprintf("disagrees with spec.%s; keep one", firstName)))
	}
	return cmp.Or(first, second, fallback)
}

// parseDigits parses digits, which the CRD restricts to a short decimal number. It returns 0 if digits is empty.
func parseDigits(digits string) int32 {
	value, _ := strconv.ParseInt(digits, 10, 32)
	return int32(value)
}

// parseByteSize parses text as a byte count: 2MB is 2,000,000, and 2Mi or 2MiB is 2,097,152.
func parseByteSize(text string, errs *errorCollector) int64 {
	if text == "" {
		return 0
	}
	quantity, err := resource.ParseQuantity(strings.NewReplacer(" ", "", "B", "", "Ki", "Ki", "ki", "Ki", "K", "k").Replace(text))
	if err != nil || quantity.Sign() <= 0 {
		errs.addInvalid(specPath("maxRequestPayloadSize"), text, "must be a size such as 2MB or 2Mi")
		return 0
	}
	return quantity.Value()
}
