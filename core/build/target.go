package build

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/polyfn/polyfn/core/build/internal/buildinput"
	"github.com/polyfn/polyfn/core/build/registry"
	"github.com/polyfn/polyfn/core/build/store"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/model/registryauth"
)

// target is the repository that holds a namespace's finished images.
type target struct {
	store.Repository
	isExternal bool
	// pullName is the repository name that images are pulled by, host its registry, and pullLogin the credentials for
	// pulls.
	pullName, host string
	pullLogin      registryauth.Login
	// logins are all entries of the operator's Secret.
	logins registryauth.Logins
}

// newInternalRepository returns a repository of the internal registry, authenticated as user.
func (s *Service) newInternalRepository(repository, user string) store.Repository {
	login := registryauth.Login{Username: user, Password: registry.DerivePassword(s.options.Identity, user)}
	internalRepository, _ := store.NewInternalRepository(s.options.RegistryAddress, repository, login, s.internalTransport) // Every namespace name is a valid repository name.
	return internalRepository
}

func (s *Service) resolveTarget(ctx context.Context, p driver.Placement) (t target, err error) {
	namespace, settings := p.Function.Namespace, p.Settings.Registry
	switch {
	case settings.SecretName != "":
		if t, err = s.resolveExternalTarget(ctx, p); err != nil {
			return t, err
		}
	case settings.PullAddress != "":
		repository := s.newInternalRepository(namespace, namespace)
		t = target{Repository: repository, pullName: settings.PullAddress + "/" + namespace, host: settings.PullAddress, pullLogin: repository.Login}
	default:
		return t, driver.Blocked(ReasonRegistryFailed, "the Serverless %s has no registry that nodes can reach: see its status", p.Settings.Name)
	}
	s.targets.Store(t.pullName, t)
	return t, nil
}

func (s *Service) resolveExternalTarget(ctx context.Context, p driver.Placement) (target, error) {
	name := p.Settings.Registry.SecretName
	externalRegistry, err := s.readExternalRegistry(ctx, p, name, nil)
	if err != nil {
		return target{}, buildinput.ClassifyNotFound(err, ReasonMisconfigured, "the external registry of the Serverless "+p.Settings.Name)
	}
	repository, err := externalRegistry.Repository(p.Function.Namespace)
	if err != nil {
		return target{}, err
	}
	t := target{
		isExternal: true, pullName: repository.Name(), host: repository.RegistryStr(), logins: externalRegistry.Logins,
		Name: repository, Login: externalRegistry.Logins.Lookup(repository), Transport: s.getOperatorTransport(p),
	}
	if t.Login == (registryauth.Login{}) && !externalRegistry.Insecure && s.options.FindWorkloadIdentity != nil {
		t.WorkloadIdentity = s.options.FindWorkloadIdentity(t.host)
	}
	t.pullLogin = t.Login.ForKubelet()
	// A namespace can read its pull Secret, so pullLogin is the most specific login that the operator has configured.
	for _, pullSecretName := range []string{name + "-pull", name + "." + p.Function.Namespace} {
		if pullRegistry, err := s.readExternalRegistry(ctx, p, pullSecretName, []byte(externalRegistry.Address)); err == nil {
			t.pullLogin = pullRegistry.Logins.Lookup(repository).ForKubelet()
		} else if !apierrors.IsNotFound(err) {
			return target{}, err
		}
	}
	return t, nil
}

// readExternalRegistry parses a registry Secret. A non-nil address overrides the Secret's registryAddress.
func (s *Service) readExternalRegistry(ctx context.Context, p driver.Placement, name string, address []byte) (registryauth.External, error) {
	secret, err := s.options.Reader.GetSecret(ctx, p.Function, buildinput.NewServerlessKey(p, name))
	if err != nil {
		return registryauth.External{}, err
	}
	data := map[string][]byte{}
	if maps.Copy(data, secret.Data); address != nil {
		data["registryAddress"] = address
	}
	externalRegistry, err := registryauth.ParseExternal(data)
	if err != nil {
		return externalRegistry, driver.Blocked(ReasonMisconfigured, "the registry Secret %q of the Serverless %s: %w", name, p.Settings.Name, err)
	}
	return externalRegistry, nil
}

// pullSecretName returns the name of the pull Secret, or "" if none is needed. The name depends on the registry,
// because a Function pulls from two while it moves between backends.
func (b *imageBuild) pullSecretName() string {
	if !b.pulledByNodes || b.target.pullLogin == (registryauth.Login{}) {
		return ""
	}
	const hashLength = 6
	return driver.ChildName(b.Function.Name, "pull-"+buildinput.ComputeHash(b.target.pullName)[:hashLength])
}

func (b *imageBuild) ensurePullSecret(ctx context.Context) error {
	name := b.pullSecretName()
	if name == "" {
		return nil
	}
	data, err := registryauth.EncodeDockerConfig(b.target.host, b.target.pullLogin)
	if err != nil {
		return err
	}
	return b.options.Writer.Ensure(ctx, &corev1.Secret{ObjectMeta: b.ObjectMeta(name), Type: corev1.SecretTypeDockerConfigJson, Data: data})
}
