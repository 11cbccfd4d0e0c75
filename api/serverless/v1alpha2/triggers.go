package v1alpha2

// HTTP configures a Function's public URL. The Serverless determines the host.
//
// +structType=atomic
type HTTP struct {
	// Path replaces the Function's name in its URL. It starts with a slash and has no "." or ".." segment.
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^(/[A-Za-z0-9._~-]+)+/?$|^/$`
	// +kubebuilder:validation:XValidation:rule="!self.matches('/[.][.]?(/|$)')",message="must have no . or .. segment"
	Path string `json:"path,omitempty"`
	// Methods limits the HTTP methods. All are allowed by default.
	// +listType=set
	// +kubebuilder:validation:items:Enum=GET;HEAD;POST;PUT;PATCH;DELETE;OPTIONS
	Methods []string `json:"methods,omitempty"`
	// Auth configures authentication. The default is a generated API key, found in the endpoint Secret.
	Auth *Auth `json:"auth,omitempty"`
	// CORS allows cross-origin requests from browsers.
	CORS *CORS `json:"cors,omitempty"`
}

// AuthType is an authentication method.
//
// +kubebuilder:validation:Enum=apiKey;basic;jwt;none
type AuthType string

// The authentication methods.
const (
	AuthAPIKey AuthType = "apiKey"
	AuthBasic  AuthType = "basic"
	AuthJWT    AuthType = "jwt"
	AuthNone   AuthType = "none"
)

// Auth configures authentication for a public URL.
//
// +kubebuilder:validation:XValidation:rule="self.type != 'basic' || has(self.secretName)",fieldPath=".secretName",message="is required for basic"
// +kubebuilder:validation:XValidation:rule="self.type in ['apiKey', 'basic'] || !has(self.secretName)",fieldPath=".secretName",message="is only for apiKey and basic"
// +kubebuilder:validation:XValidation:rule="self.type != 'jwt' || (has(self.issuer) && (has(self.audiences) || has(self.clientIds)))",message="jwt needs issuer and audiences or clientIds"
// +kubebuilder:validation:XValidation:rule="self.type == 'jwt' || !(has(self.issuer) || has(self.audiences) || has(self.clientIds) || has(self.claims))",message="clientIds, issuer, audiences and claims are only for jwt"
type Auth struct {
	// Type is apiKey, basic, jwt or none.
	Type AuthType `json:"type"`
	// SecretName is a Secret in which each key names a caller and its value is their API key or password.
	// +kubebuilder:validation:MinLength=1
	SecretName string `json:"secretName,omitempty"`
	// Issuer is the URL of the OpenID Connect provider that signs the tokens.
	// +kubebuilder:validation:Pattern=`^https?://`
	Issuer string `json:"issuer,omitempty"`
	// Audiences lists the audiences of which a token must have one.
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	Audiences []string `json:"audiences,omitempty"`
	// ClientIDs accepts a token that has no aud claim, such as an Amazon Cognito access token, if its client_id is listed.
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:items:MinLength=1
	ClientIDs []string `json:"clientIds,omitempty"`
	// Claims lists, for each claim, the values of which a token must have one.
	Claims map[string][]string `json:"claims,omitempty"`
}

// CORS is a cross-origin resource sharing policy.
type CORS struct {
	// AllowOrigins lists origins such as https://shop.example.com, or "*".
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	AllowOrigins []string `json:"allowOrigins"`
	// AllowHeaders lists request headers that a page may send. By default it may send any.
	// +listType=set
	AllowHeaders []string `json:"allowHeaders,omitempty"`
	// ExposeHeaders lists response headers that a page may read.
	// +listType=set
	ExposeHeaders []string `json:"exposeHeaders,omitempty"`
	// AllowCredentials lets a page send cookies and basic auth. It cannot be combined with the origin "*".
	AllowCredentials bool `json:"allowCredentials,omitempty"`
	// MaxAgeSeconds is how long a browser may cache a preflight response.
	// +kubebuilder:validation:Minimum=0
	MaxAgeSeconds int32 `json:"maxAgeSeconds,omitempty"`
}

