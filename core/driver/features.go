package driver

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
)

// Feature is a behavior that only some drivers implement. Every driver implements inline source, literal env, env
// from ConfigMaps, a fixed replica count, timeouts and everything in the gateway, so these are not Features.
type Feature string

// These constants are the features that a Function can request. Each value is the path of the requesting field.
const (
	GitSource       Feature = "spec.source.gitRepository"
	ImageSource     Feature = "spec.source.image"
	Buildpacks      Feature = "spec.runtime"
	RuntimeImage    Feature = "spec.runtimeImageOverride"
	Sizes           Feature = "spec.resources"
	Autoscaling     Feature = "spec.replicas"
	SecretEnv       Feature = "spec.env.valueFrom.secretKeyRef"
	SecretEnvFrom   Feature = "spec.envFrom.secretRef"
	PodFieldEnv     Feature = "spec.env.valueFrom"
	SecretMounts    Feature = "spec.secretMounts"
	PodLabels       Feature = "spec.labels"
	PodAnnotations  Feature = "spec.annotations"
	PodSecurity     Feature = "spec.podSecurityContext"
	ProcessSecurity Feature = "spec.containerSecurityContext"
	ServiceAccount  Feature = "spec.serviceAccountName"
	AllowFrom       Feature = "spec.allowFrom"
	Schedules       Feature = "spec.schedules"
	Eventing        Feature = "spec.eventing"
	Dapr            Feature = "spec.dapr"
)

// These constants are the capabilities of a backend. No field requests them, so they never fail validation.
const (
	// Pods means that replicas are pods in the Function's namespace, and that nodes pull their images.
	Pods Feature = "Replicas are pods"
	// DirectService means that the Function's Service can select its pods, bypassing the gateway.
	DirectService Feature = "Service selects the pods"
	// DirectConnections means that no proxy is between the gateway and a container, so trailers and content
	// encodings pass unchanged.
	DirectConnections Feature = "Direct connections to containers"
	// CoreAutoscaler means that the driver implements Scaler.
	CoreAutoscaler Feature = "Scaled by Polyfn's autoscaler"
	// WarmPods means that a warm pod serves a revision while it scales from zero.
	WarmPods Feature = "Warm pods"
	// Streaming means that the client receives a response while the handler writes it.
	Streaming Feature = "Streamed responses"
	// Logs means that polyfn logs can read the handler's output.
	Logs Feature = "Logs in the CLI"
	// Draining means that a removed replica stops as soon as its in-flight requests have completed.
	Draining Feature = "Replica draining"
)

// ListFeatures returns all features and capabilities, in the order of the documentation.
func ListFeatures() []Feature {
	return []Feature{
		GitSource, ImageSource, Buildpacks, RuntimeImage, Sizes, Autoscaling, SecretEnv, SecretEnvFrom, PodFieldEnv,
		SecretMounts, PodLabels, PodAnnotations, PodSecurity, ProcessSecurity, ServiceAccount, AllowFrom, Schedules,
		Eventing, Dapr,
		Pods, DirectService, DirectConnections, CoreAutoscaler, WarmPods, Streaming, Logs, Draining,
	}
}

// Features returns the features that s uses, in sorted order.
func (s Spec) Features() []Feature {
	t := s.Template
	hasEnvSource := func(match func(*corev1.EnvVarSource) bool) bool {
		return slices.ContainsFunc(t.Env, func(e corev1.EnvVar) bool { return e.ValueFrom != nil && match(e.ValueFrom) })
	}
	var features []Feature
	for feature, isUsed := range map[Feature]bool{
		GitSource:       t.Source.GitRepository != nil,
		ImageSource:     t.Source.Image != nil,
		Buildpacks:      t.Runtime == v1alpha2.Buildpacks,
		RuntimeImage:    t.RuntimeImageOverride != "",
		Sizes:           t.Size.Profile != "" || t.BuildSize.Profile != "",
		Autoscaling:     s.Scale.Autoscaled(),
		SecretEnv:       hasEnvSource(func(v *corev1.EnvVarSource) bool { return v.SecretKeyRef != nil }),
		SecretEnvFrom:   slices.ContainsFunc(t.EnvFrom, func(e corev1.EnvFromSource) bool { return e.SecretRef != nil }),
		PodFieldEnv:     hasEnvSource(func(v *corev1.EnvVarSource) bool { return v.SecretKeyRef == nil && v.ConfigMapKeyRef == nil }),
		SecretMounts:    len(t.SecretMounts) > 0,
		PodLabels:       len(t.Labels) > 0,
		PodAnnotations:  len(t.Annotations) > 0,
		PodSecurity:     t.PodSecurityContext != nil,
		ProcessSecurity: t.ContainerSecurityContext != nil,
		ServiceAccount:  t.ServiceAccountName != "",
		AllowFrom:       len(s.Triggers.AllowFrom) > 0,
		Schedules:       len(s.Triggers.Schedules) > 0,
		Eventing:        s.Triggers.Eventing != nil,
		Dapr:            t.Dapr != nil,
	} {
		if isUsed {
			features = append(features, feature)
		}
	}
	slices.Sort(features)
	return features
}
