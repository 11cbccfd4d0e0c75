package v1alpha2

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Function is code that handles HTTP requests and events, on the backend that a Serverless selects.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName={fn,fns},categories=all
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.scaleOverride,statuspath=.status.replicas,selectorpath=.status.podSelector
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Driver,type=string,JSONPath=`.status.driver`
// +kubebuilder:printcolumn:name=Runtime,type=string,JSONPath=`.spec.runtime`
// +kubebuilder:printcolumn:name=Replicas,type=integer,JSONPath=`.status.replicas`
// +kubebuilder:printcolumn:name=URL,type=string,JSONPath=`.status.url`
// +kubebuilder:printcolumn:name=Revision,type=string,priority=1,JSONPath=`.status.servingRevision`
// +kubebuilder:printcolumn:name=Reason,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 63 && self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')",message="metadata.name also names a Service: use at most 63 lower-case letters, digits and dashes, starting with a letter"
type Function struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the desired state: the code to run and its triggers.
	Spec FunctionSpec `json:"spec"`
	// Status is the observed state, including the Function's URLs.
	// +optional
	// +kubebuilder:default={observedGeneration:-1}
	Status FunctionStatus `json:"status,omitzero"`
}

// FunctionList is a list of Functions.
//
// +kubebuilder:object:root=true
type FunctionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Function `json:"items"`
}

// FunctionSpec is the desired state of a Function.
//
// +kubebuilder:validation:XValidation:rule="has(self.runtime) != has(self.source.image)",fieldPath=".runtime",message="is required with inline and git sources, and must be omitted with source.image"
// +kubebuilder:validation:XValidation:rule="!has(self.runtime) || self.runtime != 'buildpacks' || has(self.source.gitRepository)",fieldPath=".runtime",message="buildpacks needs source.gitRepository"
// +kubebuilder:validation:XValidation:rule="!has(self.resourceProfile) || !has(self.resources)",fieldPath=".resources",message="set either resourceProfile or resources"
type FunctionSpec struct {
	// ServerlessName selects the Serverless, and so the backend. It defaults to the namespace's
	// polyfn.io/serverless annotation, else to "default". Changing it moves the Function.
	// +kubebuilder:validation:MaxLength=253
	ServerlessName string `json:"serverlessName,omitempty"`

	// Runtime is the language and version that runs the source.
	Runtime Runtime `json:"runtime,omitempty"`
	// RuntimeImageOverride replaces the runtime's base image. It must have the interpreter on its PATH.
	RuntimeImageOverride string `json:"runtimeImageOverride,omitempty"`
	// Source is the location of the code.
	Source Source `json:"source"`

	// Env sets environment variables. A change to a Secret or ConfigMap that it refers to restarts the Function.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:XValidation:rule="self.all(e, !(e.name in ['FUNC_RUNTIME','FUNC_HANDLER','FUNC_PORT','FUNC_HANDLER_SOURCE','FUNC_HANDLER_DEPENDENCIES','MOD_NAME','NODE_PATH','PYTHONPATH','FN_LISTENER']) && !e.name.startsWith('POLYFN_'))",message="these names are reserved: FUNC_RUNTIME, FUNC_HANDLER, FUNC_PORT, FUNC_HANDLER_SOURCE, FUNC_HANDLER_DEPENDENCIES, MOD_NAME, NODE_PATH, PYTHONPATH, FN_LISTENER and POLYFN_*"
	Env []corev1.EnvVar `json:"env,omitempty"`
	// EnvFrom sets an environment variable for each key of a Secret or ConfigMap. Env takes precedence.
	// +listType=atomic
	EnvFrom []corev1.EnvFromSource `json:"envFrom,omitempty"`
	// SecretMounts mounts Secrets as read-only volumes.
	// +listType=atomic
	SecretMounts []SecretMount `json:"secretMounts,omitempty"`

	// Replicas is a fixed number (default 1), or {min, max, targetConcurrency, idleSeconds} to autoscale on
	// in-flight requests. With min 0 an idle Function scales to zero. It applies to each live revision.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Replicas *Replicas `json:"replicas,omitempty"`
	// ScaleConfig is an alias of replicas: {min, max}. It takes precedence over a plain number in replicas.
	ScaleConfig *ScaleConfig `json:"scaleConfig,omitempty"`
	// ScaleOverride fixes the number of replicas while it is set. kubectl scale, HPA and KEDA write it.
	// +kubebuilder:validation:Minimum=0
	ScaleOverride *int32 `json:"scaleOverride,omitempty"`

	// ResourceProfile is a preset of CPU and memory. The default comes from the Serverless.
	// +kubebuilder:validation:Enum=XS;S;M;L;XL
	ResourceProfile string `json:"resourceProfile,omitempty"`
	// Resources sets CPU and memory exactly, instead of a preset.
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`
	// ResourceConfiguration is an alias of resourceProfile and resources, and also sets the resources of builds.
	ResourceConfiguration *ResourceConfiguration `json:"resourceConfiguration,omitempty"`
	// TimeoutSeconds is the request timeout, enforced on every hop. It defaults to the Serverless's functionTimeoutSeconds.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=86400
	TimeoutSeconds *int32 `json:"timeoutSeconds,omitempty"`

	// Labels are set on the Function's pods.
	// +mapType=atomic
	// +kubebuilder:validation:XValidation:rule="self.all(k, !k.startsWith('serverless.kyma-project.io/') && !k.startsWith('polyfn.io/'))",message="keys under serverless.kyma-project.io/ and polyfn.io/ are reserved"
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations are set on the Function's pods.
	// +mapType=atomic
	// +kubebuilder:validation:XValidation:rule="self.all(k, !k.startsWith('serverless.kyma-project.io/') && !k.startsWith('polyfn.io/') && k != 'proxy.istio.io/config')",message="proxy.istio.io/config and keys under serverless.kyma-project.io/ and polyfn.io/ are reserved"
	Annotations map[string]string `json:"annotations,omitempty"`
	// Template is accepted only when empty. Use labels and annotations.
	// +kubebuilder:validation:XValidation:rule="!has(self.labels) && !has(self.annotations)",message="use spec.labels and spec.annotations"
	Template *PodMetadata `json:"template,omitempty"`
	// PodSecurityContext overrides fields of the pods' default security context.
	PodSecurityContext *corev1.PodSecurityContext `json:"podSecurityContext,omitempty"`
	// ContainerSecurityContext overrides fields of the container's default security context.
	ContainerSecurityContext *corev1.SecurityContext `json:"containerSecurityContext,omitempty"`
	// ServiceAccountName runs the pods as an account that is labelled polyfn.io/functions=allowed.
	// +kubebuilder:validation:MaxLength=253
	ServiceAccountName string `json:"serviceAccountName,omitempty"`

	// AllowFrom names other namespaces that may call the Function inside the cluster.
	// +listType=set
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`
	AllowFrom []string `json:"allowFrom,omitempty"`
	// HTTP gives the Function a public URL. Without it, the Function is reachable inside the cluster only.
	HTTP *HTTP `json:"http,omitempty"`
	// Stages are named aliases of revisions, each with its own URL.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=16
	Stages []Stage `json:"stages,omitempty"`
	// Traffic splits requests between revisions. By default, the newest revision whose handler has loaded receives all of them.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:XValidation:rule="self.size() == 0 || self.map(t, t.percent).sum() == 100",message="the percents must add up to 100"
	Traffic []TrafficTarget `json:"traffic,omitempty"`
	// Eventing subscribes the Function to a broker's events.
	Eventing *Eventing `json:"eventing,omitempty"`
	// Schedules invoke the Function with a CloudEvent on cron schedules.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	Schedules []Schedule `json:"schedules,omitempty"`
	// Dapr adds a Dapr sidecar.
	Dapr *Dapr `json:"dapr,omitempty"`
}

