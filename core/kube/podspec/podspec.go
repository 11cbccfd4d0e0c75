// Package podspec builds the pod template of a revision, and reads the cause of a failure from a pod's status. All
// its functions are pure.
package podspec

import (
	"cmp"
	"maps"
	"math"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/protocol/shimenv"
)

// ContainerName is the name of the container that runs the author's code.
const ContainerName = "function"

// LabelUID holds the UID of the Function that owns a pod.
const LabelUID = kymaLabelPrefix + "uuid"

const (
	annotationConfigDigest = "polyfn.io/values"
	kymaLabelPrefix        = "serverless.kyma-project.io/"
	tmpDir                 = "/tmp"

	// drainSeconds is the period for which a terminating pod still accepts requests, because its endpoint's removal
	// reaches proxies asynchronously.
	drainSeconds = 3
	// graceMarginSeconds is added to the request timeout in the termination grace period.
	graceMarginSeconds = 30
)

// BuildTemplate returns the pod template of revision r.
func BuildTemplate(p driver.Placement, r driver.Revision) corev1.PodTemplateSpec {
	t := r.Template
	pod := buildBaseTemplate(p, t, r.Artifact)
	pod.Labels = BuildLabels(p, r)
	maps.Copy(pod.Annotations, buildDaprAnnotations(p, r))
	maps.Copy(pod.Annotations, t.Annotations)
	if r.ConfigDigest != "" {
		pod.Annotations[annotationConfigDigest] = r.ConfigDigest
	}
	pod.Spec.ServiceAccountName = cmp.Or(t.ServiceAccountName, AccountName(p.Function.Name))
	if t.ServiceAccountName != "" {
		pod.Spec.AutomountServiceAccountToken = nil // The ServiceAccount's automountServiceAccountToken applies.
	}
	pod.Spec.TerminationGracePeriodSeconds = new(ComputeGraceSeconds(p, r))

	container := &pod.Spec.Containers[0]
	container.Env = buildEnvVars(p, r)
	container.EnvFrom = t.EnvFrom
	container.Resources = p.Settings.ResolveSize(t).Resources
	if t.HasShim() {
		addShimProbes(container)
	} else {
		addProgramProbes(container, ResolvePort(r))
	}
	for i, mount := range t.SecretMounts {
		source := corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: mount.SecretName}}
		addVolume(&pod.Spec, corev1.VolumeMount{Name: "secret-" + strconv.Itoa(i), MountPath: mount.MountPath, ReadOnly: true}, source)
	}
	return pod
}

// BuildWarmTemplate returns the template of a warm pod, which runs a.RuntimeImage with an empty volume for a
// Function's code. The caller adds the labels, the service account and the key that authorizes loading.
func BuildWarmTemplate(p driver.Placement, t driver.Template, a driver.Artifact, resources corev1.ResourceRequirements) corev1.PodTemplateSpec {
	a.Image = a.RuntimeImage
	pod := buildBaseTemplate(p, driver.Template{}, a)
	addVolume(&pod.Spec, corev1.VolumeMount{Name: "app", MountPath: shimenv.DefaultAppDir}, newEmptyDir())
	container := &pod.Spec.Containers[0]
	container.Env = append(buildHomeEnv(p, driver.Revision{Template: driver.Template{Runtime: t.Runtime}}),
		corev1.EnvVar{Name: shimenv.EnvRuntime, Value: string(t.Runtime)})
	container.Resources = resources
	addShimProbes(container)
	return pod
}

// AccountName returns the name of the dedicated service account of function.
func AccountName(function string) string { return driver.ChildName(function, "sa") }

// ComputeGraceSeconds returns the termination grace period, which exceeds the request timeout.
func ComputeGraceSeconds(p driver.Placement, r driver.Revision) int64 {
	return int64(math.Ceil(p.Settings.ResolveTimeout(r).Seconds())) + graceMarginSeconds
}

