package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/cli/client"
	"github.com/polyfn/polyfn/core/cli/manifest"
)

func newDeleteCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "delete NAME...",
		Aliases: []string{"rm"},
		Short:   "Delete Functions, with their revisions and workloads",
		Example: "  polyfn delete hello\n  polyfn list -l team=shop -o name | xargs polyfn delete",
		Args:    requireArgCount(1, -1),
	}
	mutation := newMutation(command)
	ignoreNotFound := command.Flags().Bool("ignore-not-found", false, "Treat a Function that does not exist as deleted")
	setClusterAction(command, func(ctx context.Context, s *session, names []string) error {
		var deletedKeys []types.NamespacedName
		var failures []error
		for _, name := range names {
			key := s.buildKey(name)
			switch err := mutation.selectClient(s).Delete(ctx, key); {
			case err == nil:
				deletedKeys = append(deletedKeys, key)
				mutation.printOutcome(v1alpha2.FunctionKind, key.Name, "deleted")
				failures = append(failures, mutation.printObject(manifest.NewFunction(key.Name)))
			case !client.IsNotFound(err):
				return err
			case !*ignoreNotFound:
				failures = append(failures, s.ExplainError(err))
			}
		}
		if mutation.shouldWait() {
			ctx, cancel := mutation.withTimeout(ctx)
			defer cancel()
			for _, key := range deletedKeys {
				failures = append(failures, s.WaitDeleted(ctx, key))
			}
		}
		return errors.Join(failures...)
	})
	return command
}
