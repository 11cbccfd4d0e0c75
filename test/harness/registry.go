package harness

import (
	"net/http"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/core/build"
	"github.com/polyfn/polyfn/core/build/registry"
	"github.com/polyfn/polyfn/core/build/store"
	"github.com/polyfn/polyfn/core/kube/identity"
	"github.com/polyfn/polyfn/core/model/registryauth"
)

// OpenRepository returns the namespace's repository in the internal registry, authenticated with login.
func (s *TestNamespace) OpenRepository(login registryauth.Login) store.Repository {
	s.T.Helper()
	address := strings.Replace(build.DefaultRegistryAddress, ".svc", ".svc.cluster.local", 1)
	repository, err := store.NewInternalRepository(address, s.Namespace, login, &http.Transport{DialContext: s.Dial})
	require.NoError(s.T, err)
	return repository
}

// AdminLogin returns the controller's login for the internal registry.
func (s *TestNamespace) AdminLogin() registryauth.Login {
	s.T.Helper()
	id, err := identity.WaitForSecret(s.T.Context(), s.Client)
	require.NoError(s.T, err)
	return registryauth.Login{Username: registry.AdminUser, Password: registry.DerivePassword(id, registry.AdminUser)}
}
