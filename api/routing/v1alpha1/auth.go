package v1alpha1

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
)

// AuthType is a way for callers to prove who they are.
//
// +kubebuilder:validation:Enum=none;apiKey;basic;jwt
type AuthType string

// The ways to authenticate.
const (
	AuthNone   AuthType = "none"
	AuthAPIKey AuthType = "apiKey"
	AuthBasic  AuthType = "basic"
	AuthJWT    AuthType = "jwt"
)

// Auth says who may call a public route. It fails closed: without the
// credentials or settings that its type needs, it admits nobody.
type Auth struct {
	Type AuthType `json:"type"`

	// Credentials are the accepted API keys or users.
	// +optional
	Credentials []Credential `json:"credentials,omitempty"`

	// +optional
	JWT *JWT `json:"jwt,omitempty"`
}

// Credential is one accepted API key or user.
type Credential struct {
	// Name is the key's name or the user's, which the handler sees as its caller.
	Name string `json:"name"`

	// Hash is the HashCredential of the API key, or of "user:password".
	Hash string `json:"hash"`
}

// JWT describes the bearer tokens that are accepted.
type JWT struct {
	// Issuer is an OpenID Connect issuer, whose keys are found by discovery.
	Issuer string `json:"issuer"`

	// Audiences must include one of the token's.
	// +optional
	Audiences []string `json:"audiences,omitempty"`

	// ClientIDs must include the client_id of a token that has no aud claim.
	// +optional
	ClientIDs []string `json:"clientIds,omitempty"`

	// Claims must all be in the token, each with one of the listed values.
	// +optional
	Claims map[string][]string `json:"claims,omitempty"`

	// AllowLocalAddresses lets the issuer be on a loopback or link-local address.
	// +optional
	AllowLocalAddresses bool `json:"allowLocalAddresses,omitempty"`
}

// CredentialKeyPurpose derives, from the install's identity, the key for
// HashCredential.
const CredentialKeyPurpose = "route-credentials"

// HashCredential returns what a route stores in place of a credential. The hash
// is keyed, so that a reader of routes cannot guess passwords offline, and bound
// to one Function, so that equal credentials do not show.
func HashCredential(key []byte, namespace, function, credential string) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(namespace + "/" + function + "/" + credential))
	return hex.EncodeToString(mac.Sum(nil))
}

// Headers that callers send to the gateway.
const (
	// HeaderAPIKey carries an API key. "Authorization: Bearer" does too.
	HeaderAPIKey = "X-Api-Key"

	// HeaderFunction names the Function as "namespace/name" on the internal
	// listener, for callers that cannot choose the Host header.
	HeaderFunction = "X-Polyfn-Function"

	// HeaderStage picks a stage on the internal listener.
	HeaderStage = "X-Polyfn-Stage"

	// HeaderInvokeToken carries the endpoint Secret's invokeToken, which admits
	// its bearer to the internal listener from any address.
	HeaderInvokeToken = "X-Polyfn-Invoke-Token"
)

// Headers that the gateway sets for the handler, and never takes from a caller.
const (
	// HeaderAuth says how the caller was admitted: an AuthType, "namespace" or
	// "invokeToken".
	HeaderAuth = "X-Polyfn-Auth"

	// HeaderCaller is the key's name, the user, the token's subject or the
	// calling namespace.
	HeaderCaller = "X-Polyfn-Caller"

	// HeaderClaims is a verified token's payload: JSON in unpadded base64url.
	HeaderClaims = "X-Polyfn-Claims"
)

// TunnelProtocol is an Upgrade that the internal listener accepts, after which it
// serves HTTP on the same connection to bearers of an invoke token. It takes a
// call unchanged through the API server's proxy, which rewrites what it relays.
const TunnelProtocol = "polyfn-tunnel"

// HeaderError marks an answer that the gateway made itself. Its value is the
// reason in one word, and the body explains it in one line.
const HeaderError = "X-Polyfn-Error"
