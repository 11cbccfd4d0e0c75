package cloud

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/oracle/oci-go-sdk/v65/common"
	"github.com/oracle/oci-go-sdk/v65/common/auth"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
)

// identityTimeout bounds a caller's wait for a principal. Outside OCI, the SDK's constructors take minutes to fail
// and cannot be cancelled.
const identityTimeout = 2 * time.Second

// Identities maps auth types to the constructors of principals that need no stored key.
type Identities map[string]func(region string) (common.ConfigurationProvider, error)

// NewPlatformIdentities returns the constructors that query OCI's metadata service and OKE's token proxy.
func NewPlatformIdentities() Identities {
	return Identities{
		v1alpha1.OCIInstancePrincipal: func(string) (common.ConfigurationProvider, error) {
			return auth.InstancePrincipalConfigurationProvider()
		},
		v1alpha1.OCIWorkloadIdentity: func(region string) (common.ConfigurationProvider, error) {
			// The SDK reads the version and region only from environment variables.
			err := errors.Join(
				os.Setenv(auth.ResourcePrincipalVersionEnvVar, auth.ResourcePrincipalVersion2_2),
				os.Setenv(auth.ResourcePrincipalRegionEnvVar, region),
			)
			if err != nil {
				return nil, err
			}
			return auth.OkeWorkloadIdentityConfigurationProvider()
		},
	}
}

// identity runs constructor in the background, one attempt at a time, until an attempt succeeds. The resulting
// principal renews its own tokens.
type identity struct {
	constructor func(region string) (common.ConfigurationProvider, error)

	mu          sync.Mutex
	attemptDone chan struct{}
	principal   common.ConfigurationProvider
	lastErr     error
}

func (i *identity) getPrincipal(ctx context.Context, region string) (common.ConfigurationProvider, error) {
	select {
	case <-i.startAttempt(region):
	case <-time.After(identityTimeout):
	case <-ctx.Done():
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.principal == nil && i.lastErr == nil {
		return nil, errors.New("the identity service has not responded yet; it is reachable only inside OCI")
	}
	return i.principal, i.lastErr
}

// startAttempt runs constructor unless an attempt is in progress or has succeeded. The returned channel is closed when
// the attempt ends.
func (i *identity) startAttempt(region string) <-chan struct{} {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.attemptDone != nil {
		return i.attemptDone
	}
	attemptDone := make(chan struct{})
	i.attemptDone = attemptDone
	go func() {
		defer close(attemptDone)
		principal, err := i.constructor(region)
		i.mu.Lock()
		defer i.mu.Unlock()
		if i.lastErr = err; err != nil {
			i.attemptDone = nil
		} else {
			i.principal = principal
		}
	}()
	return attemptDone
}
