package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// FunctionsFunctionSpec describes a function: an image and its configuration, in an application.
// +kubebuilder:validation:XValidation:rule="has(self.applicationId) != has(self.applicationRef)",message="set exactly one of applicationId and applicationRef"
// +kubebuilder:validation:XValidation:rule="has(self.applicationId) == has(oldSelf.applicationId)",message="OCI cannot move a function to another application"
type FunctionsFunctionSpec struct {
	ResourceSpec `json:",inline"`

	// ApplicationID is the OCID of the application that contains the function.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="OCI cannot move a function to another application"
	// +optional
	ApplicationID OCID `json:"applicationId,omitempty"`

	// ApplicationRef names a FunctionsApplication in the same namespace, in place of ApplicationID.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="OCI cannot move a function to another application"
	// +optional
	ApplicationRef *ApplicationRef `json:"applicationRef,omitempty"`

	// Image is repository:tag in the region's OCI Registry, optionally followed by @sha256:digest.
	// Without a digest, OCI pins the digest that the tag resolves to when image is set.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:XValidation:rule="!self.contains('@') || self.matches(':[^/:@]+@sha256:[0-9a-f]{64}$')",message="OCI needs a tag beside a digest: write repository:tag@sha256:digest"
	Image string `json:"image"`

	// MemoryInMBs is the memory limit: OCI offers 128, 256, 512, 1024, 2048 and 3072.
	// +kubebuilder:validation:Minimum=128
	MemoryInMBs int64 `json:"memoryInMBs"`

	// TimeoutInSeconds is the invocation timeout. OCI's default is 30, and its maximum 300.
	// +kubebuilder:validation:Minimum=1
	// +optional
	TimeoutInSeconds *int32 `json:"timeoutInSeconds,omitempty"`

	// ProvisionedConcurrency is the number of instances that OCI keeps warm, and bills for:
	// a multiple of 40 at 128 MB, of 20 at 256 MB and of 10 above.
	// +kubebuilder:validation:Minimum=0
	// +optional
	ProvisionedConcurrency *int32 `json:"provisionedConcurrency,omitempty"`
}

// ApplicationRef names a FunctionsApplication.
type ApplicationRef struct {
	// Name is the object's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// FunctionsFunctionStatus is the observed state of a function.
type FunctionsFunctionStatus struct {
	ResourceStatus `json:",inline"`

	// ApplicationID is the application in which the function was created or found.
	// +optional
	ApplicationID OCID `json:"applicationId,omitempty"`

	// InvokeEndpoint is the base URL for signed invocation requests.
	// +optional
	InvokeEndpoint string `json:"invokeEndpoint,omitempty"`

	// ImageDigest is the digest that OCI has pinned.
	// +optional
	ImageDigest string `json:"imageDigest,omitempty"`

	// ProvisionedConcurrency is the number of instances that OCI keeps warm.
	// +optional
	ProvisionedConcurrency int32 `json:"provisionedConcurrency,omitempty"`

	// Probe is the result of starting the function, and is reported only for the revisions of a Function.
	// +optional
	Probe *Probe `json:"probe,omitempty"`
}

// Probe records whether a handler loads. OCI reports a function as active before it has pulled its image.
type Probe struct {
	// ObservedGeneration is the generation that was probed.
	ObservedGeneration int64 `json:"observedGeneration"`

	// OCID is the function that was probed.
	OCID OCID `json:"ocid"`

	// Failure is the handler's load error. It is empty if the handler loaded.
	// +optional
	Failure string `json:"failure,omitempty"`
}

// FunctionsFunction is a function in OCI Functions.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.status.conditions[-1].type`
// +kubebuilder:printcolumn:name="DisplayName",type=string,JSONPath=`.spec.displayName`,priority=1
// +kubebuilder:printcolumn:name="Ocid",type=string,JSONPath=`.status.status.ocid`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type FunctionsFunction struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec FunctionsFunctionSpec `json:"spec"`
	// +optional
	// +kubebuilder:default={observedGeneration:-1}
	Status FunctionsFunctionStatus `json:"status,omitzero"`
}

// ResourceSpec returns the part of the spec that both kinds have.
func (f *FunctionsFunction) ResourceSpec() *ResourceSpec { return &f.Spec.ResourceSpec }

// ResourceStatus returns the part of the status that both kinds have.
func (f *FunctionsFunction) ResourceStatus() *ResourceStatus { return &f.Status.ResourceStatus }

// LastProbe returns the last probe of the OCI function that currently exists, or nil.
func (f *FunctionsFunction) LastProbe() *Probe {
	if probe := f.Status.Probe; probe != nil && probe.OCID == f.Status.Lifecycle.OCID {
		return probe
	}
	return nil
}

// FunctionsFunctionList is a list of FunctionsFunction objects.
// +kubebuilder:object:root=true
type FunctionsFunctionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []FunctionsFunction `json:"items"`
}
