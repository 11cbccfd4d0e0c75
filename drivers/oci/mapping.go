package oci

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/polyfn/polyfn/api/oci/v1beta1"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/podspec"
	"github.com/polyfn/polyfn/core/protocol/shimenv"
	"github.com/polyfn/polyfn/drivers/oci/cloud"
)

const (
	reasonUnsupported = "Unsupported"
	maxConfigBytes    = 4096
	// loadTimeoutMargin is added to OCI's timeout, which includes loading the handler on a cold start. The shim
	// enforces the Function's timeout.
	loadTimeoutMargin = 30 * time.Second
)

var (
	memorySizes      = []int64{128, 256, 512, 1024, 2048, 3072}
	configKeyPattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// buildFunctionSpec converts revision r to a FunctionsFunctionSpec.
func buildFunctionSpec(p driver.Placement, r driver.Revision) (spec v1beta1.FunctionsFunctionSpec, err error) {
	_, digest, _ := strings.Cut(r.Artifact.Image, "@")
	if digest == "" || r.Artifact.TaggedImage == "" {
		return spec, driver.InProgress("Building", "revision %s has no image yet", r.ID)
	}
	spec.Image = r.Artifact.TaggedImage + "@" + digest

	timeout := p.Settings.ResolveTimeout(r)
	spec.TimeoutInSeconds = new(int32(math.Ceil(min(timeout+loadTimeoutMargin, cloud.MaxTimeout).Seconds())))
	var memoryErr, configErr error
	spec.MemoryInMBs, memoryErr = selectMemorySize(p.Settings.ResolveSize(r.Template))
	spec.Config, configErr = buildConfig(p, r, spec.MemoryInMBs)
	if err := cmp.Or(memoryErr, checkTimeout(timeout), configErr); err != nil {
		return spec, driver.Stalled(reasonUnsupported, "%w", err)
	}
	spec.ProvisionedConcurrency = new(computeProvisionedConcurrency(p.Scale.Min, spec.MemoryInMBs))
	return spec, nil
}

// selectMemorySize returns the smallest OCI memory size, in MiB, that is at least the memory of size.
func selectMemorySize(size driver.Size) (int64, error) {
	memoryBytes := cmp.Or(size.Resources.Limits.Memory().Value(), size.Resources.Requests.Memory().Value())
	for _, memoryMiB := range memorySizes {
		if memoryBytes <= memoryMiB<<20 {
			return memoryMiB, nil
		}
	}
	return 0, fmt.Errorf("OCI allows a function at most %d MiB of memory", slices.Max(memorySizes))
}

func checkTimeout(timeout time.Duration) error {
	if timeout > cloud.MaxTimeout {
		return fmt.Errorf("OCI allows a timeout of at most %.0f seconds, and this one is %.0f", cloud.MaxTimeout.Seconds(), timeout.Seconds())
	}
	return nil
}

// computeProvisionedConcurrency rounds minReplicas up to OCI's increment for memoryMiB. A minReplicas of 1 is every
// Function's default and maps to 0, to avoid billing for ten or more instances.
func computeProvisionedConcurrency(minReplicas int32, memoryMiB int64) int32 {
	if minReplicas <= 1 {
		return 0
	}
	step := int32(10)
	switch memoryMiB {
	case 128:
		step = 40
	case 256:
		step = 20
	}
	return int32(min((int64(minReplicas)+int64(step)-1)/int64(step), math.MaxInt32/int64(step))) * step //nolint:gosec // min bounds the product by math.MaxInt32.
}

func checkEnvName(name string) error {
	switch {
	case !configKeyPattern.MatchString(name):
		return fmt.Errorf("OCI allows only letters, digits and underscores in the name of a variable, unlike %q", name)
	case strings.HasPrefix(name, "FN_"):
		return fmt.Errorf("OCI reserves names that start with FN_, such as %q", name)
	}
	return nil
}

// buildConfig returns the environment of revision r as an OCI function config.
func buildConfig(p driver.Placement, r driver.Revision, memoryMiB int64) (map[string]string, error) {
	for _, name := range slices.Sorted(maps.Keys(r.Env)) {
		if r.Env[name].Secret {
			return nil, fmt.Errorf("variable %q comes from a Secret, and OCI shows a function's config in clear", name)
		}
		if err := checkEnvName(name); err != nil {
			return nil, err
		}
	}
	p.Settings.Runtime = removeClusterEndpoints(p.Settings.Runtime)
	config := podspec.BuildEnv(p, r)
	// Omit unusedNames and empty platform variables, because the config is limited to maxConfigBytes and a container
	// that serves one request at a time on a socket does not need them.
	unusedNames := []string{shimenv.EnvPort, shimenv.EnvAdminPort, shimenv.EnvDrainSeconds, shimenv.EnvCPUMillis}
	maps.DeleteFunc(config, func(name, value string) bool {
		_, isUserDefined := r.Env[name]
		return !isUserDefined && (value == "" || slices.Contains(unusedNames, name))
	})
	config[shimenv.EnvMemoryBytes] = strconv.FormatInt(memoryMiB<<20, 10)

	if computeConfigSize(config) > maxConfigBytes {
		delete(config, shimenv.EnvCACertificates) // The CA bundle is optional, and buildNotes reports its omission.
	}
	if size := computeConfigSize(config); size > maxConfigBytes {
		return nil, fmt.Errorf("the environment has %d bytes with the platform's own variables, and OCI allows %d", size, maxConfigBytes)
	}
	return config, nil
}

func computeConfigSize(config map[string]string) (size int) {
	for name, value := range config {
		size += len(name) + len(value)
	}
	return size
}

// isCABundleOmitted reports whether buildConfig omits the CA bundle of r to stay within maxConfigBytes.
func isCABundleOmitted(p driver.Placement, r driver.Revision, memoryMiB int64) bool {
	config, err := buildConfig(p, r, memoryMiB)
	p.Settings.Runtime = removeClusterEndpoints(p.Settings.Runtime)
	return err == nil && config[shimenv.EnvCACertificates] != podspec.BuildEnv(p, r)[shimenv.EnvCACertificates]
}

func removeClusterEndpoints(runtime driver.RuntimeSettings) driver.RuntimeSettings {
	for _, endpoint := range []*string{&runtime.TracesEndpoint, &runtime.MetricsEndpoint, &runtime.PublisherProxy} {
		if isClusterLocal(*endpoint) {
			*endpoint = ""
		}
	}
	return runtime
}

// isClusterLocal reports whether endpoint is the URL of a Service, which resolves only inside the cluster.
func isClusterLocal(endpoint string) bool {
	endpointURL, err := url.Parse(endpoint)
	return err == nil && strings.Contains(endpointURL.Hostname()+".", ".svc.")
}

// buildNotes describes where OCI's behaviour differs from the spec of revision r.
func buildNotes(p driver.Placement, r driver.Revision) []string {
	memoryMiB, err := selectMemorySize(p.Settings.ResolveSize(r.Template))
	if err != nil {
		return nil
	}
	warmNote := "keeps none warm"
	if count := computeProvisionedConcurrency(p.Scale.Min, memoryMiB); count > 0 {
		warmNote = fmt.Sprintf("keeps %d warm, which is the minimum of %d rounded up to its step", count, p.Scale.Min)
	}
	notes := []string{fmt.Sprintf("OCI starts an instance of %d MiB for each in-flight request, with no maximum, and %s", memoryMiB, warmNote)}
	if p.Settings.ResolveBodyLimit(r) > cloud.MaxPayload {
		notes = append(notes, fmt.Sprintf("OCI limits the bodies of requests and responses to %d MiB", cloud.MaxPayload>>20))
	}
	if isCABundleOmitted(p, r, memoryMiB) {
		notes = append(notes, fmt.Sprintf("the CA bundle is not used for telemetry and events, because OCI limits a function's config to %d bytes", maxConfigBytes))
	}
	runtime := p.Settings.Runtime
	for _, endpoint := range []string{runtime.TracesEndpoint, runtime.MetricsEndpoint, runtime.PublisherProxy} {
		if isClusterLocal(endpoint) {
			notes = append(notes, endpoint+" is not used, because OCI cannot reach cluster-local addresses")
		}
	}
	return notes
}
