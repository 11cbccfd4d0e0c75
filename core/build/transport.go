package build

import (
	"net/http"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/platform/netguard"
	"github.com/polyfn/polyfn/core/platform/trust"
)

// maxCachedTransports limits the cache, which gains an entry whenever a CA bundle changes. The idle connections of an
// evicted transport time out.
const maxCachedTransports = 64

type transportKey struct {
	caBundle   string
	allowLocal bool
}

// transportCache shares registry connections among the builds that have the same CA bundle and address policy.
type transportCache struct {
	transports *lru.Cache[transportKey, http.RoundTripper]
}

func newTransportCache() transportCache {
	transports, _ := lru.New[transportKey, http.RoundTripper](maxCachedTransports) // lru.New fails only for a size below 1.
	return transportCache{transports: transports}
}

func (c transportCache) get(key transportKey) http.RoundTripper {
	transport, found := c.transports.Get(key)
	if !found {
		transport = trust.NewTransport(newRegistryTransport(key.allowLocal), key.caBundle)
		c.transports.Add(key, transport)
	}
	return transport
}

func newRegistryTransport(allowLocal bool) *http.Transport {
	transport := netguard.NewTransport(allowLocal)
	transport.ResponseHeaderTimeout, transport.MaxIdleConnsPerHost = responseTimeout, 4*transfersPerNamespace
	return transport
}

// getOperatorTransport returns the transport for registries that the Serverless names.
func (s *Service) getOperatorTransport(p driver.Placement) http.RoundTripper {
	return s.transports.get(transportKey{caBundle: p.Settings.CABundle, allowLocal: true})
}

// getAuthorTransport returns the transport for registries that a Function names.
func (s *Service) getAuthorTransport(p driver.Placement) http.RoundTripper {
	return s.transports.get(transportKey{caBundle: p.Settings.CABundle, allowLocal: p.Settings.AllowLocalAddresses})
}
