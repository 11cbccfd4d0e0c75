package v1beta1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Finalizer blocks the deletion of an object until its OCI resource is deleted or orphaned.
const Finalizer = "finalizers.oci.oracle.com/oci-resources"

// The types of status.conditions.
const (
	// ConditionReady indicates that the OCI resource is active and matches the spec.
	ConditionReady = "Ready"
	// ConditionReconciling indicates that reconciliation is in progress and needs no user action.
	ConditionReconciling = "Reconciling"
	// ConditionStalled indicates that reconciliation needs user action.
	ConditionStalled = "Stalled"
)

// OCID identifies a resource in Oracle Cloud.
// +kubebuilder:validation:MaxLength=255
// +kubebuilder:validation:Pattern=`^[A-Za-z0-9][A-Za-z0-9._-]*$`
type OCID string

// DeletionPolicy specifies whether an OCI resource is deleted together with its object.
// +kubebuilder:validation:Enum=Delete;Retain
type DeletionPolicy string

// The deletion policies.
const (
	DeletionPolicyDelete DeletionPolicy = "Delete"
	DeletionPolicyRetain DeletionPolicy = "Retain"
)

// ResourceSpec holds the fields that applications and functions share.
// +kubebuilder:validation:XValidation:rule="has(self.id) == has(oldSelf.id) && (!has(self.id) || self.id == oldSelf.id)",message="id cannot be added, changed or removed"
type ResourceSpec struct {
	// ID binds to an existing resource instead of creating one. Optional fields
	// that the manifest omits then keep their values in OCI.
	// +optional
	ID OCID `json:"id,omitempty"`

	// DisplayName is unique among the applications of a compartment, or the functions of an application.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="OCI cannot rename a resource"
	DisplayName string `json:"displayName"`

	// Config sets environment variables. A function's entries override its application's.
	// OCI shows it in plaintext, and limits it to 4 KB.
	// +optional
	Config map[string]string `json:"config,omitzero"`

	// FreeformTags are merged with the tags that other clients have set on the resource.
	// OCI allows ten, and Polyfn uses one to mark a resource that it created.
	// +kubebuilder:validation:MaxProperties=10
	// +optional
	FreeformTags map[string]string `json:"freeformTags,omitempty"`

	// DefinedTags maps a tag namespace to its keys and values. They are merged with the tags of other clients.
	// +optional
	DefinedTags map[string]map[string]string `json:"definedTags,omitempty"`

	// ServerlessName is the Serverless whose credentials are used. It defaults to the
	// namespace's annotation polyfn.io/serverless, and then to "default".
	// +kubebuilder:validation:MaxLength=253
	// +optional
	ServerlessName string `json:"serverlessName,omitempty"`

	// DeletionPolicy defaults to Delete for a created resource and to Retain for a bound one.
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`
}

// IsBound reports whether the spec names an existing resource.
func (s *ResourceSpec) IsBound() bool { return s.ID != "" }

// IsRetained reports whether the OCI resource outlives its object.
func (s *ResourceSpec) IsRetained() bool {
	if s.DeletionPolicy == "" {
		return s.IsBound()
	}
	return s.DeletionPolicy == DeletionPolicyRetain
}

// ResourceStatus holds the status fields that applications and functions share.
type ResourceStatus struct {
	// Lifecycle is the status in the form of the OCI Service Operator for Kubernetes.
	// +optional
	Lifecycle Lifecycle `json:"status,omitzero"`

	// Conditions holds Ready and, while they apply, Reconciling or Stalled.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// ObservedGeneration is the generation that this status describes, or -1 before the first reconcile.
	// +optional
	// +kubebuilder:default=-1
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// ServerlessName is the Serverless whose credentials were used to create or bind the resource.
	// +optional
	ServerlessName string `json:"serverlessName,omitempty"`

	// Region is the resource's region. A later change to the Serverless's region does not affect it.
	// +optional
	Region string `json:"region,omitempty"`

	// CompartmentID is the compartment in which the resource was last seen.
	// +optional
	CompartmentID OCID `json:"compartmentId,omitempty"`

	// WorkRequestID identifies the OCI work request in progress.
	// +optional
	WorkRequestID OCID `json:"workRequestId,omitempty"`

	// ManagedTags lists the tags that came from the spec, a defined one as namespace.key,
	// so that a tag removed from the spec can be distinguished from another client's tag.
	// +listType=atomic
	// +optional
	ManagedTags []string `json:"managedTags,omitempty"`
}

// MayExist reports whether the resource exists in OCI, or a create request was sent and not rejected.
func (s *ResourceStatus) MayExist() bool {
	return s.Lifecycle.OCID != "" || s.Lifecycle.RequestedAt != nil
}

// Phase is a lifecycle state of an OCI resource.
type Phase string

// The phases.
const (
	PhaseProvisioning Phase = "Provisioning"
	PhaseActive       Phase = "Active"
	PhaseUpdating     Phase = "Updating"
	PhaseFailed       Phase = "Failed"
	PhaseTerminating  Phase = "Terminating"
)

// Lifecycle identifies the OCI resource and records its phase history.
type Lifecycle struct {
	// OCID identifies the resource.
	// +optional
	OCID OCID `json:"ocid,omitempty"`

	// Conditions has one entry for each phase reached. The current phase is last, and is the only True entry.
	// +listType=atomic
	// +optional
	Conditions []PhaseCondition `json:"conditions,omitempty"`

	// Reason is the reason of the current phase.
	// +optional
	Reason string `json:"reason,omitempty"`

	// Message is the message of the current phase.
	// +optional
	Message string `json:"message,omitempty"`

	// RequestedAt is when creation was requested. It is unset while OCI is known to have created nothing.
	// +optional
	RequestedAt *metav1.Time `json:"requestedAt,omitempty"`

	// CreatedAt is when OCI created the resource.
	// +optional
	CreatedAt *metav1.Time `json:"createdAt,omitempty"`

	// UpdatedAt is when OCI last changed the resource.
	// +optional
	UpdatedAt *metav1.Time `json:"updatedAt,omitempty"`

	// DeletedAt is when OCI accepted the deletion.
	// +optional
	DeletedAt *metav1.Time `json:"deletedAt,omitempty"`
}

// Current returns the condition of the current phase, which is the zero value before the first.
func (l *Lifecycle) Current() PhaseCondition {
	if len(l.Conditions) == 0 {
		return PhaseCondition{}
	}
	return l.Conditions[len(l.Conditions)-1]
}

// HasReached reports whether the resource is, or has been, in a phase.
func (l *Lifecycle) HasReached(phase Phase) bool {
	return slices.ContainsFunc(l.Conditions, func(c PhaseCondition) bool { return c.Type == phase })
}

// PhaseCondition reports whether the resource is in a phase.
type PhaseCondition struct {
	// Type is Provisioning, Active, Updating, Failed or Terminating.
	Type Phase `json:"type"`

	// Status is True for the current phase.
	Status metav1.ConditionStatus `json:"status"`

	// Reason is a machine-readable identifier of the cause.
	// +optional
	Reason string `json:"reason,omitempty"`

	// Message explains the cause.
	// +optional
	Message string `json:"message,omitempty"`

	// LastTransitionTime is when the phase was entered or left.
	// +optional
	LastTransitionTime metav1.Time `json:"lastTransitionTime,omitzero"`
}
