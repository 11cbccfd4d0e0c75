package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DefaultName is the name of the Serverless that a Function uses by default.
const DefaultName = "default"

// Serverless selects a backend for Functions and holds the operator's settings for it.
// It takes effect only in the namespace that Polyfn is installed in.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=serverlesses
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=State,type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name=Driver,type=string,JSONPath=`.status.driver`
// +kubebuilder:printcolumn:name=Functions,type=integer,JSONPath=`.status.functions`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type Serverless struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec holds the settings. Every one has a default.
	// +optional
	Spec ServerlessSpec `json:"spec"`
	// Status is the observed state.
	// +optional
	// +kubebuilder:default={observedGeneration:-1}
	Status ServerlessStatus `json:"status,omitzero"`
}

// ServerlessList is a list of Serverless resources.
//
// +kubebuilder:object:root=true
type ServerlessList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Serverless `json:"items"`
}

// ServerlessSpec is the desired state of a Serverless.
type ServerlessSpec struct {
	// Driver is the backend. It defaults to kyma; local works under polyfn dev only.
	// +kubebuilder:validation:Enum=kyma;knative;oci;local
	Driver string `json:"driver,omitempty"`
	// NamespaceSelector limits the namespaces that may use this Serverless. By default all may.
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
	// AllowFrom names the namespaces that may call every Function. It defaults to kyma-system and knative-eventing.
	// +listType=set
	// +optional
	AllowFrom []string `json:"allowFrom,omitzero"`
	// AllowLocalAddresses allows git, issuer and image URLs in Functions to resolve to loopback and link-local addresses.
	AllowLocalAddresses bool `json:"allowLocalAddresses,omitempty"`
	// Exposure configures how public URLs are exposed.
	Exposure *Exposure `json:"exposure,omitempty"`
	// Runtimes overrides the images of runtimes, by runtime name.
	// +kubebuilder:validation:MaxProperties=5
	// +kubebuilder:validation:XValidation:rule="self.all(name, name in ['nodejs20', 'nodejs22', 'nodejs24', 'nodejs26', 'python312'])",message="the runtimes are nodejs20, nodejs22, nodejs24, nodejs26 and python312"
	Runtimes map[string]RuntimeImages `json:"runtimes,omitempty"`
	// Build configures the steps that fetch sources and install dependencies.
	Build *Build `json:"build,omitempty"`
	// Pods configures the scheduling of function and build pods.
	Pods *Pods `json:"pods,omitempty"`
	// WarmPods is the warm pool size for each namespace and runtime with a Function that can scale to zero. It defaults to 1.
	// +kubebuilder:validation:Minimum=0
	WarmPods *int32 `json:"spares,omitempty"`
	// OCI configures the oci driver and the OCI kinds.
	OCI *OCI `json:"oci,omitempty"`
	// DockerRegistry configures the registry that stores function images.
	DockerRegistry *DockerRegistry `json:"dockerRegistry,omitempty"`

	// Discovery configures the discovery of endpoints that are not set.
	Discovery *Discovery `json:"discovery,omitempty"`
	// EventingPublisherProxy is the URL to which emitCloudEvent publishes. An empty string disables it; if unset, it is discovered.
	// +kubebuilder:validation:Pattern=`^(https?://([-\w.]+|\[[0-9a-fA-F:.]+\])(:[0-9]{1,5})?(/\S*)?)?$`
	EventingPublisherProxy *string `json:"eventingPublisherProxy,omitempty"`
	// Eventing is an alias of eventingPublisherProxy.
	Eventing *Endpoint `json:"eventing,omitempty"`
	// OTLPTracesEndpoint is the URL to which traces are exported. An empty string disables it; if unset, it is discovered.
	// +kubebuilder:validation:Pattern=`^(https?://([-\w.]+|\[[0-9a-fA-F:.]+\])(:[0-9]{1,5})?(/\S*)?)?$`
	OTLPTracesEndpoint *string `json:"otlpTracesEndpoint,omitempty"`
	// Tracing is an alias of otlpTracesEndpoint.
	Tracing *Endpoint `json:"tracing,omitempty"`
	// OTLPMetricsEndpoint is the URL to which metrics are exported. An empty string disables it; if unset, it is discovered.
	// +kubebuilder:validation:Pattern=`^(https?://([-\w.]+|\[[0-9a-fA-F:.]+\])(:[0-9]{1,5})?(/\S*)?)?$`
	OTLPMetricsEndpoint *string `json:"otlpMetricsEndpoint,omitempty"`

	// DefaultFunctionRuntimePreset is the preset of Functions that specify no resources. It defaults to M.
	// +kubebuilder:validation:Enum=XS;S;M;L;XL
	DefaultFunctionRuntimePreset string `json:"defaultFunctionRuntimePreset,omitempty"`
	// DefaultRuntimePodPreset is an alias of defaultFunctionRuntimePreset.
	// +kubebuilder:validation:Enum=XS;S;M;L;XL
	DefaultRuntimePodPreset string `json:"defaultRuntimePodPreset,omitempty"`
	// DefaultFunctionBuildPreset is the preset of builds that specify no resources. It defaults to normal.
	// +kubebuilder:validation:Enum=XS;S;M;L;XL;local-dev;slow;normal;fast
	DefaultFunctionBuildPreset string `json:"defaultFunctionBuildPreset,omitempty"`
	// DefaultBuildJobPreset is an alias of defaultFunctionBuildPreset.
	// +kubebuilder:validation:Enum=XS;S;M;L;XL;local-dev;slow;normal;fast
	DefaultBuildJobPreset string `json:"defaultBuildJobPreset,omitempty"`
	// MaxParallelFunctionBuilds limits the number of concurrent builds. It defaults to 5.
	// +kubebuilder:validation:Minimum=1
	MaxParallelFunctionBuilds *int32 `json:"maxParallelFunctionBuilds,omitempty"`
	// FunctionBuildMaxSimultaneousJobs is an alias of maxParallelFunctionBuilds.
	// +kubebuilder:validation:Pattern=`^[1-9][0-9]{0,5}$`
	FunctionBuildMaxSimultaneousJobs string `json:"functionBuildMaxSimultaneousJobs,omitempty"`
	// MaxRequestPayloadSize limits a request's body, as in 2MB or 2Mi. It defaults to 32Mi.
	// +kubebuilder:validation:Pattern=`^[1-9][0-9]{0,8}(\.[0-9]{1,3})? ?([kKMG]i?)?B?$`
	MaxRequestPayloadSize string `json:"maxRequestPayloadSize,omitempty"`
	// FunctionRequestBodyLimitMb is an alias of maxRequestPayloadSize, in MiB.
	// +kubebuilder:validation:Pattern=`^[1-9][0-9]{0,5}$`
	FunctionRequestBodyLimitMb string `json:"functionRequestBodyLimitMb,omitempty"`
	// FunctionTimeoutSeconds is the request timeout of a Function that sets no timeoutSeconds. It defaults to 180.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=86400
	FunctionTimeoutSeconds *int32 `json:"functionTimeoutSeconds,omitempty"`
	// FunctionTimeoutSec is an alias of functionTimeoutSeconds.
	// +kubebuilder:validation:Pattern=`^[1-9][0-9]{0,4}$`
	FunctionTimeoutSec string `json:"functionTimeoutSec,omitempty"`

	// ControllerLogLevel is the controller's log level. The most verbose level of all Serverless resources applies.
	ControllerLogLevel LogLevel `json:"controllerLogLevel,omitempty"`
	// LogLevel is an alias of controllerLogLevel.
	LogLevel LogLevel `json:"logLevel,omitempty"`
	// GatewayLogLevel is the gateway's log level, resolved like controllerLogLevel.
	GatewayLogLevel LogLevel `json:"gatewayLogLevel,omitempty"`
	// LogFormat is the format of the controller's and the gateway's logs.
	// +kubebuilder:validation:Enum=json;console;text
	LogFormat string `json:"logFormat,omitempty"`

	// WebhookLogLevel has no effect: there is no webhook.
	WebhookLogLevel LogLevel `json:"webhookLogLevel,omitempty"`
	// FunctionRequeueDuration has no effect: changes are watched, and git has build.gitPollSeconds.
	FunctionRequeueDuration string `json:"functionRequeueDuration,omitempty"`
	// HealthzLivenessTimeout has no effect: liveness does not wait for a reconcile.
	HealthzLivenessTimeout string `json:"healthzLivenessTimeout,omitempty"`
	// TargetCPUUtilizationPercentage has no effect: autoscaling is based on in-flight requests.
	TargetCPUUtilizationPercentage string `json:"targetCPUUtilizationPercentage,omitempty"`
	// FunctionBuildExecutorArgs has no effect: images are assembled without an executor.
	FunctionBuildExecutorArgs string `json:"functionBuildExecutorArgs,omitempty"`
	// EnableNetworkPolicies has no effect: the NetworkPolicies are always installed.
	EnableNetworkPolicies *bool `json:"enableNetworkPolicies,omitempty"`
}

// LogLevel is a component's log verbosity.
//
// +kubebuilder:validation:Enum=debug;info;warn;error
type LogLevel string

// Endpoint is a URL, or empty for none.
type Endpoint struct {
	// Endpoint is the URL.
	// +kubebuilder:validation:Pattern=`^(https?://([-\w.]+|\[[0-9a-fA-F:.]+\])(:[0-9]{1,5})?(/\S*)?)?$`
	Endpoint string `json:"endpoint"`
}

// Discovery configures endpoint discovery.
type Discovery struct {
	// Namespaces are the trusted namespaces that are searched for collectors and the publisher proxy. The default is kyma-system.
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +listType=set
	// +optional
	Namespaces []string `json:"namespaces,omitzero"`
}

// Pods configures pod scheduling.
type Pods struct {
	// NodeSelector restricts pods to nodes with these labels.
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	// Tolerations allow pods to run on tainted nodes.
	// +listType=atomic
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
}
