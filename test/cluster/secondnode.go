package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

const (
	// addNodeSignal makes the init process start the second node, which must inherit its PID namespace and cgroups.
	addNodeSignal = syscall.SIGUSR1
	// routerAddress is the first node's IP address on the veth pair that connects the nodes.
	routerAddress = "10.245.0.1"
)

var secondNode = node{name: "node2", address: "10.245.0.2", podNetwork: "10.244.4.0/22", bridgeAddress: "10.244.4.1"}

func (c *cluster) installSecondNode(ctx context.Context) error {
	initPID, err := c.findInitProcess(ctx)
	if err != nil {
		return err
	}
	if err := syscall.Kill(initPID, addNodeSignal); err != nil {
		return err
	}
	if err := retryUntilSuccess(ctx, func() error {
		_, err := os.Stat(c.getStatePath("started", secondNode.name))
		return err
	}); err != nil {
		return fmt.Errorf("the node did not start: see %s and %s", c.getStatePath("log", "init"), c.getStatePath("log", secondNode.name))
	}
	return nil
}

// handleAddNodeSignal starts the second node on the first addNodeSignal, and ignores later ones.
func (c *cluster) handleAddNodeSignal() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, addNodeSignal)
	go func() {
		<-signals
		// reapOrphans reaps the process. Run initExecutable, because a later build may have overwritten c.executable.
		attributes := &os.ProcAttr{Files: []*os.File{nil, os.Stdout, os.Stderr}}
		if _, err := os.StartProcess(initExecutable, []string{c.executable, "unshare-node"}, attributes); err != nil {
			logProgress("start the second node: %v", err)
		}
	}()
}

// initExecutable is the path of this program's binary inside the cluster's PID namespace.
const initExecutable = "/proc/1/exe"

// unshareSecondNode executes the stage init-node in new namespaces. Each kubelet removes the pod cgroups
// that it does not manage, so the node needs a cgroup subtree of its own.
func (*cluster) unshareSecondNode() error {
	hierarchies, err := readCgroupHierarchies()
	if err != nil {
		return err
	}
	if err := joinChildCgroups(hierarchies, secondNode.name); err != nil {
		return err
	}
	return replaceProcess([]string{"unshare", "--net", "--mount", "--uts", "--ipc", "--cgroup", initExecutable, "init-node"}, os.Environ())
}

// runSecondNode configures the second node and starts its daemons. The daemons keep the node's namespaces alive
// after this process exits.
func (c *cluster) runSecondNode(ctx context.Context) error {
	const firstNodeCommandPrefix = "nsenter --target=1 --net "
	return runSteps(
		// Unmount the first node's pod mounts, which the new mount namespace inherited.
		func() error { return runCommands(ctx, "umount --lazy /run /var/lib") },
		func() error { return c.isolateNode(ctx, secondNode) },
		func() error {
			return runCommands(ctx,
				"ip link add eth0 type veth peer name "+secondNode.name+" netns 1",
				firstNodeCommandPrefix+"ip address add "+routerAddress+"/30 dev "+secondNode.name,
				firstNodeCommandPrefix+"ip link set "+secondNode.name+" up",
				"ip address add "+secondNode.address+"/30 dev eth0",
				"ip link set eth0 up",
				"ip route add default via "+routerAddress,
				firstNodeCommandPrefix+"ip route add "+secondNode.podNetwork+" via "+secondNode.address+" src "+firstNode.address,
			)
		},
		func() error { return c.startWorker(context.WithoutCancel(ctx), secondNode) },
	)
}

// requireInitParent fails unless the parent is the cluster's init process, so that a manually invoked stage cannot
// modify the host.
func requireInitParent() error {
	selfInfo, selfErr := os.Stat("/proc/self/exe")
	parentInfo, parentErr := os.Stat(initExecutable)
	if errors.Join(selfErr, parentErr) != nil || os.Getppid() != 1 || !os.SameFile(selfInfo, parentInfo) {
		return errors.New("this stage is internal: see `testcluster --help`")
	}
	return nil
}