// SecretMount mounts each key of a Secret as a file.
type SecretMount struct {
	// SecretName is a Secret in the Function's namespace.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	SecretName string `json:"secretName"`
	// MountPath is the directory that contains the files.
	// +kubebuilder:validation:MinLength=1
	MountPath string `json:"mountPath"`
}

// ResourceConfiguration sets the CPU and memory of a Function and its builds.
type ResourceConfiguration struct {
	// Function sets the resources of the pods that serve requests.
	// +kubebuilder:validation:XValidation:rule="!has(self.profile) || self.profile in ['XS','S','M','L','XL']",fieldPath=".profile",message="must be one of XS, S, M, L, XL"
	Function *Size `json:"function,omitempty"`
	// Build sets the resources of the pods that fetch the source and install its dependencies.
	Build *Size `json:"build,omitempty"`
}

// Size is a preset or exact resources.
//
// +kubebuilder:validation:XValidation:rule="has(self.profile) != has(self.resources)",message="set exactly one of profile and resources"
type Size struct {
	// Profile is a preset. Only builds may use local-dev, slow, normal and fast.
	// +kubebuilder:validation:Enum=XS;S;M;L;XL;local-dev;slow;normal;fast
	Profile string `json:"profile,omitempty"`
	// Resources sets CPU and memory exactly.
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`
}

// PodMetadata exists only so that validation can reject it and name the fields to use instead.
type PodMetadata struct {
	// Labels is rejected: use spec.labels.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations is rejected: use spec.annotations.
	Annotations map[string]string `json:"annotations,omitempty"`
}
