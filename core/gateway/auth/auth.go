// Package auth authenticates requests to public routes.
package auth

import (
	"net/http"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"k8s.io/apimachinery/pkg/types"

	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
)

// Caller is the authenticated identity that is passed to the handler.
type Caller struct {
	// Method is the authentication method.
	Method string
	Name   string
	// Claims is a token's payload in unpadded base64url.
	Claims string
}

// Denial describes why a request is rejected.
type Denial struct {
	// Status is 401 for an unauthenticated caller, 403 for an unauthorized one, and 503 if the issuer is unavailable.
	Status int
	// Challenge is the WWW-Authenticate header.
	Challenge string
	Message   string
}

// Check authenticates request, and removes the credential from the request.
type Check func(request *http.Request) (Caller, *Denial)

// Checker creates the Checks of all routes.
type Checker struct {
	key        []byte
	issuers    *issuerCache
	admissions *lru.Cache[admissionKey, admission]
}

// NewChecker returns a Checker for credentials that were hashed with key.
func NewChecker(key []byte) *Checker {
	admissions, _ := lru.New[admissionKey, admission](maxAdmissions) // lru.New fails only for a size below 1.
	return &Checker{key: key, issuers: newIssuerCache(), admissions: admissions}
}

// SetCABundle sets the PEM certificates that are trusted for the issuers of a Serverless's routes. It
// also applies to existing Checks.
func (c *Checker) SetCABundle(serverless, caBundle string) {
	c.issuers.setCABundle(serverless, caBundle)
}

// NewCheck returns the Check of one Function's route. serverless selects the CA bundle for its issuer.
func (c *Checker) NewCheck(function types.NamespacedName, serverless string, auth routing.Auth) Check {
	realm := `realm="` + function.String() + `"`
	switch {
	case auth.Type == routing.AuthNone:
		return func(*http.Request) (Caller, *Denial) { return Caller{Method: string(routing.AuthNone)}, nil }
	case auth.Type == routing.AuthAPIKey:
		return newAPIKeyCheck(c.Keyring(function, auth.Credentials...), "Bearer "+realm)
	case auth.Type == routing.AuthBasic:
		return newBasicCheck(c.Keyring(function, auth.Credentials...), "Basic "+realm+`, charset="UTF-8"`)
	case auth.Type == routing.AuthJWT && auth.JWT != nil:
		return (&jwtRoute{Checker: c, serverless: serverless, rules: *auth.JWT, challenge: "Bearer " + realm}).checkRequest
	default:
		return func(*http.Request) (Caller, *Denial) {
			return newUnauthorizedDenial("Bearer "+realm, "this gateway cannot check the route's kind of credential")
		}
	}
}

// Keyring reports whether credential is accepted, and returns its name.
type Keyring func(credential string) (name string, isAccepted bool)

// Keyring returns a Keyring that accepts credentials, which were hashed for function.
func (c *Checker) Keyring(function types.NamespacedName, credentials ...routing.Credential) Keyring {
	names := make(map[string]string, len(credentials))
	for _, credential := range credentials {
		names[credential.Hash] = credential.Name
	}
	// The lookup need not take constant time: a caller without the key cannot control the hash.
	return func(credential string) (string, bool) {
		name, isAccepted := names[routing.HashCredential(c.key, function.Namespace, function.Name, credential)]
		return name, isAccepted
	}
}

func newAPIKeyCheck(keys Keyring, challenge string) Check {
	return func(request *http.Request) (Caller, *Denial) {
		key, bearer := request.Header.Get(routing.HeaderAPIKey), getBearerToken(request)
		if key == "" {
			key = bearer
		}
		if key == "" {
			return newUnauthorizedDenial(challenge, "send an API key in the "+routing.HeaderAPIKey+" header, or as a bearer token")
		}
		name, isAccepted := keys(key)
		if !isAccepted {
			return newUnauthorizedDenial(challenge, "the API key is not valid")
		}
		request.Header.Del(routing.HeaderAPIKey)
		if bearer != "" {
			if _, isKey := keys(bearer); isKey { // Any other Authorization header is forwarded to the handler.
				request.Header.Del("Authorization")
			}
		}
		return Caller{Method: string(routing.AuthAPIKey), Name: name}, nil
	}
}

func newBasicCheck(users Keyring, challenge string) Check {
	return func(request *http.Request) (Caller, *Denial) {
		user, password, hasCredentials := request.BasicAuth()
		if !hasCredentials {
			return newUnauthorizedDenial(challenge, "send a user name and password by basic authentication")
		}
		name, isAccepted := users(user + ":" + password)
		if !isAccepted {
			return newUnauthorizedDenial(challenge, "the user name or password is not valid")
		}
		request.Header.Del("Authorization")
		return Caller{Method: string(routing.AuthBasic), Name: name}, nil
	}
}

func getBearerToken(request *http.Request) string {
	scheme, token, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

func newUnauthorizedDenial(challenge, message string) (Caller, *Denial) {
	return Caller{}, &Denial{Status: http.StatusUnauthorized, Challenge: challenge, Message: message}
}
