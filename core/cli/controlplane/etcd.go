package controlplane

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/polyfn/polyfn/core/platform/freeport"
)

// newMutualTLSEtcd returns an etcd that only server can use. envtest's default is open to every local user and web
// page, and write access to a Function allows running code as this user.
func newMutualTLSEtcd(ctx context.Context, server *envtest.APIServer, certDir string, options Options) (*envtest.Etcd, error) {
	certPath, keyPath := filepath.Join(certDir, "etcd.crt"), filepath.Join(certDir, "etcd.key")
	if err := writeCertificate(certPath, keyPath); err != nil {
		return nil, err
	}
	var clientAddress, peerAddress, healthAddress string
	for _, address := range []*string{&clientAddress, &peerAddress, &healthAddress} {
		var err error
		if *address, err = freeport.AllocateAddress(ctx); err != nil {
			return nil, err
		}
	}
	etcd := &envtest.Etcd{URL: &url.URL{Scheme: "http", Host: healthAddress}, DataDir: options.DataDir, Out: options.Log, Err: options.Log}
	flags := etcd.Configure().
		Set("listen-metrics-urls", etcd.URL.String()).
		Set("listen-client-urls", "https://"+clientAddress).
		Set("advertise-client-urls", "https://"+clientAddress).
		Set("listen-peer-urls", "https://"+peerAddress)
	for _, flagPrefix := range []string{"", "peer-"} {
		flags.Enable(flagPrefix+"client-cert-auth").Set(flagPrefix+"cert-file", certPath).Set(flagPrefix+"key-file", keyPath).Set(flagPrefix+"trusted-ca-file", certPath)
	}
	if options.DataDir != "" {
		flags.Disable("unsafe-no-fsync")
	}
	server.Configure().Set("etcd-servers", "https://"+clientAddress).Set("etcd-cafile", certPath).Set("etcd-certfile", certPath).Set("etcd-keyfile", keyPath)
	return etcd, nil
}

// writeCertificate writes a key and a self-signed certificate that both client and server present and trust.
func writeCertificate(certPath, keyPath string) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "etcd"},
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(1, 0, 0),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(certPath, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600),
		os.WriteFile(keyPath, keyPEM, 0o600),
	)
}
