package control

import (
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"math/big"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// newChainVerifyingConfig returns the configuration of a released peer, which trusts one certificate as its root.
func newChainVerifyingConfig(t *testing.T, key []byte) *tls.Config {
	t.Helper()
	const name = "fleet.polyfn.io"
	seed := sha256.Sum256(key)
	privateKey := ed25519.NewKeyFromSeed(seed[:])
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: name}, DNSNames: []string{name},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	der, err := x509.CreateCertificate(nil, template, template, privateKey.Public(), privateKey)
	require.NoError(t, err)
	certificate, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(certificate)
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: privateKey}},
		ServerName: name, RootCAs: roots, ClientCAs: roots, ClientAuth: tls.RequireAndVerifyClientCert, SessionTicketsDisabled: true,
	}
}

func TestNewTLSConfig_ConnectsToChainVerifyingPeer(t *testing.T) {
	key := []byte("key")
	currentConfig, err := NewTLSConfig(key)
	require.NoError(t, err)
	releasedConfig := newChainVerifyingConfig(t, key)
	for name, configs := range map[string]struct{ client, server *tls.Config }{
		"released gateway":    {releasedConfig, currentConfig},
		"released controller": {currentConfig, releasedConfig},
	} {
		t.Run(name, func(t *testing.T) {
			clientConn, serverConn := net.Pipe()
			defer clientConn.Close()
			defer serverConn.Close()
			require.NoError(t, clientConn.SetDeadline(time.Now().Add(time.Minute)))
			require.NoError(t, serverConn.SetDeadline(time.Now().Add(time.Minute)))
			serverErr := make(chan error, 1)
			go func() { serverErr <- tls.Server(serverConn, configs.server).HandshakeContext(t.Context()) }()
			assert.NoError(t, tls.Client(clientConn, configs.client).HandshakeContext(t.Context()))
			assert.NoError(t, <-serverErr)
		})
	}
}
