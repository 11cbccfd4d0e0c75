package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The states of a Serverless.
const (
	StateReady      = "Ready"
	StateProcessing = "Processing"
	StateWarning    = "Warning"
	StateError      = "Error"
	StateDeleting   = "Deleting"
)

// The conditions of a Serverless. Each describes the current generation.
const (
	// ConditionConfigured indicates that the settings are valid and endpoint discovery has run.
	ConditionConfigured = "Configured"
	// ConditionInstalled indicates that the controller, the gateway and the registry are available.
	ConditionInstalled = "Installed"
	// ConditionDriverReady indicates that the driver and its backend are available.
	ConditionDriverReady = "DriverReady"
	// ConditionRegistryReady indicates that the push and pull addresses of images are resolved.
	ConditionRegistryReady = "RegistryReady"
	// ConditionExposed indicates that public URLs have an address.
	ConditionExposed = "Exposed"
	// ConditionDeleted is present during a deletion, and names the Functions that it waits for.
	ConditionDeleted = "Deleted"
	// ConditionReady is true when all of the above are.
	ConditionReady = "Ready"
	// ConditionStalled is present, and true, only while a failure requires a change by the user. GitOps tools read it.
	ConditionStalled = "Stalled"
)

// InUseFinalizer blocks the deletion of a Serverless while Functions use it.
const InUseFinalizer = "polyfn.io/in-use"

// InternalRegistry is the value of status.dockerRegistry for the internal registry.
const InternalRegistry = "internal"

// ServerlessStatus is the observed state of a Serverless.
type ServerlessStatus struct {
	// ObservedGeneration is the generation that this status describes, or -1 before the first reconcile.
	// +kubebuilder:default=-1
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// State is Ready, Processing, Warning, Error or Deleting.
	State string `json:"state,omitempty"`
	// Served is False for a Serverless outside Polyfn's namespace, which has no effect.
	Served metav1.ConditionStatus `json:"served,omitempty"`
	// Conditions are the observations from which state is derived.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Notes name the settings that have no effect, and why.
	// +listType=atomic
	Notes []string `json:"notes,omitempty"`

	// Driver is the backend in use.
	Driver string `json:"driver,omitempty"`
	// Functions is the number of Functions that use this Serverless.
	// +optional
	Functions int32 `json:"functions"`
	// Components reports the health of Polyfn's own workloads.
	// +listType=map
	// +listMapKey=name
	Components []Component `json:"components,omitempty"`
	// Exposure is the address of public URLs.
	// +optional
	Exposure ExposureStatus `json:"exposure,omitzero"`

	// DockerRegistry is "internal", or the address of the external registry.
	DockerRegistry string `json:"dockerRegistry,omitempty"`
	// RegistryPullAddress is the host at which nodes reach the internal registry.
	RegistryPullAddress string `json:"registryPullAddress,omitempty"`
	// CABundle holds the PEM certificates in effect, from the ConfigMap of build.caBundleConfigMapName.
	CABundle string `json:"caBundle,omitempty"`

	// NodeArchitectures are the CPU architectures of the nodes that spec.pods admits, in alphabetical order.
	// +listType=atomic
	NodeArchitectures []string `json:"nodeArchitectures,omitempty"`
	// DefaultBuildEphemeralStorage is the default of spec.build.ephemeralStorage on those nodes.
	DefaultBuildEphemeralStorage *resource.Quantity `json:"defaultBuildEphemeralStorage,omitempty"`

	// EventingEndpoint is the publisher proxy in use.
	EventingEndpoint string `json:"eventingEndpoint,omitempty"`
	// TracingEndpoint is the trace collector in use.
	TracingEndpoint string `json:"tracingEndpoint,omitempty"`
	// MetricsEndpoint is the metrics collector in use.
	MetricsEndpoint string `json:"metricsEndpoint,omitempty"`
	// EndpointSources reports the source of each endpoint.
	// +optional
	EndpointSources EndpointSources `json:"endpointSources,omitzero"`
}

// Component is one of Polyfn's own workloads.
type Component struct {
	// Name is controller, gateway or registry.
	Name string `json:"name"`
	// Replicas is the desired number of pods.
	Replicas int32 `json:"replicas"`
	// AvailableReplicas is the number of available pods.
	AvailableReplicas int32 `json:"availableReplicas"`
}

// EndpointSources holds, for each endpoint, the field that set it or the Service that was discovered.
type EndpointSources struct {
	// Eventing is the source of eventingEndpoint.
	Eventing string `json:"eventing,omitempty"`
	// Tracing is the source of tracingEndpoint.
	Tracing string `json:"tracing,omitempty"`
	// Metrics is the source of metricsEndpoint.
	Metrics string `json:"metrics,omitempty"`
}
