package cloudauth

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/containers/azcontainerregistry"
	"github.com/google/go-containerregistry/pkg/authn"
)

const (
	acrScope = "https://containerregistry.azure.net/.default"
	// acrUsername is the user name that ACR requires with a refresh token.
	acrUsername = "00000000-0000-0000-0000-000000000000"
	// acrTokenTTL is the cache lifetime of a refresh token. ACR accepts one for three hours.
	acrTokenTTL = time.Hour
)

type azureOptions = azidentity.WorkloadIdentityCredentialOptions

// fetchACRCredential exchanges a Microsoft Entra Workload ID token for a refresh token of the registry at host.
func fetchACRCredential(ctx context.Context, host string, options azureOptions) (credential, error) {
	identity, err := azidentity.NewWorkloadIdentityCredential(&options)
	if err != nil {
		return credential{}, fmt.Errorf("load Microsoft Entra Workload ID: %w", err)
	}
	accessToken, err := identity.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{acrScope}})
	if err != nil {
		return credential{}, err
	}
	client, err := azcontainerregistry.NewAuthenticationClient("https://"+host, &azcontainerregistry.AuthenticationClientOptions{ClientOptions: options.ClientOptions})
	if err != nil {
		return credential{}, err
	}
	response, err := client.ExchangeAADAccessTokenForACRRefreshToken(ctx, azcontainerregistry.PostContentSchemaGrantTypeAccessToken, host,
		&azcontainerregistry.AuthenticationClientExchangeAADAccessTokenForACRRefreshTokenOptions{AccessToken: &accessToken.Token})
	if err != nil {
		return credential{}, err
	}
	if response.RefreshToken == nil {
		return credential{}, errors.New("the ACR token exchange returned no refresh_token")
	}
	return credential{config: authn.AuthConfig{Username: acrUsername, IdentityToken: *response.RefreshToken}, expiresAt: time.Now().Add(acrTokenTTL)}, nil
}
