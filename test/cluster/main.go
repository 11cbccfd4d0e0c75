// Command testcluster runs a real Kubernetes cluster without Docker.
//
// The cluster runs in dedicated network, mount, PID and cgroup namespaces. It has no external network access,
// changes no host setting, and persists only its cache directory. It requires Debian, root, cgroup v1 and
// micromamba. On other systems, set KUBECONFIG to kind or any other cluster.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := runRootCommand(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "testcluster:", err)
		os.Exit(1)
	}
}

func runRootCommand(ctx context.Context) error {
	c, err := newCluster()
	if err != nil {
		return err
	}
	root := &cobra.Command{
		Use:           "testcluster",
		Short:         "Run an isolated Kubernetes cluster. Call it from within the repository.",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(newUserCommands(c)...)
	for _, stage := range newStageCommands(c) {
		stage.Hidden, stage.DisableFlagParsing = true, true
		root.AddCommand(stage)
	}
	return root.ExecuteContext(ctx)
}

func newUserCommands(c *cluster) []*cobra.Command {
	addonList := strings.Join(listAddonNames(), ", ")
	var options upOptions
	upCommand := &cobra.Command{
		Use:   "up",
		Short: "Start the cluster unless it is running, and install Polyfn as it is in the working tree",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return c.up(cmd.Context(), options) },
	}
	upCommand.Flags().StringSliceVar(&options.addons, "with", nil, "add-ons to install too: "+addonList)
	upCommand.Flags().StringVar(&options.clusterDomain, "cluster-domain", "cluster.local", "the DNS domain of Services")
	upCommand.Flags().BoolVar(&options.withoutPolyfn, "without-polyfn", false, "push Polyfn's image to $TESTCLUSTER_REGISTRY/polyfn, and do not install it")
	return []*cobra.Command{upCommand, {
		Use:   "add NAME...",
		Short: "Install or update add-ons in the running cluster: " + addonList,
		Args:  cobra.MinimumNArgs(1),
		RunE:  func(cmd *cobra.Command, names []string) error { return c.addAddons(cmd.Context(), names) },
	}, {
		Use:                "exec COMMAND...",
		Short:              "Run a command with the cluster's network, DNS and KUBECONFIG",
		Args:               cobra.MinimumNArgs(1),
		DisableFlagParsing: true,
		RunE: func(_ *cobra.Command, command []string) error {
			argv, err := c.buildStageCommand(append([]string{"run"}, command...)...)
			if err != nil {
				return err
			}
			return replaceProcess(argv, os.Environ())
		},
	}, {
		Use:   "freeze DURATION",
		Short: "Suspend the API server for a duration, such as 1m",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			duration, err := time.ParseDuration(args[0])
			if err != nil {
				return err
			}
			return c.freeze(cmd.Context(), duration)
		},
	}, {
		Use:   "down",
		Short: "Stop the cluster and delete its state",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return c.down(cmd.Context()) },
	}}
}

// newStageCommands returns the hidden commands with which the program re-executes itself in other namespaces.
func newStageCommands(c *cluster) []*cobra.Command {
	return []*cobra.Command{
		{Use: "unshare", RunE: func(*cobra.Command, []string) error { return c.unshareNamespaces() }},
		{Use: "init", RunE: func(cmd *cobra.Command, _ []string) error {
			if os.Getpid() != 1 {
				return errors.New("init runs only as the first process of the cluster's namespaces")
			}
			return c.runNode(cmd.Context())
		}},
		{Use: "unshare-node", RunE: func(*cobra.Command, []string) error { return runSteps(requireInitParent, c.unshareSecondNode) }},
		{Use: "init-node", RunE: func(cmd *cobra.Command, _ []string) error {
			return runSteps(requireInitParent, func() error { return c.runSecondNode(cmd.Context()) })
		}},
		{Use: "run", RunE: func(cmd *cobra.Command, command []string) error { return c.runInside(cmd.Context(), command) }},
		{Use: "install", RunE: func(cmd *cobra.Command, names []string) error { return c.installAddons(cmd.Context(), names) }},
	}
}
