package cloud_test

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/oracle/oci-go-sdk/v65/common"
	"github.com/oracle/oci-go-sdk/v65/functions"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/drivers/oci/cloud"
	"github.com/polyfn/polyfn/test/ocifixture"
	"github.com/polyfn/polyfn/test/ocisim"
)

// listApplications opens an account and sends one ListApplications request with it.
func listApplications(ctx context.Context, accounts *cloud.Accounts, c *ocifixture.Cloud, authType string, credentials map[string]string) error {
	serverless := &v1alpha1.Serverless{Spec: v1alpha1.ServerlessSpec{OCI: &v1alpha1.OCI{Region: ocifixture.Region, Endpoint: c.URL, Auth: v1alpha1.OCIAuth{Type: authType}}}}
	account, err := accounts.Open(ctx, serverless, "", func(context.Context, types.NamespacedName) (*corev1.Secret, error) {
		secret := &corev1.Secret{Name: "ocicredentials", Data: map[string][]byte{}}
		for key, value := range credentials {
			secret.Data[key] = []byte(value)
		}
		return secret, nil
	})
	if err == nil {
		_, err = account.Management.ListApplications(ctx, functions.ListApplicationsRequest{CompartmentId: new(ocifixture.Compartment)})
	}
	return err
}

func TestUserPrincipal_AcceptsBOMAndCRLF(t *testing.T) {
	c := ocifixture.NewCloud(t, ocisim.Options{})
	credentials := c.User.SecretData()
	//nolint:staticcheck // OCI's own tools still write keys in this form.
	encryptedKey, err := x509.EncryptPEMBlock(rand.Reader, "RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(c.User.Key), []byte("pass phrase"), x509.PEMCipherAES128)
	require.NoError(t, err)
	credentials["privatekey"], credentials["passphrase"] = string(pem.EncodeToMemory(encryptedKey))+"OCI_API_KEY", "pass phrase"
	for key, value := range credentials {
		credentials[key] = "\ufeff" + strings.ReplaceAll(value+"\n", "\n", "\r\n")
	}
	assert.NoError(t, listApplications(t.Context(), cloud.NewAccounts(nil), c, v1alpha1.OCIUserPrincipal, credentials))
}

func TestUserPrincipal_InvalidKeyIsReportedWithoutFallback(t *testing.T) {
	c := ocifixture.NewCloud(t, ocisim.Options{})
	accounts := cloud.NewAccounts(cloud.Identities{v1alpha1.OCIInstancePrincipal: func(string) (common.ConfigurationProvider, error) {
		return ocifixture.GetPrincipal(c.User), nil
	}})
	for key, value := range map[string]string{"fingerprint": "", "privatekey": "hunter2"} {
		credentials := c.User.SecretData()
		credentials[key] = value
		err := listApplications(t.Context(), accounts, c, v1alpha1.OCIUserPrincipal, credentials)
		require.ErrorContains(t, err, key)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	assert.Empty(t, c.CountRequests())
}

// tokenPrincipal signs with an "ST$" security token key ID, like the SDK's instance and workload identity providers.
type tokenPrincipal struct {
	common.ConfigurationProvider
	token string
}

func (p tokenPrincipal) KeyID() (string, error) { return "ST$" + p.token, nil }

func TestIdentity_UsesConstructorOfAuthType(t *testing.T) {
	identities, c := cloud.Identities{}, ocifixture.NewCloud(t, ocisim.Options{})
	for authType := range cloud.NewPlatformIdentities() {
		identities[authType] = func(string) (common.ConfigurationProvider, error) {
			return tokenPrincipal{ocifixture.GetPrincipal(c.User), authType}, nil
		}
	}
	accounts := cloud.NewAccounts(identities)
	for _, authType := range []string{v1alpha1.OCIInstancePrincipal, v1alpha1.OCIWorkloadIdentity} {
		require.ErrorContains(t, listApplications(t.Context(), accounts, c, authType, nil), "NotAuthenticated")
		c.Trust("ST$"+authType, &c.User.Key.PublicKey)
		require.NoError(t, listApplications(t.Context(), accounts, c, authType, nil))
	}
}

func TestIdentity_BlockedConstructorTimesOutAndRunsSerially(t *testing.T) {
	c := ocifixture.NewCloud(t, ocisim.Options{})
	var attemptCount atomic.Int32
	results := make(chan error)
	accounts := cloud.NewAccounts(cloud.Identities{v1alpha1.OCIInstancePrincipal: func(string) (common.ConfigurationProvider, error) {
		attemptCount.Add(1)
		return ocifixture.GetPrincipal(c.User), <-results
	}})
	sendRequest := func() error { return listApplications(t.Context(), accounts, c, v1alpha1.OCIInstancePrincipal, nil) }
	require.ErrorContains(t, sendRequest(), "has not responded")
	results <- errors.New("no route to the service")
	require.ErrorContains(t, sendRequest(), "no route to the service")
	close(results)
	require.NoError(t, sendRequest())
	assert.EqualValues(t, 2, attemptCount.Load())
}
