package cloudauth

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/google/go-containerregistry/pkg/authn"
)

// fetchECRCredential uses the SDK's default chain, which includes IRSA and EKS Pod Identity.
func fetchECRCredential(ctx context.Context, region string) (credential, error) {
	awsConfig, err := config.LoadDefaultConfig(ctx, config.WithRegion(region))
	if err != nil {
		return credential{}, fmt.Errorf("load AWS configuration: %w", err)
	}
	output, err := ecr.NewFromConfig(awsConfig).GetAuthorizationToken(ctx, &ecr.GetAuthorizationTokenInput{})
	if err != nil {
		return credential{}, err
	}
	if len(output.AuthorizationData) == 0 {
		return credential{}, errors.New("ECR GetAuthorizationToken returned no authorizationData")
	}
	data := output.AuthorizationData[0]
	return credential{config: authn.AuthConfig{Auth: aws.ToString(data.AuthorizationToken)}, expiresAt: aws.ToTime(data.ExpiresAt)}, nil
}
