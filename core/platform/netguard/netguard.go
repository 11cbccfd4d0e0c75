// Package netguard connects to hosts that Function authors specify: git servers, key sets and registries. These
// connections originate in Polyfn's own pods, so they must not reach the pod itself or the node's metadata service.
// The check runs on the resolved address, so neither a DNS record nor a redirect bypasses it.
package netguard

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"syscall"
	"time"
)

// ErrLocal is wrapped by every error for a rejected address.
var ErrLocal = errors.New("local addresses are refused unless the Serverless sets allowLocalAddresses")

const connectTimeout = 10 * time.Second

// NewDialer returns a dialer that rejects loopback, link-local and cloud metadata addresses, unless
// allowLocal is set.
func NewDialer(allowLocal bool) *net.Dialer {
	dialer := &net.Dialer{Timeout: connectTimeout}
	if !allowLocal {
		dialer.Control = checkDialAddress
	}
	return dialer
}

// NewTransport returns a new HTTP transport that connects with [NewDialer]. It honours HTTP_PROXY, HTTPS_PROXY and
// NO_PROXY. Behind a proxy only literal addresses can be checked, because the proxy resolves the names.
func NewTransport(allowLocal bool) *http.Transport {
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         NewDialer(allowLocal).DialContext,
		ForceAttemptHTTP2:   true,
		IdleConnTimeout:     90 * time.Second,
		TLSHandshakeTimeout: connectTimeout,
	}
	if !allowLocal {
		transport.Proxy = WrapProxy(http.ProxyFromEnvironment)
	}
	return transport
}

// WrapProxy wraps selectProxy to reject requests for literal local addresses.
func WrapProxy(selectProxy func(*http.Request) (*url.URL, error)) func(*http.Request) (*url.URL, error) {
	return func(request *http.Request) (*url.URL, error) {
		if addr, err := netip.ParseAddr(request.URL.Hostname()); err == nil {
			if err := checkAddress(addr); err != nil {
				return nil, err
			}
		}
		return selectProxy(request)
	}
}

func checkDialAddress(_, address string, _ syscall.RawConn) error {
	target, err := netip.ParseAddrPort(address)
	if err != nil {
		return fmt.Errorf("%s is not an IP address: %w", address, ErrLocal)
	}
	return checkAddress(target.Addr())
}

// metadataServices lists the metadata addresses that are not link-local: AWS over IPv6, Google over IPv6, Alibaba and
// Azure's host agent.
var metadataServices = []string{"fd00:ec2::254", "fd20:ce::254", "100.100.100.200", "168.63.129.16"}

func checkAddress(addr netip.Addr) error {
	addr = addr.Unmap().WithZone("")
	if !addr.IsGlobalUnicast() || slices.Contains(metadataServices, addr.String()) {
		return fmt.Errorf("%s: %w", addr, ErrLocal)
	}
	return nil
}
