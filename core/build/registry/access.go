package registry

import (
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"net/http"
	"sync"

	"github.com/distribution/distribution/v3/registry/auth"

	"github.com/polyfn/polyfn/core/kube/identity"
)

const (
	// AdminUser is the controller's user, which can access every repository. It is not a valid namespace name.
	AdminUser = "polyfn.admin"
	// SharedRepository holds each runtime's base image once for all namespaces. Only AdminUser can access it.
	SharedRepository = "polyfn.runtimes"

	accessControllerName = "polyfn"
)

// DerivePassword returns the password of user, which is AdminUser or a namespace. A namespace can access only the
// repository of the same name. Passwords are derived from id, so the registry stores no user list.
func DerivePassword(id identity.Identity, user string) string {
	return hex.EncodeToString(id.DeriveKey("registry", user))
}

// registerAccessController registers a factory that returns the accessController in its options, because Distribution
// looks up access controllers only by name.
var registerAccessController = sync.OnceValue(func() error {
	return auth.Register(accessControllerName, func(options map[string]any) (auth.AccessController, error) {
		controller, _ := options[accessControllerName].(accessController)
		return controller, nil
	})
})

type accessController struct{ identity identity.Identity }

func (a accessController) Authorized(r *http.Request, requestedAccess ...auth.Access) (*auth.Grant, error) {
	user, password, _ := r.BasicAuth()
	if subtle.ConstantTimeCompare([]byte(password), []byte(DerivePassword(a.identity, user))) == 0 {
		return nil, challenge{auth.ErrInvalidCredential}
	}
	for _, access := range requestedAccess {
		if user != AdminUser && (access.Type != "repository" || access.Name != user || access.Action == "delete") {
			return nil, challenge{errors.New("a namespace reads and writes only its own repository")}
		}
	}
	return &auth.Grant{User: auth.UserInfo{Name: user}}, nil
}

type challenge struct{ error }

func (challenge) SetHeaders(_ *http.Request, w http.ResponseWriter) {
	w.Header().Set("WWW-Authenticate", `Basic realm="polyfn"`)
}
