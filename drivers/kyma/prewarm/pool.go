package prewarm

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/podspec"
	"github.com/polyfn/polyfn/core/protocol/shimenv"
)

const (
	// labelWarmPool holds the name of a warm pod's pool, or poolDetached after the pod has loaded a revision.
	labelWarmPool = "polyfn.io/spare"
	poolDetached  = "taken"

	indexWarmPool  = "polyfn.spare"
	indexValueWarm = "marked"

	accountName  = "polyfn.spare"
	loadPortName = "tls-load"

	minMemoryLimitBytes = 256 << 20
)

// pool is a Deployment of warm pods, shared by the revisions in a namespace that need the same pod template. Its
// name contains the template's hash, so a template change creates a new pool.
type pool struct {
	name string
	pod  corev1.PodTemplateSpec
	// pullSecret is the name of the source image pull Secret. It is deleted with the Function that owns it, so the pool
	// uses a copy that has the pool's name.
	pullSecret string
}

// Name returns the pool's name, or "" for a nil pool.
func (p *pool) Name() string {
	if p == nil {
		return ""
	}
	return p.name
}

func (m *Manager) buildPool(p driver.Placement, r driver.Revision) (*pool, error) {
	pod := podspec.BuildWarmTemplate(p, r.Template, r.Artifact, computeWarmPodResources(p.Settings.ResolveSize(r.Template).Resources))
	pod.Spec.ServiceAccountName, pod.Spec.ImagePullSecrets = accountName, nil
	pod.Spec.TerminationGracePeriodSeconds = new(computeWarmPodGraceSeconds(p, r))
	c, err := m.getWarmPodClient(p.Function.Namespace)
	if err != nil {
		return nil, err
	}
	container := &pod.Spec.Containers[0]
	container.Ports = append(container.Ports, corev1.ContainerPort{Name: loadPortName, ContainerPort: shimenv.DefaultWarmPodPort, Protocol: corev1.ProtocolTCP})
	container.Env = append(container.Env,
		corev1.EnvVar{Name: shimenv.EnvWarmPodController, Value: c.PublicKey()}, newSecretEnv(shimenv.EnvWarmPodKey, keyWarmPod, false))

	templateJSON, err := json.Marshal(pod)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(templateJSON)
	name := fmt.Sprintf("polyfn-spare-%s-%x", r.Template.Runtime, sum[:4])
	pod.Labels = buildPoolLabels(name)
	if r.Artifact.PullSecretName != "" {
		pod.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: name}}
	}
	return &pool{name: name, pod: pod, pullSecret: r.Artifact.PullSecretName}, nil
}

// computeWarmPodResources returns requests sized for an idle worker, and a memory limit of at least the limit in
// revisionResources. The limit of 1 CPU avoids throttling during a load, which would add up to 100 ms per CFS period.
func computeWarmPodResources(revisionResources corev1.ResourceRequirements) corev1.ResourceRequirements {
	resources := corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("50m"), corev1.ResourceMemory: resource.MustParse("64Mi")},
		Limits:   corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")},
	}
	if memoryLimit := revisionResources.Limits.Memory().Value(); memoryLimit > 0 {
		resources.Limits[corev1.ResourceMemory] = *resource.NewQuantity(roundUpByDoubling(memoryLimit, minMemoryLimitBytes), resource.BinarySI)
	}
	return resources
}

// computeWarmPodGraceSeconds returns a termination grace period that lets a warm pod drain r's requests. It is kept
// short because deleting a namespace may wait for half the longest grace period of its pods.
func computeWarmPodGraceSeconds(p driver.Placement, r driver.Revision) int64 {
	return roundUpByDoubling(podspec.ComputeGraceSeconds(p, r), podspec.ComputeGraceSeconds(p, driver.Revision{}))
}

// roundUpByDoubling doubles step until it is at least minimum, so that a few pools cover all revisions.
func roundUpByDoubling(minimum, step int64) int64 {
	for step < minimum && step <= math.MaxInt64/2 {
		step *= 2
	}
	return step
}

func (p *pool) buildDeployment(namespace string, replicas int32) *appsv1.Deployment {
	return &appsv1.Deployment{
		Namespace: namespace, Name: p.name, Labels: buildPoolLabels(p.name),
		Spec: appsv1.DeploymentSpec{
			Replicas:             &replicas,
			Selector:             &metav1.LabelSelector{MatchLabels: labels.Set{labelWarmPool: p.name}},
			Template:             p.pod,
			RevisionHistoryLimit: new(int32(0)),
		},
	}
}

func buildPoolLabels(pool string) labels.Set {
	return labels.Set{meta.LabelManaged: "true", labelWarmPool: pool}
}

// buildDetachedLabels returns labels that remove a warm pod from its pool, which replaces it, and attribute its logs
// to function. They omit the revision label: the pod is not a replica, and receives requests only as an extra
// endpoint.
func buildDetachedLabels(function string) labels.Set {
	return labels.Merge(buildPoolLabels(poolDetached), labels.Set{meta.LabelFunction: function, "app": function})
}

func getWarmPoolIndexValues(obj client.Object) []string {
	if obj.GetLabels()[labelWarmPool] == "" || obj.GetLabels()[meta.LabelRevision] != "" {
		return nil
	}
	return []string{indexValueWarm}
}
