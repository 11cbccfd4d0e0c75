package main

import (
	"context"
	"embed"
	"fmt"
)

// kubeRouterModule pins kube-router, which enforces NetworkPolicy. That version has known vulnerabilities,
// and is suitable only for an isolated cluster.
const kubeRouterModule = "test/cluster/kuberouter"

//go:embed cni
var cniConfig embed.FS

// node is a Kubernetes node with its own network, mount and cgroup namespaces.
type node struct {
	name, address             string
	podNetwork, bridgeAddress string
}

// firstNode also runs the control plane, the registry and the commands of `testcluster exec`.
var firstNode = node{name: "node", address: nodeAddress, podNetwork: "10.244.0.0/22", bridgeAddress: nodeAddress}

// startWorker starts a node's daemons in the current namespaces, and returns once the node enforces NetworkPolicy.
func (c *cluster) startWorker(ctx context.Context, n node) error {
	cni, err := renderTemplate(cniConfig, "cni/10-bridge.conflist", map[string]string{"Pods": n.podNetwork})
	if err != nil {
		return err
	}
	daemons := []string{
		"containerd --config=containerd.toml",
		"kubelet --kubeconfig=kubeconfig --config=kubelet.yaml --node-ip=" + n.address,
		// The zero values prevent kube-proxy from changing host-wide conntrack settings.
		`kube-proxy --kubeconfig=kubeconfig --proxy-mode=nftables --cluster-cidr=` + podNetwork + ` --oom-score-adj=0
			--conntrack-max-per-core=0 --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0`,
	}
	policyAgent := fmt.Sprintf(`kube-router --kubeconfig=kubeconfig --hostname-override=%s --service-cluster-ip-range=%s
		--run-firewall --run-router=false --run-service-proxy=false --enable-cni=false`, n.name, serviceNetwork)
	return runSteps(
		func() error { return writeFile("/run/cni-config/10-bridge.conflist", cni) },
		func() error { return c.startServices(ctx, n, daemons[:1]) },
		// The kubelet exits if containerd is not listening.
		func() error { return retryCommands(ctx, "test -S /run/containerd/containerd.sock") },
		func() error { return c.startServices(ctx, n, daemons[1:]) },
		// kube-router exits if the Node does not exist.
		func() error {
			return retryCommands(ctx, "kubectl wait --for=condition=Ready --timeout=5s node/"+n.name)
		},
		func() error { return c.startServices(ctx, n, []string{policyAgent}) },
		func() error {
			return retryCommands(ctx, "nft list chain ip kube-proxy services", "iptables --list-rules KUBE-ROUTER-FORWARD")
		},
		func() error { return writeFile(c.getStatePath("started", n.name), nil) },
	)
}
