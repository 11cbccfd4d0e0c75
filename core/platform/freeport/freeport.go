// Package freeport finds addresses for child processes to listen on.
package freeport

import (
	"context"
	"errors"
	"net"
)

// AllocateAddress returns an unused loopback host:port. It leaves a connection on it in TIME_WAIT, so that for a
// minute the kernel assigns the port only to a listener that binds it explicitly.
func AllocateAddress(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	address := listener.Addr().String()
	clientConn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return "", err
	}
	serverConn, err := listener.Accept()
	if err == nil {
		err = serverConn.Close() // The side that closes first enters TIME_WAIT.
	}
	return address, errors.Join(err, clientConn.Close())
}
