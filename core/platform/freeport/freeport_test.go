package freeport_test

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/core/platform/freeport"
)

func TestAllocateAddress_ReturnsUniqueBindableAddresses(t *testing.T) {
	allocatedAddresses := map[string]bool{}
	for range 500 { // 500 randomly assigned ephemeral ports would almost certainly include a duplicate.
		address, err := freeport.AllocateAddress(t.Context())
		require.NoError(t, err)
		require.False(t, allocatedAddresses[address], "%s was given twice", address)
		allocatedAddresses[address] = true

		listener, err := net.Listen("tcp", address)
		require.NoError(t, err)
		require.NoError(t, listener.Close())
	}
}
