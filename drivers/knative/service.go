package knative

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"knative.dev/serving/pkg/apis/autoscaling"
	"knative.dev/serving/pkg/apis/serving"
	servingv1 "knative.dev/serving/pkg/apis/serving/v1"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/podspec"
	"github.com/polyfn/polyfn/core/protocol/shimenv"
)

const (
	labelVisibility = "networking.knative.dev/visibility"
	// maxTimeout is the largest request timeout that Knative allows by default.
	maxTimeout = 600 * time.Second
	// timeoutMargin is added to the Function's timeout, so that the shim returns its timeout error before Knative's
	// proxy times out.
	timeoutMargin = 5 * time.Second
)

func buildService(p driver.Placement, r driver.Revision) *servingv1.Service {
	pod := buildPodTemplate(p, r)
	maps.Copy(pod.Annotations, buildScalingAnnotations(p.Scale))
	timeout := min(p.Settings.ResolveTimeout(r)+timeoutMargin, maxTimeout)

	// Knative propagates these labels to every object it creates. External requests arrive only through the gateway.
	service := &servingv1.Service{ObjectMeta: p.ObjectMeta(driver.ChildName(p.Function.Name, r.ID), map[string]string{labelVisibility: serving.VisibilityClusterLocal})}
	service.Spec.Template = servingv1.RevisionTemplateSpec{
		ObjectMeta: pod.ObjectMeta,
		Spec:       servingv1.RevisionSpec{PodSpec: pod.Spec, TimeoutSeconds: new(int64(math.Ceil(timeout.Seconds())))},
	}
	return service
}

// buildPodTemplate returns the pod template that all cluster drivers share, restricted to the fields that Knative
// admits without a feature flag.
func buildPodTemplate(p driver.Placement, r driver.Revision) corev1.PodTemplateSpec {
	pod := podspec.BuildTemplate(p, r)
	// With meta.LabelRevision, the gateway and the Function's Service would send requests directly to the pod,
	// bypassing Knative's concurrency metrics.
	delete(pod.Labels, meta.LabelRevision)

	container, podSecurity := &pod.Spec.Containers[0], pod.Spec.SecurityContext
	containerSecurity := container.SecurityContext
	containerSecurity.RunAsUser = cmp.Or(containerSecurity.RunAsUser, podSecurity.RunAsUser)
	containerSecurity.RunAsGroup = cmp.Or(containerSecurity.RunAsGroup, podSecurity.RunAsGroup)
	containerSecurity.SeccompProfile = cmp.Or(containerSecurity.SeccompProfile, podSecurity.SeccompProfile)
	pod.Spec.SecurityContext = nil
	// Knative admits a nodeSelector only with a feature flag, so the architecture selector is kept only if a node's
	// architecture differs from r.Artifact.Architecture.
	isIncompatible := func(architecture string) bool { return architecture != r.Artifact.Architecture }
	if r.Artifact.Architecture == "" || !slices.ContainsFunc(p.Settings.NodeArchitectures, isIncompatible) {
		pod.Spec.NodeSelector = p.Settings.Runtime.Pods.NodeSelector
	}

	// Knative's queue-proxy probes the single port, more often than a kubelet can, and drains the pod.
	container.Ports = []corev1.ContainerPort{{ContainerPort: podspec.ResolvePort(r), Protocol: corev1.ProtocolTCP}}
	container.ReadinessProbe, container.LivenessProbe, container.Lifecycle = nil, nil, nil
	pod.Spec.TerminationGracePeriodSeconds = nil
	container.Env = slices.DeleteFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == shimenv.EnvPort })
	return pod
}

func buildScalingAnnotations(s driver.Scale) map[string]string {
	annotations := map[string]string{
		autoscaling.MinScaleAnnotationKey: strconv.Itoa(int(s.Min)),
		autoscaling.MaxScaleAnnotationKey: strconv.Itoa(int(s.Max)),
	}
	if !s.Autoscaled() {
		return annotations
	}
	annotations[autoscaling.TargetAnnotationKey] = strconv.Itoa(int(s.TargetConcurrency))
	annotations[autoscaling.TargetUtilizationPercentageKey] = "100"
	if s.Min == 0 {
		// Knative deletes the last pod after window plus the retention period, so the retention period is the remainder
		// of s.IdleTimeout.
		window := min(max(s.IdleTimeout, autoscaling.WindowMin), time.Minute)
		annotations[autoscaling.WindowAnnotationKey] = window.String()
		annotations[autoscaling.ScaleToZeroPodRetentionPeriodKey] = max(s.IdleTimeout-window, 0).String()
	}
	return annotations
}
