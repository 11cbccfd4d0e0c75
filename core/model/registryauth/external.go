// Package registryauth parses and encodes the Secrets that hold container registry credentials.
package registryauth

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
)

// DockerConfigKey is the data key of a Secret of type dockerconfigjson.
const DockerConfigKey = ".dockerconfigjson"

// External is an external registry, as configured in a Secret.
type External struct {
	// Address is the host and path under which each namespace has a repository.
	Address string
	// Insecure is true if the address has the scheme http.
	Insecure bool
	// Logins holds all credentials in the Secret, including the credentials for base images.
	Logins Logins
}

// ParseExternal reads the data of a Secret with Kyma's keys, or with a Docker config.
func ParseExternal(data map[string][]byte) (External, error) {
	getValue := func(key string) string { return strings.TrimSpace(string(data[key])) }
	logins, err := ParseLogins(data)
	if err != nil {
		return External{}, err
	}
	server := getValue("serverAddress")
	if server == "" && len(logins) == 1 {
		server = slices.Collect(maps.Keys(logins))[0]
	}
	address := cmp.Or(getValue("registryAddress"), server)
	if address == "" {
		return External{}, errors.New(`it needs the key "registryAddress", or a Docker config with exactly one registry`)
	}
	e := External{Address: normalizeAddress(address), Logins: logins, Insecure: strings.HasPrefix(address, "http://") || strings.HasPrefix(server, "http://")}
	if host := parseHost(e.Address); !strings.ContainsAny(host, ".:") && server != "" {
		e.Address = parseHost(normalizeAddress(server)) + "/" + e.Address // For Docker Hub, Kyma's registryAddress is only the account name.
	}
	if e.Address == name.DefaultRegistry {
		return External{}, errors.New(`for Docker Hub, the key "registryAddress" must name the account`)
	}
	repository, err := e.Repository("default")
	if err != nil {
		return External{}, fmt.Errorf("the registry address is invalid: %w", err)
	}
	if login := (Login{Username: getValue("username"), Password: getValue("password")}); login != (Login{}) {
		logins[repository.RegistryStr()] = login
	}
	return e, nil
}

// Repository returns the name of a namespace's repository.
func (e External) Repository(namespace string) (name.Repository, error) {
	if e.Insecure {
		return name.NewRepository(e.Address+"/"+namespace, name.Insecure)
	}
	return name.NewRepository(e.Address + "/" + namespace)
}

// Login holds the credentials of a registry user. The zero Login is anonymous.
type Login struct {
	Username string `json:"username"`
	Password string `json:"password"`
	// IdentityToken is an OAuth 2 refresh token, which the registry exchanges for short-lived access tokens.
	IdentityToken string `json:"identitytoken,omitempty"`
}

// ForKubelet returns l without its IdentityToken, which the kubelet does not support. If l has an IdentityToken and
// no Password, the result is anonymous.
func (l Login) ForKubelet() Login {
	if l.IdentityToken != "" && l.Password == "" {
		return Login{}
	}
	return Login{Username: l.Username, Password: l.Password}
}

// Logins maps a registry address, as written in the Docker config, to its credentials.
type Logins map[string]Login

// ParseLogins reads the Docker config in a Secret's data, if there is one.
func ParseLogins(data map[string][]byte) (Logins, error) {
	var config struct{ Auths map[string]authn.AuthConfig }
	if text := bytes.TrimPrefix(data[DockerConfigKey], []byte("\ufeff")); len(text) > 0 && json.Unmarshal(text, &config) != nil {
		return nil, errors.New(DockerConfigKey + " is not a valid Docker config") // The decoder's error may quote a password.
	}
	logins := Logins{}
	for address, auth := range config.Auths {
		logins[address] = Login{Username: auth.Username, Password: auth.Password, IdentityToken: auth.IdentityToken}
	}
	return logins, nil
}

// Lookup returns the login whose address is the longest path prefix of repository, or the zero Login.
func (l Logins) Lookup(repository name.Repository) (login Login) {
	longestMatchLength := -1
	for _, configuredAddress := range slices.Sorted(maps.Keys(l)) {
		if address := normalizeAddress(configuredAddress); len(address) > longestMatchLength && strings.HasPrefix(repository.Name()+"/", address+"/") {
			login, longestMatchLength = l[configuredAddress], len(address)
		}
	}
	return login
}

// EncodeDockerConfig returns the data of a pull Secret with one login.
func EncodeDockerConfig(registry string, login Login) (map[string][]byte, error) {
	config, err := json.Marshal(map[string]Logins{"auths": {registry: login}}) //nolint:gosec // It is written to a Secret.
	return map[string][]byte{DockerConfigKey: config}, err
}

// normalizeAddress removes the scheme and the API version suffix from address, and maps docker.io to index.docker.io.
func normalizeAddress(address string) string {
	address = strings.TrimPrefix(strings.TrimPrefix(address, "https://"), "http://")
	address = strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(address, "/"), "/v1"), "/v2")
	if parseHost(address) == "docker.io" {
		return "index." + address
	}
	return address
}

func parseHost(address string) string {
	host, _, _ := strings.Cut(address, "/")
	return host
}
