package v1alpha1

// OCI configures Oracle Cloud Infrastructure Functions.
type OCI struct {
	// Region is a region's name, such as us-phoenix-1.
	// +kubebuilder:validation:MinLength=1
	Region string `json:"region"`
	// Auth selects the principal that authenticates requests to OCI.
	Auth OCIAuth `json:"auth"`
	// CompartmentID is the compartment in which applications are created.
	CompartmentID string `json:"compartmentId,omitempty"`
	// SubnetIDs are the subnets of those applications.
	// +listType=atomic
	SubnetIDs []string `json:"subnetIds,omitempty"`
	// ApplicationID is an existing application to use instead of compartmentId and subnetIds.
	ApplicationID string `json:"applicationId,omitempty"`
	// Endpoint overrides the region's API endpoint.
	// +kubebuilder:validation:Pattern=`^https?://[^\s/]+$`
	Endpoint string `json:"endpoint,omitempty"`
}

// The supported OCI principal types.
const (
	OCIUserPrincipal     = "userPrincipal"
	OCIInstancePrincipal = "instancePrincipal"
	OCIWorkloadIdentity  = "workloadIdentity"
)

// OCIAuth selects a principal. There is no default, so a node's permissions are never used by accident.
//
// +kubebuilder:validation:XValidation:rule="(self.type == 'userPrincipal') == has(self.secretName)",fieldPath=".secretName",message="is required for userPrincipal, and only for it"
type OCIAuth struct {
	// Type is userPrincipal, instancePrincipal or workloadIdentity.
	// +kubebuilder:validation:Enum=userPrincipal;instancePrincipal;workloadIdentity
	Type string `json:"type"`
	// SecretName is a Secret in the Serverless's namespace with tenancy, user, fingerprint, privatekey and passphrase.
	SecretName string `json:"secretName,omitempty"`
}
