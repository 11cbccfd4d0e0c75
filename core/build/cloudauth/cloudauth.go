// Package cloudauth authenticates to the registries of AWS, Google Cloud and Azure with the workload identity
// of the controller's pod. It contacts no cloud API until a registry request needs a credential.
package cloudauth

import (
	"context"
	"fmt"
	"regexp"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
)

const (
	// expiryMargin is how long before its expiry a credential is replaced. The metadata server of Google Cloud
	// returns the same token until about five minutes before its expiry, so a larger margin has no effect.
	expiryMargin = 3 * time.Minute
	fetchTimeout = time.Minute
)

// Each pattern matches only hosts that the cloud provider operates, since the host receives the credential.
var (
	ecrHostPattern    = regexp.MustCompile(`^\d{12}\.dkr[.-]ecr(?:-fips)?\.([a-z0-9-]+)\.(?:amazonaws\.com(?:\.cn)?|on\.aws)$`)
	googleHostPattern = regexp.MustCompile(`^(?:[a-z0-9-]+-docker\.pkg\.dev|(?:[a-z]+\.)?gcr\.io)$`)
	azureHostPattern  = regexp.MustCompile(`^[a-z0-9-]+\.azurecr\.(?:io|cn|us)$`)
)

type credential struct {
	config    authn.AuthConfig
	expiresAt time.Time
}

// Provider holds one authenticator per registry host. The zero value is ready for use.
type Provider struct{ authenticators sync.Map }

// FindAuthenticator returns the authenticator for host, or nil if host is not a cloud registry.
func (p *Provider) FindAuthenticator(host string) authn.Authenticator {
	newAuthenticator := &authenticator{host: host}
	switch ecrMatch := ecrHostPattern.FindStringSubmatch(host); {
	case ecrMatch != nil:
		newAuthenticator.fetch = func(ctx context.Context) (credential, error) { return fetchECRCredential(ctx, ecrMatch[1]) }
	case googleHostPattern.MatchString(host):
		newAuthenticator.fetch = fetchGoogleCredential
	case azureHostPattern.MatchString(host):
		newAuthenticator.fetch = func(ctx context.Context) (credential, error) { return fetchACRCredential(ctx, host, azureOptions{}) }
	default:
		return nil
	}
	entry, _ := p.authenticators.LoadOrStore(host, newAuthenticator)
	storedAuthenticator, _ := entry.(authn.Authenticator)
	return storedAuthenticator
}

// authenticator caches a credential until expiryMargin before it expires.
type authenticator struct {
	host  string
	fetch func(context.Context) (credential, error)

	mu     sync.Mutex
	cached credential
}

// Authorization implements [authn.Authenticator].
func (a *authenticator) Authorization() (*authn.AuthConfig, error) {
	return a.AuthorizationContext(context.Background())
}

// AuthorizationContext implements [authn.ContextAuthenticator].
func (a *authenticator) AuthorizationContext(ctx context.Context) (*authn.AuthConfig, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Until(a.cached.expiresAt) < expiryMargin {
		ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
		defer cancel()
		newCredential, err := a.fetch(ctx)
		if err != nil {
			return nil, fmt.Errorf("the registry Secret has no login for %s, and the controller's workload identity failed: %w", a.host, err)
		}
		a.cached = newCredential
	}
	return new(a.cached.config), nil
}
