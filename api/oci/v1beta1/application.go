package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// FunctionsApplicationSpec describes an application: the network and configuration that its functions share.
// +kubebuilder:validation:XValidation:rule="has(self.shape) == has(oldSelf.shape) && (!has(self.shape) || self.shape == oldSelf.shape)",message="OCI cannot change an application's shape"
type FunctionsApplicationSpec struct {
	ResourceSpec `json:",inline"`

	// CompartmentID is the compartment of the application. Changing it moves the application.
	CompartmentID OCID `json:"compartmentId"`

	// SubnetIDs are the subnets in which the functions run.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="OCI cannot change an application's subnets"
	// +listType=set
	SubnetIDs []OCID `json:"subnetIds"`

	// NetworkSecurityGroupIDs are the security groups that apply to the functions.
	// +listType=set
	// +optional
	NetworkSecurityGroupIDs []OCID `json:"networkSecurityGroupIds,omitzero"`

	// SyslogURL receives the functions' logs.
	// +optional
	SyslogURL *string `json:"syslogUrl,omitempty"`

	// Shape is the processor architecture. OCI's default is GENERIC_X86.
	// +kubebuilder:validation:Enum=GENERIC_X86;GENERIC_ARM;GENERIC_X86_ARM
	// +optional
	Shape string `json:"shape,omitempty"`
}

// FunctionsApplication is an application in OCI Functions.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.status.conditions[-1].type`
// +kubebuilder:printcolumn:name="DisplayName",type=string,JSONPath=`.spec.displayName`,priority=1
// +kubebuilder:printcolumn:name="Ocid",type=string,JSONPath=`.status.status.ocid`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type FunctionsApplication struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec FunctionsApplicationSpec `json:"spec"`
	// +optional
	// +kubebuilder:default={observedGeneration:-1}
	Status ResourceStatus `json:"status,omitzero"`
}

// ResourceSpec returns the part of the spec that both kinds have.
func (a *FunctionsApplication) ResourceSpec() *ResourceSpec { return &a.Spec.ResourceSpec }

// ResourceStatus returns the part of the status that both kinds have.
func (a *FunctionsApplication) ResourceStatus() *ResourceStatus { return &a.Status }

// FunctionsApplicationList is a list of FunctionsApplication objects.
// +kubebuilder:object:root=true
type FunctionsApplicationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []FunctionsApplication `json:"items"`
}
