package netguard_test

import (
	"net"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/core/platform/netguard"
)

// fakeDial runs the steps of net.Dialer between name resolution and connect. It opens no socket.
func fakeDial(dialer *net.Dialer, resolvedAddress string) error {
	if dialer.Control == nil {
		return nil
	}
	return dialer.Control("tcp", resolvedAddress, nil)
}

func TestNewDialer_RejectsLocalAddressesUnlessAllowed(t *testing.T) {
	for _, address := range []string{
		"127.0.0.1:80", "127.8.8.8:22", "[::1]:443", "[::ffff:127.0.0.1]:80", "0.0.0.0:80", "[::]:80",
		"169.254.1.1:80", "[::ffff:169.254.1.1]:80", "[fe80::1%eth0]:80", "[fd00:ec2::254]:80",
		"100.100.100.200:80", "224.0.0.1:80", "/run/some.sock",
	} {
		require.ErrorIs(t, fakeDial(netguard.NewDialer(false), address), netguard.ErrLocal, address)
		assert.NoError(t, fakeDial(netguard.NewDialer(true), address), address)
	}
}

func TestNewDialer_AllowsPublicAndPrivateAddresses(t *testing.T) {
	for _, address := range []string{"192.0.2.7:443", "10.96.0.12:22", "[2001:db8::1]:443", "[fd12::1]:443"} {
		assert.NoError(t, fakeDial(netguard.NewDialer(false), address), address)
	}
}

func TestWrapProxy_RejectsLocalAddress(t *testing.T) {
	proxy := &url.URL{Scheme: "http", Host: "proxy.example.com:3128"}
	selectProxy := netguard.WrapProxy(http.ProxyURL(proxy))

	_, err := selectProxy(&http.Request{URL: &url.URL{Scheme: "http", Host: "169.254.1.1"}})
	require.ErrorIs(t, err, netguard.ErrLocal)

	selectedProxy, err := selectProxy(&http.Request{URL: &url.URL{Scheme: "https", Host: "git.example.com"}})
	require.NoError(t, err)
	assert.Equal(t, proxy, selectedProxy)
}
