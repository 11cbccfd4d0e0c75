package route

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/api/meta"
	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
)

// buildAuth returns the authentication settings of a public route for desiredAuth. generatedKeys holds the API keys of
// the endpoint Secret.
func (p *Publisher) buildAuth(ctx context.Context, placement driver.Placement, desiredAuth v1alpha2.Auth, generatedKeys map[string]string) (routing.Auth, error) {
	auth := routing.Auth{Type: routing.AuthType(desiredAuth.Type)}
	if desiredAuth.Type == v1alpha2.AuthJWT {
		auth.JWT = &routing.JWT{
			Issuer:              desiredAuth.Issuer,
			Audiences:           desiredAuth.Audiences,
			ClientIDs:           desiredAuth.ClientIDs,
			Claims:              desiredAuth.Claims,
			AllowLocalAddresses: placement.Settings.AllowLocalAddresses,
		}
	}
	credentials, err := generatedKeys, error(nil)
	if desiredAuth.SecretName != "" {
		credentials, err = p.readCredentials(ctx, placement.Function, desiredAuth)
	}
	for _, name := range slices.Sorted(maps.Keys(credentials)) {
		auth.Credentials = append(auth.Credentials, routing.Credential{Name: name, Hash: p.hashCredential(placement, credentials[name])})
	}
	return auth, err
}

func (p *Publisher) readCredentials(ctx context.Context, function types.NamespacedName, auth v1alpha2.Auth) (map[string]string, error) {
	secret, err := p.Secrets.GetSecret(ctx, function, types.NamespacedName{Namespace: function.Namespace, Name: auth.SecretName})
	if apierrors.IsNotFound(err) {
		return nil, driver.Blocked(ReasonAuthSecretInvalid, "spec.http.auth.secretName: the Secret %q does not exist, so all requests are rejected", auth.SecretName)
	}
	if err != nil {
		return nil, fmt.Errorf("read the Secret %s: %w", auth.SecretName, err)
	}
	credentials, err := parseCredentials(secret, auth.Type)
	if err != nil {
		return credentials, driver.Blocked(ReasonAuthSecretInvalid, "spec.http.auth.secretName: the Secret %q %w", auth.SecretName, err)
	}
	return credentials, nil
}

// parseCredentials returns each caller's API key or "user:password". With an error it still returns the valid entries.
func parseCredentials(secret *corev1.Secret, authType v1alpha2.AuthType) (map[string]string, error) {
	entries := secret.Data
	user, hasUser := entries[corev1.BasicAuthUsernameKey]
	password, hasPassword := entries[corev1.BasicAuthPasswordKey]
	switch {
	case secret.Labels[meta.LabelManaged] == "true":
		// The URL in an endpoint Secret would be accepted as an API key.
		return nil, errManagedSecret
	case secret.Type == corev1.SecretTypeBasicAuth || hasUser && hasPassword:
		// The Secret holds one account. If it were parsed as two entries, the username would be accepted as a password.
		entries = map[string][]byte{trimSecretValue(user): password}
	case len(entries) == 0:
		return nil, errNoEntries
	}

	credentials := map[string]string{}
	var invalidNames []string
	for name, value := range entries {
		credential := trimSecretValue(value)
		if authType == v1alpha2.AuthAPIKey {
			credential = strings.TrimSpace(credential)
		}
		switch {
		case name == "" || strings.Contains(name, ":") || credential == "" || strings.ContainsFunc(name+credential, unicode.IsControl):
			invalidNames = append(invalidNames, name)
		case authType == v1alpha2.AuthBasic:
			credentials[name] = name + ":" + credential
		default:
			credentials[name] = credential
		}
	}
	if len(invalidNames) > 0 {
		return credentials, fmt.Errorf("has invalid entries %q: each needs a name without a colon and a single-line value", computeUnion(invalidNames))
	}
	return credentials, nil
}

var (
	errManagedSecret = errors.New("is managed by Polyfn, so all requests are rejected; name a Secret of your own")
	errNoEntries     = errors.New("is empty, so all requests are rejected")
)

// trimSecretValue removes the byte order mark and trailing newlines that an editor or echo adds to a file.
func trimSecretValue(value []byte) string {
	return string(bytes.TrimRight(bytes.TrimPrefix(value, []byte("\ufeff")), "\r\n"))
}

func (p *Publisher) hashCredential(placement driver.Placement, credential string) string {
	return routing.HashCredential(p.Identity.DeriveKey(routing.CredentialKeyPurpose), placement.Function.Namespace, placement.Function.Name, credential)
}

// deriveInvokeToken returns the token with which readers of the endpoint Secret invoke the Function from outside the
// cluster.
func (p *Publisher) deriveInvokeToken(placement driver.Placement) string {
	return hex.EncodeToString(p.Identity.DeriveKey("invoke", placement.Function.Namespace, placement.Function.Name, string(placement.Owner.UID)))
}
