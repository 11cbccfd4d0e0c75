package cloud

import (
	"crypto/rsa"
	"fmt"
	"strings"

	"github.com/oracle/oci-go-sdk/v65/common"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	corev1 "k8s.io/api/core/v1"
)

// userProvider caches the parsed private key. The SDK's provider parses it for every signature.
type userProvider struct {
	common.ConfigurationProvider
	key *rsa.PrivateKey
}

func (u userProvider) PrivateRSAKey() (*rsa.PrivateKey, error) { return u.key, nil }

// parseUserPrincipal reads credentials from secret, in the format of the OCI Service Operator.
func parseUserPrincipal(secret *corev1.Secret, region string) (common.ConfigurationProvider, error) {
	values := map[string]string{}
	for _, key := range []string{"tenancy", "user", "fingerprint", "privatekey", "passphrase"} {
		// Values created from files may have a byte order mark or a trailing newline.
		text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(secret.Data[key]))
		if err != nil {
			return nil, fmt.Errorf("key %q of Secret %q: %w", key, secret.Name, err)
		}
		if values[key] = strings.TrimRight(text, "\r\n"); values[key] == "" && key != "passphrase" {
			return nil, fmt.Errorf("the Secret %q has no key %q", secret.Name, key)
		}
	}
	provider := common.NewRawConfigurationProvider(
		values["tenancy"], values["user"], region, values["fingerprint"], values["privatekey"], new(values["passphrase"]))
	key, err := provider.PrivateRSAKey()
	if err != nil {
		return nil, fmt.Errorf("key \"privatekey\" of Secret %q is not a PEM-encoded RSA key, or its passphrase is wrong: %w", secret.Name, err)
	}
	return userProvider{provider, key}, nil
}