// LatestRevision is the alias of the newest revision whose handler has loaded.
const LatestRevision = "latest"

// Stage is a named alias of one revision, with its own URL.
type Stage struct {
	// Name is part of the stage's URL.
	// +kubebuilder:validation:MaxLength=30
	// +kubebuilder:validation:Pattern=`^[a-z][a-z0-9]*(-[a-z0-9]+)*$`
	Name string `json:"name"`
	// Revision is a revision's id, or "latest".
	// +kubebuilder:validation:Pattern=`^[a-z0-9]{1,40}$`
	Revision string `json:"revision"`
}

// TrafficTarget is one revision's share of the requests.
type TrafficTarget struct {
	// Revision is a revision's id, or "latest".
	// +kubebuilder:validation:Pattern=`^[a-z0-9]{1,40}$`
	Revision string `json:"revision"`
	// Percent is its share.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	Percent int32 `json:"percent"`
}

// Schedule invokes a Function on a cron schedule.
type Schedule struct {
	// Name identifies the schedule in status and in the event.
	// +kubebuilder:validation:MaxLength=30
	// +kubebuilder:validation:Pattern=`^[a-z]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
	// Schedule is a five-field cron expression, or a macro such as @daily.
	// +kubebuilder:validation:MinLength=1
	Schedule string `json:"schedule"`
	// TimeZone is an IANA name such as Europe/Berlin. It defaults to UTC.
	TimeZone string `json:"timeZone,omitempty"`
	// Data is the event's data.
	// +kubebuilder:validation:MaxLength=65536
	Data string `json:"data,omitempty"`
}

// Eventing subscribes a Function to events.
//
// +structType=atomic
type Eventing struct {
	// Broker is a broker in the Function's namespace. It defaults to "default".
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Broker string `json:"broker,omitempty"`
	// Filters are CloudEvent attributes that must all match.
	// +kubebuilder:validation:MaxProperties=32
	// +kubebuilder:validation:XValidation:rule="self.all(name, name.matches('^[a-z][a-z0-9]*$'))",message="an attribute's name has only lower-case letters and digits"
	Filters map[string]string `json:"filters,omitempty"`
	// Retries is the number of retries of a failed delivery. It defaults to the broker's setting.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=30
	Retries *int32 `json:"retries,omitempty"`
	// BackoffSeconds is the base delay of the exponential backoff between retries. It defaults to the broker's setting.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=3600
	BackoffSeconds int32 `json:"backoffSeconds,omitempty"`
	// DeadLetter is a Function or Service in the same namespace that receives the events whose last attempt failed.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z]([-a-z0-9]*[a-z0-9])?$`
	DeadLetter string `json:"deadLetter,omitempty"`
}

// Dapr configures a Dapr sidecar.
//
// +structType=atomic
type Dapr struct {
	// Enabled enables the sidecar.
	Enabled bool `json:"enabled"`
	// AppID is the Function's name within Dapr. It defaults to its own name.
	// +kubebuilder:validation:MaxLength=58
	AppID string `json:"appID,omitempty"`
	// AppPort is the port that the sidecar sends requests to. It defaults to 8080.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	AppPort int32 `json:"appPort,omitempty"`
	// Subscriptions lists the topics that are delivered to the Function.
	// +listType=map
	// +listMapKey=pubsubName
	// +listMapKey=topic
	Subscriptions []DaprSubscription `json:"subscriptions,omitempty"`
}

// DaprSubscription is a topic of a pub/sub component.
type DaprSubscription struct {
	// PubsubName is the name of the pub/sub component.
	// +kubebuilder:validation:MinLength=1
	PubsubName string `json:"pubsubName"`
	// Topic is the name of the topic to subscribe to.
	// +kubebuilder:validation:MinLength=1
	Topic string `json:"topic"`
	// DeadLetterTopic receives the events whose delivery failed.
	DeadLetterTopic string `json:"deadLetterTopic,omitempty"`
}
