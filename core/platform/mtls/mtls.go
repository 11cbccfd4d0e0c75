// Package mtls configures mutual TLS between two processes that know each other's Ed25519 public key.
// There is no certificate authority, so no certificate needs to be issued, stored or renewed.
package mtls

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
)

// NewConfig returns a TLS configuration for a client or a server. It presents key in a self-signed
// certificate created from template, and accepts only a peer that has the private key of peerKey.
func NewConfig(template *x509.Certificate, key ed25519.PrivateKey, peerKey ed25519.PublicKey) (*tls.Config, error) {
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, fmt.Errorf("create a self-signed certificate: %w", err)
	}
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		SessionTicketsDisabled: true,
		ClientAuth:             tls.RequireAnyClientCert,
		InsecureSkipVerify:     true, //nolint:gosec // VerifyConnection pins the key instead.
		VerifyConnection: func(state tls.ConnectionState) error {
			if !peerKey.Equal(state.PeerCertificates[0].PublicKey) {
				return errors.New("the peer certificate does not have the expected key")
			}
			return nil
		},
	}, nil
}
