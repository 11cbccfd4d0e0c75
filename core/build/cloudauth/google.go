package cloudauth

import (
	"context"

	"github.com/google/go-containerregistry/pkg/authn"
	"golang.org/x/oauth2/google"
)

// fetchGoogleCredential uses Application Default Credentials, which include Workload Identity Federation for GKE.
func fetchGoogleCredential(ctx context.Context) (credential, error) {
	source, err := google.DefaultTokenSource(ctx, "https://www.googleapis.com/auth/cloud-platform")
	if err != nil {
		return credential{}, err
	}
	token, err := source.Token()
	if err != nil {
		return credential{}, err
	}
	return credential{config: authn.AuthConfig{Username: "oauth2accesstoken", Password: token.AccessToken}, expiresAt: token.Expiry}, nil
}
