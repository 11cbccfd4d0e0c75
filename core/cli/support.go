package cli

import (
	"context"
	"errors"
	"runtime"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/polyfn/polyfn/core/cli/client"
	"github.com/polyfn/polyfn/core/cli/mcp"
)

func newDoctorCommand() *cobra.Command {
	command := &cobra.Command{Use: "doctor", Short: "Check the cluster, the installation and your permissions", Args: requireArgCount(0, 0)}
	shouldProbe := command.Flags().Bool("probe", true, "Create, invoke and delete a small Function in the namespace")
	setClusterAction(command, func(ctx context.Context, s *session, _ []string) (err error) {
		markers := map[client.CheckStatus]statusMarker{client.Passed: markerPassed, client.Failed: markerFailed, client.Skipped: markerSkipped}
		for result := range s.RunChecks(ctx, s.namespace, *shouldProbe) {
			markers[result.Status].printLine(command.OutOrStdout(), result.Check, result.Detail)
			if result.Status == client.Failed {
				err = errors.New("not all checks passed")
			}
		}
		return err
	})
	command.ValidArgsFunction = cobra.NoFileCompletions
	return command
}

func newMCPCommand(options Options) *cobra.Command {
	command := &cobra.Command{
		Use:   "mcp",
		Short: "Serve the Model Context Protocol on standard input and output",
		Long:  "Let an AI assistant create, read, update, invoke and delete Functions, with your kubeconfig and permissions.",
		Args:  requireArgCount(0, 0),
	}
	readOnly := command.Flags().Bool("read-only", false, "Expose only the tools that neither modify nor invoke a Function")
	cluster := NewCluster(command)
	command.RunE = func(*cobra.Command, []string) error {
		server, err := mcp.NewServer(mcp.Options{
			Version:  options.Version,
			ReadOnly: *readOnly,
			Connect: func() (*client.Client, string, error) {
				s, err := cluster.openSession(command)
				if err != nil {
					return nil, "", err
				}
				return s.Client, s.namespace, nil
			},
		})
		if err != nil {
			return err
		}
		return server.Run(command.Context(), &sdk.StdioTransport{})
	}
	return command
}

func newVersionCommand(options Options) *cobra.Command {
	command := &cobra.Command{Use: "version", Short: "Print this program's version", Args: requireArgCount(0, 0)}
	format := command.Flags().StringP("output", "o", "", "Print as json or yaml")
	command.RunE = func(*cobra.Command, []string) error {
		platform := runtime.GOOS + "/" + runtime.GOARCH
		if *format != "" {
			return printData(command.OutOrStdout(), *format, map[string]string{"version": options.Version, "commit": options.Commit, "go": runtime.Version(), "platform": platform})
		}
		printTo(command.OutOrStdout(), "polyfn %s (commit %s, %s, %s)\n", options.Version, options.Commit, runtime.Version(), platform)
		return nil
	}
	return command
}
