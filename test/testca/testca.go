// Package testca is a certificate authority for the servers that tests start.
package testca

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"time"
)

// EnvCertificateFile is set by testcluster exec to the path of the test cluster's CA certificate.
const EnvCertificateFile = "TESTCLUSTER_CA"

const (
	keyFileSuffix = ".key"
	validity      = 30 * 24 * time.Hour
)

// CA issues server certificates.
type CA struct {
	root tls.Certificate
}

// New returns a CA that no client trusts yet.
func New() (*CA, error) {
	root, err := createCertificate(&x509.Certificate{
		Subject:  pkix.Name{CommonName: "Polyfn test CA " + rand.Text()},
		KeyUsage: x509.KeyUsageCertSign,
		IsCA:     true, BasicConstraintsValid: true,
	}, nil)
	return &CA{root: root}, err
}

// LoadOrNew returns the test cluster's CA under testcluster exec, and a new CA elsewhere.
func LoadOrNew() (*CA, error) {
	certificateFile := os.Getenv(EnvCertificateFile)
	if certificateFile == "" {
		return New()
	}
	root, err := tls.LoadX509KeyPair(certificateFile, certificateFile+keyFileSuffix)
	return &CA{root: root}, err
}

// WriteFiles writes the certificate to certificateFile, and the private key to certificateFile + ".key".
func (ca *CA) WriteFiles(certificateFile string) error {
	key, err := x509.MarshalPKCS8PrivateKey(ca.root.PrivateKey)
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(certificateFile, []byte(ca.EncodePEM()), 0o600),
		os.WriteFile(certificateFile+keyFileSuffix, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600),
	)
}

// EncodePEM returns the certificate that clients must trust.
func (ca *CA) EncodePEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.root.Leaf.Raw}))
}

// NewServerConfig returns a TLS configuration whose certificate is valid for hosts, which are DNS names or IP addresses.
func (ca *CA) NewServerConfig(hosts ...string) (*tls.Config, error) {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: hosts[0]},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if address := net.ParseIP(host); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	certificate, err := createCertificate(template, &ca.root)
	return &tls.Config{Certificates: []tls.Certificate{certificate}}, err
}

// createCertificate generates a key pair and signs template with issuer, or with the new key if issuer is nil.
func createCertificate(template *x509.Certificate, issuer *tls.Certificate) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(validity)
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}
