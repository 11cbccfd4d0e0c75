package cloudauth

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestMain sets a proxy that rejects every request, so an SDK that ignores its endpoint variable reaches no
// real host. Requests to loopback addresses bypass the proxy.
func TestMain(m *testing.M) {
	proxy := httptest.NewServer(http.NotFoundHandler())
	defer proxy.Close()
	if err := errors.Join(os.Setenv("HTTP_PROXY", proxy.URL), os.Setenv("HTTPS_PROXY", proxy.URL), os.Unsetenv("NO_PROXY"), os.Unsetenv("no_proxy")); err != nil {
		panic(err)
	}
	m.Run()
}

// isolateEnvironment removes the machine's cloud configuration and points every SDK endpoint at serverURL.
func isolateEnvironment(t *testing.T, serverURL string) (tokenFile string) {
	t.Helper()
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if prefix, _, _ := strings.Cut(name, "_"); prefix == "AWS" || prefix == "AZURE" || prefix == "GOOGLE" {
			t.Setenv(name, "") // t.Setenv restores the original value after the test.
			require.NoError(t, os.Unsetenv(name))
		}
	}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_ENDPOINT_URL", serverURL)
	t.Setenv("AWS_ENDPOINT_URL_STS", serverURL) // The STS client of the credential chain ignores AWS_ENDPOINT_URL.
	t.Setenv("GCE_METADATA_HOST", strings.TrimPrefix(serverURL, "http://"))
	t.Setenv("AZURE_AUTHORITY_HOST", serverURL)
	tokenFile = filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(tokenFile, []byte("projected-token"), 0o600))
	return tokenFile
}

func TestFindAuthenticator_MatchesOnlyCloudRegistries(t *testing.T) {
	var provider Provider
	for _, host := range []string{
		"123456789012.dkr.ecr.eu-west-1.amazonaws.com", "123456789012.dkr.ecr.cn-north-1.amazonaws.com.cn", "123456789012.dkr-ecr.us-east-1.on.aws",
		"europe-west1-docker.pkg.dev", "gcr.io", "eu.gcr.io", "team.azurecr.io",
	} {
		require.NotNil(t, provider.FindAuthenticator(host), host)
		firstAuthenticator, secondAuthenticator := provider.FindAuthenticator(host), provider.FindAuthenticator(host)
		assert.Same(t, firstAuthenticator, secondAuthenticator)
		assert.Nil(t, provider.FindAuthenticator(host+".example.com"), host)
		assert.Nil(t, provider.FindAuthenticator(host+":5000"), host)
	}
	for _, host := range []string{"index.docker.io", "notgcr.io", "public.ecr.aws", "azurecr.io", ""} {
		assert.Nil(t, provider.FindAuthenticator(host), host)
	}
}

func TestAuthenticator_RefreshesBeforeExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fetchErr error
		fetchCount := 0
		auth := &authenticator{host: "gcr.io", fetch: func(context.Context) (credential, error) {
			fetchCount++
			return credential{config: authn.AuthConfig{Password: fmt.Sprint("token-", fetchCount)}, expiresAt: time.Now().Add(time.Hour)}, fetchErr
		}}
		for _, expected := range []string{"token-1", "token-1", "token-2", "token-2"} {
			config, err := auth.Authorization()
			require.NoError(t, err)
			assert.Equal(t, expected, config.Password)
			time.Sleep(29 * time.Minute)
		}
		fetchErr = errors.New("access denied")
		_, err := auth.Authorization()
		assert.ErrorContains(t, err, "no login for gcr.io, and the controller's workload identity failed: access denied")
	})
}

