package control

import (
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"math/big"
	"time"

	"github.com/polyfn/polyfn/core/platform/mtls"
)

// KeyPurpose is the label used to derive, from the installation's identity, the key that the server and the gateways
// share.
const KeyPurpose = "fleet"

const serverName = "fleet.polyfn.io"

// NewTLSConfig returns the mutual TLS configuration of both ends, which derive the same key pair from key.
func NewTLSConfig(key []byte) (*tls.Config, error) {
	seed := sha256.Sum256(key)
	privateKey := ed25519.NewKeyFromSeed(seed[:])
	// The certificate is part of the protocol: during an upgrade, a peer may trust only these exact bytes.
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		Subject:      pkix.Name{CommonName: serverName},
		DNSNames:     []string{serverName},
		NotBefore:    time.Unix(0, 0),
		NotAfter:     time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC), // RFC 5280's "no expiry".
		KeyUsage:     x509.KeyUsageDigitalSignature,
		ExtKeyUsage:  []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	config, err := mtls.NewConfig(template, privateKey, privateKey.Public().(ed25519.PublicKey))
	if err != nil {
		return nil, err
	}
	config.ServerName = serverName
	return config, nil
}
