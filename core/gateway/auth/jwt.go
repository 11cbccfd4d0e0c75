package auth

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/net/http/httpguts"

	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
)

// Signature verification costs as much as the rest of a request, so recent admissions are cached.
const (
	maxAdmissions        = 4096
	maxCachedTokenLength = 8 << 10
)

// admissionKey holds every input of a token's admission except the current time.
type admissionKey struct {
	route *jwtRoute
	keys  keySet
	token [sha256.Size]byte
}

type admission struct {
	caller    Caller
	expiresAt time.Time
}

// jwtRoute checks the tokens of one route.
type jwtRoute struct {
	*Checker
	serverless string
	rules      routing.JWT
	challenge  string
}

func (r *jwtRoute) checkRequest(request *http.Request) (Caller, *Denial) {
	bearer := getBearerToken(request)
	if bearer == "" {
		return newUnauthorizedDenial(r.challenge, "send a JWT as a bearer token")
	}
	keys, err := r.issuers.get(r.serverless, r.rules.Issuer, r.rules.AllowLocalAddresses).getKeys(request.Context())
	if err != nil {
		return Caller{}, r.newDenialForError(err)
	}
	cacheKey := admissionKey{route: r, keys: keys, token: sha256.Sum256([]byte(bearer))}
	tokenAdmission, isCached := r.admissions.Get(cacheKey)
	if !isCached || time.Now().After(tokenAdmission.expiresAt) {
		var denial *Denial
		if tokenAdmission, denial = r.admitToken(request.Context(), keys, bearer); denial != nil {
			return Caller{}, denial
		}
		if len(bearer) <= maxCachedTokenLength {
			r.admissions.Add(cacheKey, tokenAdmission)
		}
	}
	request.Header.Del("Authorization")
	return tokenAdmission.caller, nil
}

func (r *jwtRoute) admitToken(ctx context.Context, keys keySet, bearer string) (admission, *Denial) {
	token, err := keys.verifyToken(ctx, bearer)
	var payload json.RawMessage
	var claims map[string]any
	if err != nil || token.Claims(&payload) != nil || token.Claims(&claims) != nil || !httpguts.ValidHeaderFieldValue(token.Subject) {
		return admission{}, r.newDenialForError(err)
	}
	if denial := r.checkRecipient(token.Audience, claims); denial != nil {
		return admission{}, denial
	}
	for _, name := range slices.Sorted(maps.Keys(r.rules.Claims)) {
		if !hasOverlap(getClaimValues(claims, name), r.rules.Claims[name]) {
			return admission{}, &Denial{
				Status:    http.StatusForbidden,
				Challenge: r.challenge + `, error="insufficient_scope"`,
				Message:   fmt.Sprintf("the token's claim %q has none of the required values", name),
			}
		}
	}
	caller := Caller{Method: string(routing.AuthJWT), Name: token.Subject, Claims: base64.RawURLEncoding.EncodeToString(payload)}
	return admission{caller: caller, expiresAt: token.Expiry}, nil
}

// checkRecipient denies a token that was issued for another service. client_id is checked only if the token has no aud
// claim, since one client can obtain tokens for many audiences.
func (r *jwtRoute) checkRecipient(audiences []string, claims map[string]any) *Denial {
	if _, hasAudience := claims["aud"]; hasAudience {
		if !hasOverlap(audiences, r.rules.Audiences) {
			return r.newInvalidTokenDenial("the token is meant for another audience")
		}
		return nil
	}
	if clientID, isString := claims["client_id"].(string); !isString || !slices.Contains(r.rules.ClientIDs, clientID) {
		return r.newInvalidTokenDenial("the token has no aud claim, and its client_id is not in spec.http.auth.clientIds")
	}
	return nil
}

func (r *jwtRoute) newDenialForError(err error) *Denial {
	if issuerErr, ok := errors.AsType[*issuerError](err); ok {
		return &Denial{Status: http.StatusServiceUnavailable, Message: issuerErr.Error()}
	}
	if _, expired := errors.AsType[*oidc.TokenExpiredError](err); expired {
		return r.newInvalidTokenDenial("the token has expired")
	}
	return r.newInvalidTokenDenial("the token is not a valid one of " + r.rules.Issuer)
}

func (r *jwtRoute) newInvalidTokenDenial(message string) *Denial {
	return &Denial{Status: http.StatusUnauthorized, Challenge: r.challenge + `, error="invalid_token"`, Message: message}
}

func hasOverlap(actual, expected []string) bool {
	return slices.ContainsFunc(actual, func(value string) bool { return slices.Contains(expected, value) })
}

// getClaimValues returns a claim's values as strings. A name that matches no claim is treated as a dotted path, as in
// Keycloak's realm_access.roles.
func getClaimValues(claims map[string]any, name string) []string {
	value, found := claims[name]
	if parentName, childName, hasDot := strings.Cut(name, "."); !found && hasDot {
		nestedClaims, _ := claims[parentName].(map[string]any)
		return getClaimValues(nestedClaims, childName)
	}
	if scopes, ok := value.(string); ok && (name == "scope" || name == "scp") {
		return strings.Fields(scopes) // RFC 8693, section 4.2.
	}
	list, isList := value.([]any)
	if !isList {
		list = []any{value}
	}
	var values []string
	for _, item := range list {
		switch item := item.(type) {
		case string:
			values = append(values, item)
		case bool:
			values = append(values, strconv.FormatBool(item))
		case float64:
			values = append(values, strconv.FormatFloat(item, 'f', -1, 64))
		}
	}
	return values
}