func TestECR_UsesIRSAOrPodIdentity(t *testing.T) {
	expiresAt := time.Now().Add(12 * time.Hour).UTC()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/credentials" && r.Header.Get("Authorization") == "projected-token":
			_, _ = fmt.Fprintf(w, `{"AccessKeyId": "KEY", "SecretAccessKey": "secret", "Token": "session", "Expiration": %q}`, expiresAt.Format(time.RFC3339))
		case r.PostFormValue("WebIdentityToken") == "projected-token":
			_, _ = fmt.Fprintf(w, `<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>KEY</AccessKeyId>
				<SecretAccessKey>secret</SecretAccessKey><SessionToken>session</SessionToken><Expiration>%s</Expiration></Credentials>
				</AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`, expiresAt.Format(time.RFC3339))
		default:
			assert.Regexp(t, `Credential=KEY/\d+/eu-west-1/ecr/`, r.Header.Get("Authorization"))
			_, _ = fmt.Fprintf(w, `{"authorizationData": [{"authorizationToken": "QVdTOnRva2Vu", "expiresAt": %d}]}`, expiresAt.Unix())
		}
	}))
	defer server.Close()
	for _, tokenVariable := range []string{"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"} {
		t.Run(tokenVariable, func(t *testing.T) {
			t.Setenv(tokenVariable, isolateEnvironment(t, server.URL))
			if tokenVariable == "AWS_WEB_IDENTITY_TOKEN_FILE" {
				t.Setenv("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/polyfn")
			} else {
				t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", server.URL+"/credentials")
			}
			config, err := new(Provider).FindAuthenticator("123456789012.dkr.ecr.eu-west-1.amazonaws.com").Authorization()
			require.NoError(t, err)
			assert.Equal(t, &authn.AuthConfig{Auth: "QVdTOnRva2Vu"}, config)
		})
	}
}

func TestArtifactRegistry_UsesMetadataServerToken(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/computeMetadata/v1/instance/service-accounts/default/token" {
			http.NotFound(w, r)
			return
		}
		_, _ = fmt.Fprint(w, `{"access_token": "access", "expires_in": 3600, "token_type": "Bearer"}`)
	}))
	defer server.Close()
	isolateEnvironment(t, server.URL)
	config, err := new(Provider).FindAuthenticator("europe-west1-docker.pkg.dev").Authorization()
	require.NoError(t, err)
	assert.Equal(t, &authn.AuthConfig{Username: "oauth2accesstoken", Password: "access"}, config)
}

func TestACR_ExchangesWorkloadIdentityToken(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch r.URL.Path {
		case "/tenant/v2.0/.well-known/openid-configuration":
			_, _ = fmt.Fprintf(w, `{"issuer": "https://%[1]s/tenant/v2.0", "token_endpoint": "https://%[1]s/tenant/token",
				"authorization_endpoint": "https://%[1]s/tenant/authorize"}`, r.Host)
		case "/tenant/token":
			assert.Equal(t, "projected-token", r.PostFormValue("client_assertion"))
			assert.Contains(t, r.PostFormValue("scope"), acrScope)
			_, _ = fmt.Fprint(w, `{"access_token": "entra", "expires_in": 3600, "token_type": "Bearer"}`)
		case "/oauth2/exchange":
			assert.Equal(t, []string{"entra", r.Host}, []string{r.PostFormValue("access_token"), r.PostFormValue("service")})
			_, _ = fmt.Fprint(w, `{"refresh_token": "refresh"}`)
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	t.Setenv("AZURE_FEDERATED_TOKEN_FILE", isolateEnvironment(t, server.URL))
	t.Setenv("AZURE_TENANT_ID", "tenant")
	t.Setenv("AZURE_CLIENT_ID", "client")
	// The client dials the test server's address regardless of the host in the SDK's request.
	address := server.Listener.Addr().String()
	dialer := tls.Dialer{Config: server.Client().Transport.(*http.Transport).TLSClientConfig}
	client := &http.Client{Transport: &http.Transport{DialTLSContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return dialer.DialContext(ctx, network, address)
	}}}

	acrCredential, err := fetchACRCredential(t.Context(), address, azureOptions{Transport: client, DisableInstanceDiscovery: true})
	require.NoError(t, err)
	assert.Equal(t, authn.AuthConfig{Username: acrUsername, IdentityToken: "refresh"}, acrCredential.config)
}
