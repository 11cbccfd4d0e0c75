package main

import (
	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/spf13/cobra"

	"github.com/polyfn/polyfn/core/cli"
)

func newRootCommand() *cobra.Command {
	version, commit := getVersion()
	root := &cobra.Command{
		Use:     "polyfn",
		Short:   "Run functions on Kubernetes, on the backend that your operator picks",
		Version: version,
	}
	addAuthorCommands(root, version, commit)
	cli.AddGroup(root, "Run Polyfn:",
		newDevCommand(),
		newInstallCommand(),
		newUninstallCommand(),
	)
	// These hidden commands are the entrypoints of Polyfn's system pods.
	root.AddCommand(
		limitMemory(newControllerCommand(), memlimit.FromCgroup),
		limitMemory(newGatewayCommand(), memlimit.FromCgroup),
		newFireCommand(),
		limitMemory(newRegistryCommand(), memlimit.FromCgroup),
		limitMemory(newRegistryProxyCommand(), memlimit.FromCgroup),
		newTaskCommand(),
	)
	return root
}
