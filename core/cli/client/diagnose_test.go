package client

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestProbeError_SuggestsFixForEachPullFailure(t *testing.T) {
	for message, expectedFix := range map[string]string{
		`Get "https://localhost:32137/v2/": http: server gave HTTP response to HTTPS client`:         "registries.conf.d",
		`Head "http://localhost:32137/v2/": dial tcp 127.0.0.1:32137: connect: connection refused`:   "polyfn-registry-proxy",
		`Head "https://registry.example.com/v2/": x509: certificate signed by unknown authority`:     "CA certificate to the container runtime",
		`pull access denied for registry.example.com/orders: authorization failed: 401 Unauthorized`: "pull login",
	} {
		assert.ErrorContains(t, &ProbeError{Reason: "ImagePullFailed", Message: message}, expectedFix, message)
	}
}