// BuildLabels returns the labels of a revision's pods. They include Kyma's labels, so that existing selectors match.
func BuildLabels(p driver.Placement, r driver.Revision) map[string]string {
	name := p.Function.Name
	defaults := map[string]string{"app": name, "app.kubernetes.io/name": name}
	kyma := map[string]string{
		kymaLabelPrefix + "function-name": name,
		LabelUID:                          string(p.Owner.UID),
		kymaLabelPrefix + "managed-by":    "function-controller",
		kymaLabelPrefix + "resource":      "deployment",
	}
	return p.ObjectMeta("", defaults, r.Template.Labels, kyma, driver.RevisionSelector(name, r.ID)).Labels
}

// buildBaseTemplate returns the fields that a revision's pod and a warm pod share.
func buildBaseTemplate(p driver.Placement, t driver.Template, a driver.Artifact) corev1.PodTemplateSpec {
	pod := corev1.PodTemplateSpec{
		Annotations: map[string]string{
			"kubectl.kubernetes.io/default-container": ContainerName,
			// The emptyDir volumes must not block the cluster autoscaler from removing the node.
			"cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes": "tmp,app",
			// The Istio proxy must start first, because a handler may use the network while it loads.
			"proxy.istio.io/config": `{"holdApplicationUntilProxyStarts":true}`,
		},
		Spec: corev1.PodSpec{
			AutomountServiceAccountToken: new(false),
			EnableServiceLinks:           new(false),
			SecurityContext:              BuildPodSecurityContext(t.PodSecurityContext, p.AssignedIDs),
			NodeSelector:                 map[string]string{},
			Tolerations:                  p.Settings.Runtime.Pods.Tolerations,
			Containers: []corev1.Container{{
				Name:            ContainerName,
				Image:           a.Image,
				ImagePullPolicy: corev1.PullIfNotPresent,
				SecurityContext: BuildContainerSecurityContext(t.ContainerSecurityContext),
			}},
		},
	}
	maps.Copy(pod.Spec.NodeSelector, p.Settings.Runtime.Pods.NodeSelector)
	if a.Architecture != "" {
		pod.Spec.NodeSelector[corev1.LabelArchStable] = a.Architecture
	}
	if a.PullSecretName != "" {
		pod.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: a.PullSecretName}}
	}
	addVolume(&pod.Spec, corev1.VolumeMount{Name: "tmp", MountPath: tmpDir}, newEmptyDir())
	return pod
}

// addShimProbes sets no startup probe, which would delay the first readiness probe by one period. The shim
// responds to the liveness probe while a handler loads or is busy; the long timeouts allow for CPU throttling.
func addShimProbes(container *corev1.Container) {
	newHTTPGetHandler := func(path string) corev1.ProbeHandler {
		return corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(shimenv.DefaultAdminPort)}}
	}
	container.Ports = []corev1.ContainerPort{newTCPPort("http", shimenv.DefaultPort), newTCPPort("http-metrics", shimenv.DefaultAdminPort)}
	container.ReadinessProbe = &corev1.Probe{ProbeHandler: newHTTPGetHandler(shimenv.ReadyPath), PeriodSeconds: 1, TimeoutSeconds: 10, FailureThreshold: 3}
	container.LivenessProbe = &corev1.Probe{ProbeHandler: newHTTPGetHandler(shimenv.HealthPath), PeriodSeconds: 10, TimeoutSeconds: 10, FailureThreshold: 6}
}

// addProgramProbes adds a TCP readiness probe on port to a container without the shim. The program may stop listening
// on SIGTERM, so a preStop hook delays the signal until proxies have stopped sending requests.
func addProgramProbes(container *corev1.Container, port int32) {
	tcpHandler := corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(port)}}
	container.Ports = []corev1.ContainerPort{newTCPPort("http", port)}
	container.ReadinessProbe = &corev1.Probe{ProbeHandler: tcpHandler, PeriodSeconds: 1, TimeoutSeconds: 5, FailureThreshold: 3}
	container.Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: 2 * drainSeconds}}}
}

func newTCPPort(name string, port int32) corev1.ContainerPort {
	return corev1.ContainerPort{Name: name, ContainerPort: port, Protocol: corev1.ProtocolTCP}
}

func newEmptyDir() corev1.VolumeSource {
	return corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
}

func addVolume(pod *corev1.PodSpec, mount corev1.VolumeMount, source corev1.VolumeSource) {
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: mount.Name, VolumeSource: source})
	pod.Containers[0].VolumeMounts = append(pod.Containers[0].VolumeMounts, mount)
}
