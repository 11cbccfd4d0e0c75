package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// FunctionRoute is the gateway's configuration for the Function of the same
// namespace and name: its match rules, authentication and upstreams.
//
// +kubebuilder:object:root=true
// +kubebuilder:printcolumn:name="Port",type=integer,JSONPath=`.spec.public.port`
// +kubebuilder:printcolumn:name="Host",type=string,JSONPath=`.spec.public.claims[0].host`
// +kubebuilder:printcolumn:name="Path",type=string,JSONPath=`.spec.public.claims[0].path`
// +kubebuilder:printcolumn:name="Auth",type=string,JSONPath=`.spec.public.auth.type`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type FunctionRoute struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec FunctionRouteSpec `json:"spec"`
}

// FunctionRouteList is a list of FunctionRoutes.
//
// +kubebuilder:object:root=true
type FunctionRouteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []FunctionRoute `json:"items"`
}

// FunctionRouteSpec configures the routing of requests to one Function.
type FunctionRouteSpec struct {
	// Serverless names the Serverless whose telemetry endpoints apply.
	// +optional
	Serverless string `json:"serverless,omitempty"`

	// Public is absent when the Function is reachable inside the cluster only.
	// +optional
	Public *Public `json:"public,omitempty"`

	// Internal configures requests on the internal listener.
	// +optional
	Internal Internal `json:"internal,omitzero"`

	// Targets share the requests that select no stage. If it is empty, those requests get 503.
	// +optional
	Targets []Target `json:"targets,omitempty"`

	// Stages are revisions with an address of their own.
	// +optional
	// +listType=map
	// +listMapKey=name
	Stages []Stage `json:"stages,omitempty"`

	// TimeoutSeconds is the Function's request timeout. It also limits how long
	// a request is queued while the Function scales from zero.
	// +kubebuilder:validation:Minimum=1
	TimeoutSeconds int32 `json:"timeoutSeconds"`

	// MaxBodyBytes is the maximum size of a request body.
	// +kubebuilder:validation:Minimum=1
	MaxBodyBytes int64 `json:"maxBodyBytes"`
}

// Public configures the Function's route on a public listener.
type Public struct {
	// Port is the listener's port. A gateway listens on it while a route names
	// it. The gateway of `polyfn dev` has one listener, and ignores the port.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port,omitempty"`

	// TLS indicates that clients use HTTPS, which is terminated in front of the gateway.
	// +optional
	TLS bool `json:"tls,omitempty"`

	// Matches are the route match rules that the Function owns.
	// +optional
	Matches []RouteMatch `json:"claims,omitempty"`

	// Methods are the allowed methods, in upper case; empty allows all. GET
	// implies HEAD. Routes whose methods do not overlap may have equal match rules.
	// +optional
	Methods []string `json:"methods,omitempty"`

	// Auth configures authentication.
	Auth Auth `json:"auth"`

	// CORS is the CORS policy. If it is absent, the gateway sets no CORS headers.
	// +optional
	CORS *CORS `json:"cors,omitempty"`
}

// RouteMatch matches a host and a path prefix. Rules for the request's host take precedence over
// rules for any host, and among them the longest prefix of whole segments wins.
type RouteMatch struct {
	// Host is a lower-case name without a port; empty matches any host.
	// +optional
	Host string `json:"host,omitempty"`

	// Path is a clean, unescaped prefix such as "/" or "/shop/orders". The
	// handler sees the path below it.
	// +kubebuilder:validation:Pattern=`^/`
	Path string `json:"path"`

	// Stage routes the requests to that stage instead of the weighted targets.
	// +optional
	Stage string `json:"stage,omitempty"`
}

// CORS is a cross-origin resource sharing policy.
type CORS struct {
	// +kubebuilder:validation:MinItems=1
	AllowOrigins []string `json:"allowOrigins"`
	// AllowHeaders defaults to the headers that the preflight request lists.
	// +optional
	AllowHeaders []string `json:"allowHeaders,omitempty"`
	// +optional
	ExposeHeaders []string `json:"exposeHeaders,omitempty"`
	// +optional
	AllowCredentials bool `json:"allowCredentials,omitempty"`
	// +optional
	MaxAgeSeconds int32 `json:"maxAgeSeconds,omitempty"`
}

// Internal configures in-cluster requests, to which Public's rules do not apply. The
// Function's own namespace is always allowed.
type Internal struct {
	// AllowFrom lists the other namespaces that may send requests.
	// +optional
	AllowFrom []string `json:"allowFrom,omitempty"`

	// ClusterIPs are those of the Function's Service, for callers that use one
	// in place of its name.
	// +optional
	ClusterIPs []string `json:"clusterIPs,omitempty"`

	// Direct indicates that the Service selects the pods directly. The gateway then closes
	// each connection after its response, so that clients reconnect to the pods.
	// +optional
	Direct bool `json:"direct,omitempty"`

	// TokenHash is the HashCredential of the token that authorizes a request from
	// any address; see HeaderInvokeToken.
	// +optional
	TokenHash string `json:"tokenHash,omitempty"`
}

// Stage is a revision with an address of its own.
type Stage struct {
	Name string `json:"name"`
	// Target's weight is ignored.
	Target Target `json:"target"`
}

// Target is a revision and its upstream.
type Target struct {
	Revision string `json:"revision"`

	// Weight is this target's share, relative to the sum of the weights.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Weight int32 `json:"weight,omitempty"`

	// Autoscaled indicates that the revision is autoscaled: a request that finds no
	// running instance makes the controller scale it from zero.
	// +optional
	Autoscaled bool `json:"wakeable,omitempty"`

	Upstream Upstream `json:"upstream"`
}

// Upstream locates a revision's instances. At most one field is set;
// with none, the gateway uses only the controller's endpoint overrides.
//
// +kubebuilder:validation:MaxProperties=1
type Upstream struct {
	// Pods are those in the route's namespace that carry the labels of the
	// Function and of the target's revision.
	// +optional
	Pods *PodsUpstream `json:"pods,omitempty"`

	// Addresses are host:port pairs that serve plain HTTP.
	// +optional
	Addresses []string `json:"addresses,omitempty"`

	// Remote is a service that does its own load balancing and scaling.
	// +optional
	Remote *RemoteUpstream `json:"remote,omitempty"`
}

// PodsUpstream is a revision that runs as pods.
type PodsUpstream struct {
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port"`
}

// RemoteUpstream is a revision behind a URL.
type RemoteUpstream struct {
	// URL is passed to the transport with each request.
	URL string `json:"url"`

	// Transport names the gateway's transport that sends the request, such as one
	// that signs it. Empty means plain HTTP, with the request's path appended.
	// +optional
	Transport string `json:"transport,omitempty"`

	// Serverless names the Serverless whose credentials the transport uses.
	// +optional
	Serverless string `json:"serverless,omitempty"`
}
