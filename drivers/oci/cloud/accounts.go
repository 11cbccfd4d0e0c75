// Package cloud connects to OCI as the principal that a Serverless names, and classifies its errors.
package cloud

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/oracle/oci-go-sdk/v65/common"
	"github.com/oracle/oci-go-sdk/v65/functions"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/core/driver"
)

// ReasonNoCredentials is the condition reason for a Serverless without usable OCI credentials.
const ReasonNoCredentials = "CredentialsUnavailable"

const (
	managementTimeout   = 30 * time.Second
	maxIdleConnsPerHost = 256
)

// Account holds the OCI clients for one principal in one region. They never retry: callers implement backoff.
type Account struct {
	Region     string
	Management functions.FunctionsManagementClient
	Work       functions.WorkRequestManagementClient

	transport http.RoundTripper
}

// SecretReader returns a Secret, or the API server's error.
type SecretReader func(ctx context.Context, key types.NamespacedName) (*corev1.Secret, error)

// Accounts creates accounts and caches each until its settings or its Secret change.
type Accounts struct {
	identities map[string]*identity
	transport  http.RoundTripper

	mu    sync.Mutex
	cache map[accountKey]cachedAccount
}

type accountKey struct{ serverless, region string }

type cachedAccount struct {
	*Account
	// inputs identifies the auth type, endpoint and Secret version that the account was created from.
	inputs string
}

// NewAccounts returns Accounts that use the constructors in identities for instance principals and workload
// identities.
func NewAccounts(identities Identities) *Accounts {
	transport := http.DefaultTransport.(*http.Transport).Clone() //nolint:forcetypeassert // DefaultTransport is a *http.Transport.
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = 0, maxIdleConnsPerHost
	transport.DisableCompression = true // Function responses must be forwarded unmodified.
	accounts := &Accounts{identities: map[string]*identity{}, transport: transport, cache: map[accountKey]cachedAccount{}}
	for authType, constructor := range identities {
		accounts.identities[authType] = &identity{constructor: constructor}
	}
	return accounts
}

// Open returns the account of serverless in region. An empty region defaults to spec.oci.region.
func (a *Accounts) Open(ctx context.Context, serverless *v1alpha1.Serverless, region string, readSecret SecretReader) (*Account, error) {
	settings := serverless.Spec.OCI
	if settings == nil {
		return nil, driver.Blocked(ReasonNoCredentials, "Serverless %q has no spec.oci", serverless.Name)
	}
	if region == "" {
		region = settings.Region
	}
	secret := &corev1.Secret{}
	if settings.Auth.Type == v1alpha1.OCIUserPrincipal {
		var err error
		secret, err = readSecret(ctx, types.NamespacedName{Namespace: serverless.Namespace, Name: settings.Auth.SecretName})
		if apierrors.IsNotFound(err) {
			return nil, driver.Blocked(ReasonNoCredentials, "credentials Secret %q not found in namespace %s", settings.Auth.SecretName, serverless.Namespace)
		} else if err != nil {
			return nil, fmt.Errorf("read the credentials of Serverless %q: %w", serverless.Name, err)
		}
	}

	key, inputs := accountKey{serverless.Name, region}, settings.Auth.Type+" "+settings.Endpoint+" "+secret.ResourceVersion
	a.mu.Lock()
	cacheEntry := a.cache[key]
	a.mu.Unlock()
	if cacheEntry.inputs == inputs {
		return cacheEntry.Account, nil
	}
	account, err := a.newAccount(ctx, settings, region, secret)
	if err != nil {
		return nil, driver.Blocked(ReasonNoCredentials, "Serverless %q: %w", serverless.Name, err)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.cache[key] = cachedAccount{account, inputs}
	return account, nil
}

func (a *Accounts) newAccount(ctx context.Context, settings *v1alpha1.OCI, region string, secret *corev1.Secret) (*Account, error) {
	principal, err := a.resolvePrincipal(ctx, settings.Auth.Type, region, secret)
	if err != nil {
		return nil, err
	}
	account := &Account{Region: region, transport: a.transport}
	if account.Management, err = functions.NewFunctionsManagementClientWithConfigurationProvider(principal); err != nil {
		return nil, err
	}
	if account.Work, err = functions.NewWorkRequestManagementClientWithConfigurationProvider(principal); err != nil {
		return nil, err
	}
	account.Management.SetRegion(region)
	account.Work.SetRegion(region)
	for _, client := range []*common.BaseClient{&account.Management.BaseClient, &account.Work.BaseClient} {
		// The SDK's default policy retries for two minutes, including create requests, and its circuit breaker lets one
		// failing resource block requests for all resources.
		client.Configuration.RetryPolicy = new(common.NoRetryPolicy())
		client.Configuration.CircuitBreaker = nil
		client.HTTPClient = &http.Client{Transport: a.transport, Timeout: managementTimeout}
		if settings.Endpoint != "" {
			client.Host = settings.Endpoint
		}
	}
	return account, nil
}

func (a *Accounts) resolvePrincipal(ctx context.Context, authType, region string, secret *corev1.Secret) (common.ConfigurationProvider, error) {
	if authType == v1alpha1.OCIUserPrincipal {
		return parseUserPrincipal(secret, region)
	}
	identity := a.identities[authType]
	if identity == nil {
		return nil, fmt.Errorf("auth type %s is not available in this process", authType)
	}
	principal, err := identity.getPrincipal(ctx, region)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", authType, err)
	}
	return principal, nil
}
