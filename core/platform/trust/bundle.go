package trust

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"slices"
	"strings"

	publicroots "golang.org/x/crypto/x509roots/fallback/bundle"
)

const (
	certificateBlockType = "CERTIFICATE"
	// trustStoreBytes is the size above which a bundle is treated as a complete trust store, as written by OpenShift
	// and trust-manager.
	trustStoreBytes = 64 << 10
)

// ErrNoCertificate is the error of [NormalizeBundle] for input without a valid certificate.
var ErrNoCertificate = errors.New("no valid PEM certificate (-----BEGIN CERTIFICATE-----) found")

// NormalizeBundle returns the distinct valid certificates in files as sorted, canonical PEM. It drops
// everything else, such as private keys, comments, carriage returns and byte order marks. If the result exceeds
// trustStoreBytes, it also drops the public roots, which are trusted by default.
func NormalizeBundle(files ...[]byte) (string, error) {
	var certificates []string
	for _, file := range files {
		// Concatenated files can have a byte order mark before each certificate.
		content := bytes.ReplaceAll(file, []byte("\ufeff"), nil)
		for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
			if _, err := x509.ParseCertificate(block.Bytes); err == nil && block.Type == certificateBlockType {
				certificates = append(certificates, encodeCertificate(block.Bytes))
			}
		}
	}
	if len(certificates) == 0 {
		return "", ErrNoCertificate
	}
	slices.Sort(certificates)
	certificates = slices.Compact(certificates)
	if len(strings.Join(certificates, "")) > trustStoreBytes {
		for root := range publicroots.Roots() {
			if index, found := slices.BinarySearch(certificates, encodeCertificate(root.Certificate)); found {
				certificates = slices.Delete(certificates, index, index+1)
			}
		}
	}
	return strings.Join(certificates, ""), nil
}

// AddPublicRoots returns the public roots followed by caBundle, as PEM, for programs that read a single CA file.
func AddPublicRoots(caBundle string) string {
	var certificates strings.Builder
	for root := range publicroots.Roots() {
		if root.Constraint == nil { // PEM cannot express a distrust date.
			certificates.WriteString(encodeCertificate(root.Certificate))
		}
	}
	return certificates.String() + caBundle
}

func encodeCertificate(der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: certificateBlockType, Bytes: der}))
}
