package git

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
)

// Credentials are a user and password for HTTPS, or a key for SSH.
type Credentials struct {
	Username string
	// Password is the key's passphrase if there is a PrivateKey.
	Password   string
	PrivateKey string
	KnownHosts string
}

// ReadCredentials parses the Secret data according to authType, which is "basic" or "key".
func ReadCredentials(authType string, data map[string][]byte) (Credentials, error) {
	if authType == v1alpha2.GitAuthKey {
		return readKeyCredentials(data)
	}
	return readBasicCredentials(data)
}

func readBasicCredentials(data map[string][]byte) (Credentials, error) {
	c := Credentials{Username: normalizeText(data["username"]), Password: normalizeText(data["password"])}
	if c.Username == "" || c.Password == "" {
		return Credentials{}, errors.New(`it needs the keys "username" and "password"`)
	}
	return c, nil
}

// readKeyCredentials reads the private key from data["ssh-privatekey"] (Kubernetes), or else from data["key"] (Kyma).
func readKeyCredentials(data map[string][]byte) (Credentials, error) {
	c := Credentials{
		PrivateKey: cmp.Or(normalizeText(data["ssh-privatekey"]), normalizeText(data["key"])),
		Password:   normalizeText(data["password"]),
		KnownHosts: normalizeText(data["known_hosts"]),
	}
	if c.PrivateKey == "" {
		return Credentials{}, errors.New(`it needs the key "ssh-privatekey" or "key"`)
	}
	return c, nil
}

// normalizeText removes the byte order mark, CRLFs and surrounding newlines that editors and `echo` add.
func normalizeText(value []byte) string {
	return strings.Trim(strings.ReplaceAll(string(value), "\r\n", "\n"), "\ufeff\n")
}

func (c Credentials) parseSigner() (ssh.Signer, error) {
	signer, err := ssh.ParsePrivateKey([]byte(c.PrivateKey))
	if _, isEncrypted := errors.AsType[*ssh.PassphraseMissingError](err); isEncrypted && c.Password != "" {
		signer, err = ssh.ParsePrivateKeyWithPassphrase([]byte(c.PrivateKey), []byte(c.Password))
	}
	if err != nil {
		return nil, fmt.Errorf("read the private key: %w", err)
	}
	return signer, nil
}
