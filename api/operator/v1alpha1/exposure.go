package v1alpha1

// The Service types of an exposure.
const (
	ServiceClusterIP    = "ClusterIP"
	ServiceNodePort     = "NodePort"
	ServiceLoadBalancer = "LoadBalancer"
	ServiceHeadless     = "Headless"
)

// Exposure configures how public URLs are exposed.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.domain) && has(self.host))",message="set at most one of domain and host"
// +kubebuilder:validation:XValidation:rule="!(has(self.ingress) && has(self.httpRoute))",message="set at most one of ingress and httpRoute"
type Exposure struct {
	// Domain gives each Function the host <name>.<namespace>.<domain>.
	// +kubebuilder:validation:MaxLength=125
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	Domain string `json:"domain,omitempty"`
	// Host gives all Functions one host, and each the path /<namespace>/<name>.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	Host string `json:"host,omitempty"`
	// ServiceType is the type of the gateway's Service. It defaults to ClusterIP.
	// +kubebuilder:validation:Enum=ClusterIP;NodePort;LoadBalancer;Headless
	ServiceType string `json:"serviceType,omitempty"`
	// Ingress creates an Ingress in front of that Service.
	Ingress *Ingress `json:"ingress,omitempty"`
	// HTTPRoute creates a Gateway API HTTPRoute in front of that Service.
	HTTPRoute *HTTPRoute `json:"httpRoute,omitempty"`
}

// Ingress configures an Ingress.
type Ingress struct {
	// ClassName selects the ingress controller.
	ClassName string `json:"className,omitempty"`
	// TLSSecretName is a TLS Secret in the Serverless's namespace. If it is set, URLs use https.
	TLSSecretName string `json:"tlsSecretName,omitempty"`
	// Annotations are set on the Ingress.
	Annotations map[string]string `json:"annotations,omitempty"`
}

// HTTPRoute configures an HTTPRoute.
type HTTPRoute struct {
	// ParentRef is the Gateway to attach to.
	ParentRef ParentRef `json:"parentRef"`
}

// ParentRef names a Gateway of the Gateway API.
type ParentRef struct {
	// Name is the name of the Gateway.
	Name string `json:"name"`
	// Namespace defaults to that of the Serverless.
	Namespace string `json:"namespace,omitempty"`
	// SectionName selects one of its listeners.
	SectionName string `json:"sectionName,omitempty"`
}

// ExposureStatus is the observed address of an exposure.
type ExposureStatus struct {
	// URL is the scheme, host and port of public URLs. With a domain, the host is prefixed with the Function's name and namespace.
	URL string `json:"url,omitempty"`
	// ServiceName is the gateway's Service for this exposure.
	ServiceName string `json:"serviceName,omitempty"`
	// ListenerPort is the gateway's port behind that Service.
	ListenerPort int32 `json:"listenerPort,omitempty"`
}
