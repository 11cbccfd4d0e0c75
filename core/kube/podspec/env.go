package podspec

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/protocol/shimenv"
)

// ResolvePort returns the port on which a revision serves requests. A program without the shim listens on PORT,
// which the author's env or else spec.dapr.appPort overrides. For a handler, PORT has no effect.
func ResolvePort(r driver.Revision) int32 {
	configuredPort, err := strconv.ParseUint(r.Env[shimenv.EnvPort].Value, 10, 16)
	switch dapr := r.Template.Dapr; {
	case r.Template.HasShim():
		return shimenv.DefaultPort
	case err == nil && configuredPort != 0:
		return int32(configuredPort)
	case dapr != nil && dapr.AppPort != 0:
		return dapr.AppPort
	default:
		return shimenv.DefaultPort
	}
}

// BuildEnv returns the environment of a revision's container, Secret values included. It omits variables that come
// from the pod's fields.
func BuildEnv(p driver.Placement, r driver.Revision) map[string]string {
	env := make(map[string]string, len(r.Env))
	for name, value := range r.Env {
		env[name] = value.Value
	}
	maps.Copy(env, buildPlatformEnv(p, r))
	return env
}

// buildEnvVars lists the platform's variables first, so that r.Template.Env can reference them as $(NAME).
func buildEnvVars(p driver.Placement, r driver.Revision) []corev1.EnvVar {
	platformVars := buildPlatformEnv(p, r)
	vars := buildHomeEnv(p, r)
	for _, name := range slices.Sorted(maps.Keys(platformVars)) {
		vars = append(vars, corev1.EnvVar{Name: name, Value: strings.ReplaceAll(platformVars[name], "$", "$$")})
	}
	// The kubelet uses the last of two variables with the same name, but server-side apply rejects duplicates.
	lastIndexByName := map[string]int{}
	for i, v := range r.Template.Env {
		lastIndexByName[v.Name] = i
	}
	for i, v := range r.Template.Env {
		if _, isReserved := platformVars[v.Name]; !isReserved && lastIndexByName[v.Name] == i {
			vars = append(vars, v)
		}
	}
	return vars
}

// buildHomeEnv sets HOME for a handler that runs as p.AssignedIDs.UserID, which has no entry in the image's
// /etc/passwd. It returns nil if r sets HOME, or if r has no shim, because a program's image may set HOME.
func buildHomeEnv(p driver.Placement, r driver.Revision) []corev1.EnvVar {
	const name = "HOME"
	_, isResolved := r.Env[name]
	isDeclared := slices.ContainsFunc(r.Template.Env, func(v corev1.EnvVar) bool { return v.Name == name })
	if p.AssignedIDs == nil || !r.Template.HasShim() || isResolved || isDeclared {
		return nil
	}
	return []corev1.EnvVar{{Name: name, Value: tmpDir}}
}

// buildPlatformEnv returns the variables that the platform sets. It omits each overridable variable that r sets.
func buildPlatformEnv(p driver.Placement, r driver.Revision) map[string]string {
	runtime := p.Settings.Runtime
	vars := map[string]string{
		shimenv.EnvName:            p.Function.Name,
		shimenv.EnvNamespace:       p.Function.Namespace,
		shimenv.EnvTracesEndpoint:  runtime.TracesEndpoint,
		shimenv.EnvMetricsEndpoint: runtime.MetricsEndpoint,
		shimenv.EnvPublisherProxy:  runtime.PublisherProxy,
	}
	for name := range r.Env {
		delete(vars, name)
	}
	for _, v := range r.Template.Env {
		delete(vars, v.Name)
	}

	port := strconv.Itoa(int(ResolvePort(r)))
	if !r.Template.HasShim() {
		vars[shimenv.EnvPort] = port
		return vars
	}
	vars[shimenv.EnvFuncPort] = port
	vars[shimenv.EnvRuntime] = string(r.Template.Runtime)
	vars[shimenv.EnvTimeout] = strconv.FormatFloat(p.Settings.ResolveTimeout(r).Seconds(), 'f', -1, 64)
	vars[shimenv.EnvMaxBodyBytes] = strconv.FormatInt(runtime.MaxBodyBytes, 10)
	vars[shimenv.EnvDrainSeconds] = strconv.Itoa(drainSeconds)
	// Set the CA bundle only for HTTPS endpoints, so that a change to it does not restart other pods.
	if bundle := p.Settings.CABundle; bundle != "" && len(bundle) <= shimenv.MaxCACertificatesBytes && hasHTTPSEndpoint(vars, r) {
		vars[shimenv.EnvCACertificates] = bundle
	}
	if r.Template.Dapr != nil {
		vars[shimenv.EnvDapr] = "true"
	}
	limits := p.Settings.ResolveSize(r.Template).Resources.Limits
	if cpu := limits.Cpu(); !cpu.IsZero() {
		vars[shimenv.EnvCPUMillis] = strconv.FormatInt(cpu.MilliValue(), 10)
	}
	if memory := limits.Memory(); !memory.IsZero() {
		vars[shimenv.EnvMemoryBytes] = strconv.FormatInt(memory.Value(), 10)
	}
	return vars
}

// hasHTTPSEndpoint reports whether a telemetry or event endpoint in platformVars or r.Env has the scheme https.
func hasHTTPSEndpoint(platformVars map[string]string, r driver.Revision) bool {
	return slices.ContainsFunc([]string{shimenv.EnvTracesEndpoint, shimenv.EnvMetricsEndpoint, shimenv.EnvPublisherProxy}, func(name string) bool {
		return strings.HasPrefix(strings.ToLower(cmp.Or(platformVars[name], r.Env[name].Value)), "https://")
	})
}
