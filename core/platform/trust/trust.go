// Package trust adds the CA bundle of a Serverless to the root certificates of TLS clients. A bundle
// never replaces the default roots, which are the system's or, if the system has none, the public
// roots compiled into the binary.
package trust

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"sync"
)

// caBundleHint is appended to the error for a certificate from an unknown authority.
const caBundleHint = "to trust a private CA, add its certificate to the ConfigMap named by spec.build.caBundleConfigMapName " +
	"of the Serverless (default: polyfn-ca-bundle)"

// ErrUnknownAuthority describes an untrusted certificate without quoting anything that the peer sent.
var ErrUnknownAuthority = errors.New("its certificate is signed by an unknown authority; " + caBundleHint)

// NewTLSConfig returns a client configuration that trusts the default roots and the PEM certificates in caBundle.
func NewTLSConfig(caBundle string) (*tls.Config, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, fmt.Errorf("load the system's root certificates: %w", err)
	}
	roots.AppendCertsFromPEM([]byte(caBundle))
	return &tls.Config{RootCAs: roots}, nil
}

// NewTransport takes ownership of base and configures it to trust caBundle, which may be empty. Its errors pass
// through [ExplainError]. Root certificates are not loaded before the first request.
func NewTransport(base *http.Transport, caBundle string) http.RoundTripper {
	return &transport{base: base, configureTLS: sync.OnceValue(func() (err error) {
		if caBundle != "" {
			base.TLSClientConfig, err = NewTLSConfig(caBundle)
		}
		return err
	})}
}

type transport struct {
	base         *http.Transport
	configureTLS func() error
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.configureTLS(); err != nil {
		return nil, err
	}
	response, err := t.base.RoundTrip(request)
	return response, ExplainError(err)
}

// IsUnknownAuthority reports whether err was caused by a certificate that chains to no trusted root.
func IsUnknownAuthority(err error) bool {
	_, found := errors.AsType[x509.UnknownAuthorityError](err)
	return found
}

// ExplainError adds the name of the CA bundle setting to an unknown-authority error, and returns any
// other error, or nil, unchanged.
func ExplainError(err error) error {
	if IsUnknownAuthority(err) {
		return fmt.Errorf("%w; %s", err, caBundleHint)
	}
	return err
}
