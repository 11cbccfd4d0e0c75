package oci

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/core/kube/placement"
	"github.com/polyfn/polyfn/drivers/oci/cloud"
)

const (
	// credentialMaxAge is the age after which a request triggers a background refresh of the credentials.
	credentialMaxAge = 30 * time.Second
	// minRefreshInterval limits the API server reads that rejected requests can cause.
	minRefreshInterval = time.Second
	readTimeout        = 10 * time.Second
)

// NewTransport returns the gateway's transport factory for this driver's upstreams. reader must be able to get
// Serverless resources and their Secrets, and need not be cached.
func NewTransport(reader client.Reader, accounts *cloud.Accounts) func(routing.RemoteUpstream) http.RoundTripper {
	var mu sync.Mutex
	signers := map[string]*signer{}
	return func(upstream routing.RemoteUpstream) http.RoundTripper {
		mu.Lock()
		defer mu.Unlock()
		if signers[upstream.Serverless] == nil {
			signers[upstream.Serverless] = &signer{serverless: upstream.Serverless, reader: reader, accounts: accounts}
		}
		return transport{signer: signers[upstream.Serverless], url: upstream.URL}
	}
}

// signer invokes functions with the credentials of one Serverless. It caches the last valid credentials, so
// requests succeed while the API server is unavailable, and during a move after spec.oci is removed.
type signer struct {
	serverless string
	reader     client.Reader
	accounts   *cloud.Accounts

	refreshGroup singleflight.Group
	cached       atomic.Pointer[credentials]
}

type credentials struct {
	// account is nil until a read succeeds, and err then holds the cause.
	account *cloud.Account
	err     error
	readAt  time.Time
}

func (s *signer) invoke(ctx context.Context, url string, header http.Header, body []byte) (*http.Response, error) {
	cachedCredentials := s.cached.Load()
	if cachedCredentials == nil || cachedCredentials.account == nil {
		cachedCredentials = s.waitForRefresh(ctx)
	} else if time.Since(cachedCredentials.readAt) > credentialMaxAge {
		s.startRefresh(ctx)
	}
	if cachedCredentials.account == nil {
		return nil, cachedCredentials.err
	}
	invokeResponse, err := cachedCredentials.account.Invoke(ctx, url, header, body)
	if cloud.GetStatusCode(err) == http.StatusUnauthorized {
		if rotatedAccount := s.waitForRefresh(ctx).account; rotatedAccount != nil && rotatedAccount != cachedCredentials.account {
			return rotatedAccount.Invoke(ctx, url, header, body)
		}
	}
	return invokeResponse, err
}

// waitForRefresh refreshes the credentials and returns them.
func (s *signer) waitForRefresh(ctx context.Context) *credentials {
	select {
	case <-s.startRefresh(ctx):
		return s.cached.Load()
	case <-ctx.Done():
		return &credentials{err: ctx.Err()}
	}
}

func (s *signer) startRefresh(ctx context.Context) <-chan singleflight.Result {
	return s.refreshGroup.DoChan("", func() (any, error) {
		var newCredentials credentials
		if previousCredentials := s.cached.Load(); previousCredentials != nil {
			time.Sleep(time.Until(previousCredentials.readAt.Add(minRefreshInterval)))
			newCredentials.account = previousCredentials.account
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readTimeout)
		defer cancel()
		account, err := s.openAccount(ctx)
		if newCredentials.err, newCredentials.readAt = err, time.Now(); err == nil {
			newCredentials.account = account
		}
		s.cached.Store(&newCredentials)
		return nil, nil //nolint:nilnil // The result is stored in s.cached.
	})
}

func (s *signer) openAccount(ctx context.Context) (*cloud.Account, error) {
	serverless, err := placement.GetServerless(ctx, s.reader, s.serverless)
	if err != nil {
		return nil, err
	}
	return s.accounts.Open(ctx, serverless, "", func(ctx context.Context, key types.NamespacedName) (*corev1.Secret, error) {
		var secret corev1.Secret
		return &secret, s.reader.Get(ctx, key, &secret)
	})
}
