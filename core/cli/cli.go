// Package cli implements the commands for Function authors: it parses flags and formats output. The operations are in
// core/cli/client.
package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/polyfn/polyfn/core/driver"
)

// Options are the build metadata and drivers of the host program.
type Options struct {
	Version string
	Commit  string
	// Drivers are the drivers compiled into the program.
	Drivers []driver.Info
	// Scheme returns a scheme with the object kinds that Drivers create.
	Scheme func() *runtime.Scheme
}

// AddCommands adds the commands for Function authors to root, grouped for the help output.
func AddCommands(root *cobra.Command, options Options) {
	AddGroup(root, "Write and deploy:", newInitCommand(), newDeployCommand(), newValidateCommand(options), newConvertCommand(options), newDeleteCommand())
	AddGroup(root, "Invoke and inspect:", newInvokeCommand(), newLogsCommand(), newListCommand(), newGetCommand(), newDescribeCommand(options), newDoctorCommand())
	AddGroup(root, "Release:", newRouteCommand(), newRevisionsCommand(), newPromoteCommand(), newRollbackCommand(), newMoveCommand())
	root.AddCommand(newMCPCommand(options), newVersionCommand(options))
}

// AddGroup adds commands to root as a help group with the given title.
func AddGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}

// Execute runs root with the process arguments args and returns the exit code. If the executable is named
// kubectl-polyfn or kubectl_complete-polyfn, it acts as a kubectl plugin or as the plugin's completion helper.
func Execute(ctx context.Context, root *cobra.Command, args []string) int {
	switch program := strings.TrimSuffix(filepath.Base(args[0]), ".exe"); program {
	case "kubectl-" + root.Name():
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl " + root.Name()}
	case "kubectl_complete-" + root.Name():
		args = append([]string{program, cobra.ShellCompRequestCmd}, args[1:]...)
	}
	root.SetArgs(args[1:])
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(newUsageError)

	err := root.ExecuteContext(ctx)
	switch {
	case err == nil:
		return 0
	case errors.Is(ctx.Err(), context.Canceled):
		return 130 // 128 + SIGINT, the shell convention.
	default:
		printTo(root.ErrOrStderr(), "error: %s\n", strings.TrimSpace(err.Error()))
		return 1
	}
}

func newUsageError(command *cobra.Command, err error) error {
	return errors.New(err.Error() + "; see `" + command.CommandPath() + " --help`")
}

// requireArgCount accepts minCount to maxCount arguments. A negative maxCount means no upper limit.
func requireArgCount(minCount, maxCount int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < minCount || maxCount >= 0 && len(args) > maxCount {
			return newUsageError(command, errors.New("usage: "+strings.TrimSuffix(command.UseLine(), " [flags]")))
		}
		return nil
	}
}

func defaultToWorkingDirectory(paths []string) []string {
	if len(paths) == 0 {
		return []string{"."}
	}
	return paths
}

func pathExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
