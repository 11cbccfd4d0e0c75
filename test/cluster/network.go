package main

import (
	"context"
	"os"
)

const (
	// podNetwork is the CIDR that contains the pod CIDRs of all nodes.
	podNetwork     = "10.244.0.0/21"
	serviceNetwork = "10.96.0.0/16"

	// hubAddress and npmAddress are documentation addresses (RFC 5737) on the first node's loopback interface. They
	// are not private addresses, so clients do not fall back to plain HTTP.
	hubAddress = "198.51.100.1"
	npmAddress = "198.51.100.2"
)

// publicHosts maps an address to the public DNS names that resolve to it inside the cluster.
var publicHosts = map[string][]string{
	hubAddress: append([]string{hubAuthHost, hubBlobHost}, hubRegistryHosts...),
	npmAddress: {"registry.npmjs.org"},
}

// createBridge sets the hostname, creates the bridge cni0 with n.bridgeAddress, and enables IP forwarding.
func (n node) createBridge(ctx context.Context) error {
	if err := runCommands(ctx,
		"hostname "+n.name,
		"ip link set lo up",
		// Without a fixed MAC address, a bridge inherits the MAC address of a pod's interface, which changes as pods are
		// created and deleted.
		"ip link add cni0 address 02:00:00:00:00:01 type bridge",
		"ip address add "+n.bridgeAddress+"/22 dev cni0",
		"ip link set cni0 up",
	); err != nil {
		return err
	}
	return os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0)
}

// addPublicAddresses assigns the addresses of publicHosts. The default route exists for Service addresses, and has no gateway.
func addPublicAddresses(ctx context.Context) error {
	commands := []string{"ip route add default dev cni0"}
	for address := range publicHosts {
		commands = append(commands, "ip address add "+address+"/32 dev lo")
	}
	return runCommands(ctx, commands...)
}

// mountResolverFiles bind-mounts the cluster's resolv.conf and hosts files into /etc in the current mount namespace.
func (c *cluster) mountResolverFiles(ctx context.Context) error {
	for _, file := range []string{"resolv.conf", "hosts"} {
		if err := runCommand(ctx, "mount", "--bind", c.getStatePath(file), "/etc/"+file); err != nil {
			return err
		}
	}
	return nil
}
