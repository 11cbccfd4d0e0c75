package prewarm

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"

	"github.com/polyfn/polyfn/core/platform/mtls"
)

// newTLSConfig returns the configuration for either side. It presents key in an otherwise empty certificate, and
// accepts only a peer whose public key is peerKey.
func newTLSConfig(key ed25519.PrivateKey, peerKey ed25519.PublicKey) (*tls.Config, error) {
	return mtls.NewConfig(&x509.Certificate{}, key, peerKey)
}

func getPublicKey(key ed25519.PrivateKey) ed25519.PublicKey {
	return ed25519.PublicKey(key[ed25519.SeedSize:])
}
