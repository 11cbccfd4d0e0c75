package driver

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
)

// Spec is a Function and its Serverless with all defaults, presets and alias fields resolved.
type Spec struct {
	Template Template
	Scale    Scale
	Triggers Triggers
	Settings Settings
	// Notes explain where the resolved spec differs from the manifest.
	Notes []string
}

// Template holds the author's settings for one revision. Its JSON is hashed into the revision id and stored, so
// tags never change, and a new field is omitted when empty.
type Template struct {
	Runtime              v1alpha2.Runtime `json:"runtime,omitempty"`
	RuntimeImageOverride string           `json:"runtimeImageOverride,omitempty"`
	// Source has a normalized, relative git baseDir, which is empty for the repository root.
	Source v1alpha2.Source `json:"source"`

	Env          []corev1.EnvVar        `json:"env,omitempty"`
	EnvFrom      []corev1.EnvFromSource `json:"envFrom,omitempty"`
	SecretMounts []v1alpha2.SecretMount `json:"secretMounts,omitempty"`

	// Size, BuildSize and TimeoutSeconds are empty if the Serverless's defaults apply. Settings.ResolveSize,
	// ResolveBuildSize and ResolveTimeout return the effective values.
	Size           Size  `json:"size,omitzero"`
	BuildSize      Size  `json:"buildSize,omitzero"`
	TimeoutSeconds int32 `json:"timeoutSeconds,omitempty"`

	Labels                   map[string]string          `json:"labels,omitempty"`
	Annotations              map[string]string          `json:"annotations,omitempty"`
	PodSecurityContext       *corev1.PodSecurityContext `json:"podSecurityContext,omitempty"`
	ContainerSecurityContext *corev1.SecurityContext    `json:"containerSecurityContext,omitempty"`
	ServiceAccountName       string                     `json:"serviceAccountName,omitempty"`
	Dapr                     *v1alpha2.Dapr             `json:"dapr,omitempty"`
}

// HasShim reports whether t is a handler behind the shim, as opposed to a standalone program.
func (t Template) HasShim() bool { return t.Runtime.IsNodeJS() || t.Runtime.IsPython() }

// CustomProfile is the Profile of a Size that is not a preset.
const CustomProfile = "custom"

// Size holds CPU and memory requests and limits, and the name of the preset that defines them.
type Size struct {
	Profile   string                      `json:"profile"`
	Resources corev1.ResourceRequirements `json:"resources"`
}

// Scale bounds the replicas of each live revision.
type Scale struct {
	Min, Max int32
	// TargetConcurrency is the target number of in-flight requests per replica.
	TargetConcurrency int32
	// IdleTimeout is the time after the last request at which a revision with Min 0 scales to zero.
	IdleTimeout time.Duration
}

// Autoscaled reports whether the replica count varies with load. Otherwise the count is fixed at Min.
func (s Scale) Autoscaled() bool { return s.Min < s.Max }

// Triggers defines the sources of a Function's requests and the revisions that receive them.
type Triggers struct {
	// HTTP is nil if the Function has no public URL. Otherwise its Auth is set, and its Path ends in a slash only if it
	// is "/".
	HTTP *v1alpha2.HTTP
	// AllowFrom is the Function's spec.allowFrom. Settings.AllowFrom holds the Serverless's list.
	AllowFrom []string
	Stages    []v1alpha2.Stage
	// Traffic is never empty.
	Traffic   []v1alpha2.TrafficTarget
	Schedules []v1alpha2.Schedule
	Eventing  *v1alpha2.Eventing
}
