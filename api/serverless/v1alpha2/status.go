package v1alpha2

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The conditions of a Function. Each describes the current generation.
const (
	// ConditionConfigurationReady indicates that the spec is valid and all referenced objects exist.
	ConditionConfigurationReady = "ConfigurationReady"
	// ConditionBuildReady indicates that the source has been built.
	ConditionBuildReady = "BuildReady"
	// ConditionRunning indicates that the current spec's revision receives the requests.
	ConditionRunning = "Running"
	// ConditionReady is true when the other three are.
	ConditionReady = "Ready"
	// ConditionStalled is present, and true, only while a failure requires a change by the user. GitOps tools read it.
	ConditionStalled = "Stalled"
)

// The keys of the endpoint Secret.
const (
	SecretKeyInvokeEndpoint = "invokeEndpoint"
	SecretKeyFunctionID     = "functionId"
	SecretKeyAPIKey         = "apiKey"
	// SecretKeyPreviousAPIKey holds the old API key during a key rotation.
	SecretKeyPreviousAPIKey = "previousApiKey"
	// SecretKeyInvokeToken authorizes requests to the gateway's internal listener from any address.
	SecretKeyInvokeToken = "invokeToken"
)

// ServerlessAnnotation on a namespace names the Serverless of its Functions.
const ServerlessAnnotation = "polyfn.io/serverless"

// FunctionStatus is the observed state of a Function.
type FunctionStatus struct {
	// ObservedGeneration is the generation that this status describes, or -1 before the first reconcile.
	// +kubebuilder:default=-1
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions are ConfigurationReady, BuildReady and Running, and Ready, which aggregates them. Stalled is present only while it is true.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// URL is the public address if http is set, else the one inside the cluster.
	URL string `json:"url,omitempty"`
	// InternalURL is the address inside the cluster.
	InternalURL string `json:"internalUrl,omitempty"`
	// EndpointSecretName is the Secret that holds invokeEndpoint, functionId and a generated apiKey.
	EndpointSecretName string `json:"endpointSecretName,omitempty"`

	// ServerlessName is the Serverless that the Function runs under.
	ServerlessName string `json:"serverlessName,omitempty"`
	// Driver is the backend that the Function runs on.
	Driver string `json:"driver,omitempty"`
	// PreviousPlacements lists the placements that a move has not removed yet. The first serves until the new one does.
	// +listType=atomic
	PreviousPlacements []PlacementStatus `json:"leaving,omitempty"`

	// Runtime is the runtime of the serving revision.
	Runtime Runtime `json:"runtime,omitempty"`
	// Revision is the revision of the current spec, once it is built.
	Revision string `json:"revision,omitempty"`
	// ServingRevision is the newest revision whose handler has loaded. "latest" resolves to it.
	ServingRevision string `json:"servingRevision,omitempty"`
	// ImageDigest is the image of the current spec's revision, as name@sha256:….
	ImageDigest string `json:"imageDigest,omitempty"`
	// GitRepository is the git source that was last built.
	GitRepository *GitStatus `json:"gitRepository,omitempty"`
	// Traffic is the applied traffic split.
	// +listType=atomic
	Traffic []TrafficTarget `json:"traffic,omitempty"`
	// Stages are the applied stages.
	// +listType=map
	// +listMapKey=name
	Stages []StageStatus `json:"stages,omitempty"`
	// Schedules reports each schedule's last result.
	// +listType=map
	// +listMapKey=name
	Schedules []ScheduleStatus `json:"schedules,omitempty"`

	// Replicas is the number of ready replicas of the serving revision.
	// +optional
	Replicas int32 `json:"replicas"`
	// PodSelector selects those replicas.
	PodSelector string `json:"podSelector,omitempty"`
	// FunctionResourceProfile is the applied preset, or "custom".
	FunctionResourceProfile string `json:"functionResourceProfile,omitempty"`
	// Notes explain where the Function's behavior differs from its spec, and why.
	// +listType=atomic
	Notes []string `json:"notes,omitempty"`
	// LogFile holds the handler's output, where the driver runs processes and not pods.
	LogFile string `json:"logFile,omitempty"`
	// SettingsDigest is a hash of the platform settings and resolved env that the replicas run with.
	SettingsDigest string `json:"settingsDigest,omitempty"`
}

// PlacementStatus is a backend on which a Function has objects.
type PlacementStatus struct {
	// Driver is the backend.
	Driver string `json:"driver"`
	// ServerlessName is the Serverless that selected the backend.
	ServerlessName string `json:"serverlessName"`
	// Serving is true while this placement still receives requests.
	Serving bool `json:"serving,omitempty"`
}

// GitStatus is a git source with the commit that its reference resolved to.
type GitStatus struct {
	// URL is the repository.
	URL string `json:"url"`
	// BaseDir is the directory in the repository.
	BaseDir string `json:"baseDir,omitempty"`
	// Reference is the requested branch, tag or commit.
	Reference string `json:"reference,omitempty"`
	// Commit is the commit that was built.
	Commit string `json:"commit,omitempty"`
}

// StageStatus is a stage and its address.
type StageStatus struct {
	// Name is the name of the stage.
	Name string `json:"name"`
	// Revision is the revision that serves the stage.
	Revision string `json:"revision"`
	// URL is the stage's public URL.
	URL string `json:"url,omitempty"`
}

// ScheduleStatus is a schedule's last result.
type ScheduleStatus struct {
	// Name is the name of the schedule.
	Name string `json:"name"`
	// LastScheduleTime is the scheduled time of the last run.
	LastScheduleTime *metav1.Time `json:"lastScheduleTime,omitempty"`
	// LastResult is Running, Succeeded or Failed.
	LastResult string `json:"lastResult,omitempty"`
	// Message is the cause of a failure.
	Message string `json:"message,omitempty"`
}
