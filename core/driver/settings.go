package driver

import (
	"cmp"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
)

// Settings is a Serverless with all defaults, presets and alias fields resolved.
type Settings struct {
	// Name and Namespace identify the Serverless. Its Secrets and ConfigMaps are in Namespace.
	Name, Namespace string
	Driver          string
	// Spec is the unresolved spec, from which a driver reads its own section. It must not be modified. For any
	// other setting, use the resolved fields.
	Spec v1alpha1.ServerlessSpec

	Runtime RuntimeSettings
	// Images has an entry for every handler runtime.
	Images   map[v1alpha2.Runtime]v1alpha1.RuntimeImages
	Build    BuildSettings
	Registry RegistrySettings
	WarmPods int32
	// NodeArchitectures lists the CPU architectures of the schedulable nodes. It is empty until the Serverless has a
	// status.
	NodeArchitectures []string

	// Exposure is the desired exposure, and Address its observed result.
	Exposure v1alpha1.Exposure
	Address  v1alpha1.ExposureStatus
	// AllowFrom lists the namespaces that may invoke every Function.
	AllowFrom           []string
	AllowLocalAddresses bool
	// CABundle holds PEM certificates that TLS clients trust in addition to the default roots.
	CABundle string
}

// RuntimeSettings are the settings that apply to a running Function; a change restarts it. Their JSON is hashed
// into status.settingsDigest, so tags never change, and a new field is omitted when empty.
type RuntimeSettings struct {
	DefaultSize           Size  `json:"DefaultSize"`
	DefaultTimeoutSeconds int32 `json:"DefaultTimeoutSeconds"`
	MaxBodyBytes          int64 `json:"MaxBodyBytes"`
	// TracesEndpoint, MetricsEndpoint and PublisherProxy are each empty if disabled.
	TracesEndpoint  string        `json:"TracesEndpoint"`
	MetricsEndpoint string        `json:"MetricsEndpoint"`
	PublisherProxy  string        `json:"PublisherProxy"`
	Pods            v1alpha1.Pods `json:"Pods"`
}

// BuildSettings configure builds.
type BuildSettings struct {
	DefaultSize     Size
	MaxParallel     int32
	Env             []corev1.EnvVar
	BuilderImage    string // If empty, the default builder for the architecture is used.
	GitPollInterval time.Duration
	// BaseImagePullSecretName names a Secret with credentials for the operator's images, or is empty.
	BaseImagePullSecretName string
	// EphemeralStorage is the default request of a build pod. Zero omits the request.
	EphemeralStorage resource.Quantity
}

// RegistrySettings select the registry that stores images.
type RegistrySettings struct {
	// SecretName names the Secret that configures an external registry. It is empty if the internal registry is used.
	SecretName string
	// PullAddress is the host at which nodes reach the internal registry.
	PullAddress string
}

// ResolveSize returns t.Size, or s.Runtime.DefaultSize if t.Size is unset.
func (s Settings) ResolveSize(t Template) Size {
	if t.Size.Profile == "" {
		return s.Runtime.DefaultSize
	}
	return t.Size
}

// ResolveBuildSize returns t.BuildSize, or s.Build.DefaultSize if t.BuildSize is unset.
func (s Settings) ResolveBuildSize(t Template) Size {
	if t.BuildSize.Profile == "" {
		return s.Build.DefaultSize
	}
	return t.BuildSize
}

// ResolveTimeout returns the request timeout of r, which applies to every hop of the request path.
func (s Settings) ResolveTimeout(r Revision) time.Duration {
	if r.Template.TimeoutSeconds == 0 {
		if seconds, ok := r.parsePositiveEnv("FUNC_TIMEOUT"); ok {
			return time.Duration(seconds * float64(time.Second))
		}
	}
	return time.Duration(cmp.Or(r.Template.TimeoutSeconds, s.Runtime.DefaultTimeoutSeconds)) * time.Second
}

// ResolveBodyLimit returns the maximum request body size of r, in bytes.
func (s Settings) ResolveBodyLimit(r Revision) int64 {
	if mebibytes, ok := r.parsePositiveEnv("REQ_MB_LIMIT"); ok {
		return int64(mebibytes * (1 << 20))
	}
	return s.Runtime.MaxBodyBytes
}

func (r Revision) parsePositiveEnv(name string) (float64, bool) {
	const upperBound = 1 << 20 // The bound prevents overflow when callers convert the unit.
	number, err := strconv.ParseFloat(r.Env[name].Value, 64)
	return number, err == nil && number > 0 && number < upperBound
}
