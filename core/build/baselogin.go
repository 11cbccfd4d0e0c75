package build

import (
	"context"

	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"

	"github.com/polyfn/polyfn/core/build/internal/buildinput"
	"github.com/polyfn/polyfn/core/build/runner"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/model/registryauth"
)

// readBaseLogins returns the logins in the Secret that build.baseImagePullSecretName names.
func (s *Service) readBaseLogins(ctx context.Context, p driver.Placement) (registryauth.Logins, error) {
	secretName := p.Settings.Build.BaseImagePullSecretName
	if secretName == "" {
		return nil, nil
	}
	setting := "build.baseImagePullSecretName of the Serverless " + p.Settings.Name
	secret, err := s.options.Reader.GetSecret(ctx, p.Function, buildinput.NewServerlessKey(p, secretName))
	if err != nil {
		return nil, buildinput.ClassifyNotFound(err, ReasonMisconfigured, setting)
	}
	logins, err := registryauth.ParseLogins(secret.Data)
	if err != nil {
		return nil, driver.Blocked(ReasonMisconfigured, "%s: Secret %q: %w", setting, secretName, err)
	}
	if len(logins) == 0 {
		return nil, driver.Blocked(ReasonMisconfigured, "%s: Secret %q has no login under the key %s", setting, secretName, registryauth.DockerConfigKey)
	}
	return logins, nil
}

// ensureBasePullSecret writes a pull Secret with the entry of baseLogins that matches the image of t.MainStep, and
// returns the Secret's name. It returns "" if no entry matches or RuntimeImageOverride is set.
func (b *imageBuild) ensureBasePullSecret(ctx context.Context, t runner.Task) (string, error) {
	if b.Template.RuntimeImageOverride != "" {
		return "", nil
	}
	for _, step := range t.Steps {
		reference, err := name.ParseReference(step.Image)
		if step.Name != t.MainStep || err != nil { // The kubelet reports an invalid image name.
			continue
		}
		login := b.baseLogins.Lookup(reference.Context()).ForKubelet()
		if login == (registryauth.Login{}) {
			break
		}
		secret := &corev1.Secret{ObjectMeta: b.ObjectMeta(driver.ChildName(b.Function.Name, "polyfn-base-pull")), Type: corev1.SecretTypeDockerConfigJson}
		if secret.Data, err = registryauth.EncodeDockerConfig(reference.Context().RegistryStr(), login); err != nil {
			return "", err
		}
		return secret.Name, b.options.Writer.Ensure(ctx, secret)
	}
	return "", nil
}
