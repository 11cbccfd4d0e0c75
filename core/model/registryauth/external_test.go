package registryauth_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/core/model/registryauth"
)

func newSecretData(pairs ...string) map[string][]byte {
	data := map[string][]byte{}
	for i := 0; i < len(pairs); i += 2 {
		data[pairs[i]] = []byte(pairs[i+1])
	}
	return data
}

func TestParseExternal_AcceptsEverySecretFormat(t *testing.T) {
	newKymaData := func(server, registry string) map[string][]byte {
		return newSecretData("username", "me", "password", "pw\n", "serverAddress", server, "registryAddress", registry)
	}
	for expected, secret := range map[string]map[string][]byte{
		"https://eu.example.com/project/shop": newKymaData("eu.example.com", "eu.example.com/project/"),
		"https://index.docker.io/acme/shop":   newKymaData("https://index.docker.io/v1/", "acme"),
		"https://only.example.com/shop":       newKymaData("https://only.example.com", ""),
		"http://plain.example.com:5000/shop":  newKymaData("", "http://plain.example.com:5000"),
		"https://one.example.com/team/shop":   newSecretData(registryauth.DockerConfigKey, `{"auths":{"https://one.example.com/team":{"auth":"bWU6cHc="}}}`),
		"https://index.docker.io/team/shop": newSecretData("registryAddress", "docker.io/team", registryauth.DockerConfigKey,
			`{"auths":{"a.example.com":{"username":"no","password":"no"},"https://index.docker.io/v1/":{"username":"me","password":"pw"}}}`),
	} {
		external, err := registryauth.ParseExternal(secret)
		require.NoError(t, err, expected)
		repository, err := external.Repository("shop")
		require.NoError(t, err)
		assert.Equal(t, expected, repository.Scheme()+"://"+repository.Name())
		assert.Equal(t, registryauth.Login{Username: "me", Password: "pw"}, external.Logins.Lookup(repository), expected)
	}
}

func TestParseExternal_ReportsCauseForMalformedSecret(t *testing.T) {
	for expected, secret := range map[string]map[string][]byte{
		`needs the key "registryAddress"`: newSecretData("username", "me"),
		"exactly one registry":            newSecretData(registryauth.DockerConfigKey, `{"auths":{"a.example.com":{},"b.example.com":{}}}`),
		"is not a valid Docker config":    newSecretData(registryauth.DockerConfigKey, `hunter2`),
		"must name the account":           newSecretData("serverAddress", "https://index.docker.io/v1/"),
		"registry address is invalid":     newSecretData("registryAddress", "example.com/UPPER"),
	} {
		_, err := registryauth.ParseExternal(secret)
		assert.ErrorContains(t, err, expected)
	}
}
