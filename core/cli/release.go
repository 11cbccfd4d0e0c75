package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/polyfn/polyfn/core/cli/client"
)

func newRevisionsCommand() *cobra.Command {
	command := &cobra.Command{Use: "revisions NAME", Short: "List a Function's revisions, newest first", Args: requireArgCount(1, 1)}
	format := newRecordFormat(command)
	setFunctionAction(command, func(ctx context.Context, s *session, function *client.Function) error {
		revisions, err := s.ListRevisions(ctx, function)
		if err != nil {
			return err
		}
		rows := [][]string{{"REVISION", "STATE", "TRAFFIC", "STAGES", "SOURCE", "AGE", "RUNTIME", "IMAGE"}}
		for _, r := range revisions {
			rows = append(rows, []string{
				r.ID, formatRevisionState(r), fmt.Sprintf("%d%%", r.Percent), formatOptional(strings.Join(r.Stages, ",")), r.Source, formatAge(r.Created),
				formatOptional(string(r.Runtime)), formatOptional(r.Image),
			})
		}
		for i, row := range rows {
			if format.name != "wide" {
				rows[i] = row[:len(row)-2]
			}
		}
		return format.printRecords(command.OutOrStdout(), revisions, rows)
	})
	return command
}

func formatRevisionState(revision client.Revision) string {
	switch {
	case revision.Current && revision.Loaded:
		return "current"
	case revision.Current:
		return "current,unloaded"
	case revision.Loaded:
		return "earlier"
	default:
		return "unloaded"
	}
}

func getRevisionArg(args []string) string {
	if len(args) < 2 {
		return ""
	}
	return args[1]
}

func newRollbackCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "rollback NAME [REVISION]",
		Short: "Roll back to an earlier revision",
		Long: `Write an earlier revision's code and settings back into the Function, and route all traffic to it. By
default that is the last revision that served before the current spec. A git source is pinned to its commit.`,
		Example: "  polyfn rollback hello\n  polyfn rollback hello c41f09a2be\n  polyfn rollback hello --dry-run -o yaml > hello.yaml",
		Args:    requireArgCount(1, 2),
	}
	mutation := newMutation(command)
	setClusterAction(command, func(ctx context.Context, s *session, args []string) error {
		change, id, err := mutation.selectClient(s).Rollback(ctx, s.buildKey(args[0]), getRevisionArg(args))
		if err != nil {
			return err
		}
		return mutation.reportChange(ctx, s, change, "rolled back to "+id)
	}).setSecondArgCompletion(command, listRevisionIDs)
	return command
}

func newPromoteCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "promote NAME [REVISION]",
		Short: "Route all or part of the traffic to a revision, or pin a stage to it",
		Long: `REVISION is an id, an id prefix, a stage's name or "latest"; the default is the newest working revision.
Traffic routed to an id stays on that revision across deploys, until you promote again.`,
		Example: `  polyfn promote hello --stage prod            # pin prod to the serving revision
  polyfn promote hello staging --stage prod    # pin prod to staging's revision
  polyfn promote hello c41f09a2be              # keep all traffic on one revision
  polyfn promote hello --percent 10            # route 10% to the newest revision
  polyfn promote hello                         # route all traffic to it`,
		Args: requireArgCount(1, 2),
	}
	mutation := newMutation(command)
	stage := command.Flags().String("stage", "", "Stage to pin, which gets a URL of its own")
	percent := command.Flags().Int32("percent", 100, "Percentage of the traffic")
	command.MarkFlagsMutuallyExclusive("stage", "percent")
	setClusterAction(command, func(ctx context.Context, s *session, args []string) (err error) {
		var change client.Change
		if command.Flags().Changed("stage") {
			change, err = mutation.selectClient(s).PinStage(ctx, s.buildKey(args[0]), *stage, getRevisionArg(args))
		} else {
			change, err = mutation.selectClient(s).Promote(ctx, s.buildKey(args[0]), getRevisionArg(args), *percent)
		}
		if err != nil {
			return err
		}
		return mutation.reportChange(ctx, s, change, "promoted")
	}).setSecondArgCompletion(command, listRevisionIDs)
	return command
}

func newMoveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "move NAME SERVERLESS",
		Short:   "Move a Function to another Serverless, and so to its backend",
		Long:    "The previous backend serves until the Function is ready on the new one, or indefinitely if the new one rejects it.",
		Example: "  polyfn move hello cloud",
		Args:    requireArgCount(2, 2),
	}
	mutation := newMutation(command)
	setClusterAction(command, func(ctx context.Context, s *session, args []string) error {
		change, err := mutation.selectClient(s).Move(ctx, s.buildKey(args[0]), args[1])
		if err != nil {
			return err
		}
		return mutation.reportChange(ctx, s, change, "moving to "+args[1])
	}).setSecondArgCompletion(command, listServerlessNames)
	return command
}

func listServerlessNames(ctx context.Context, s *session, _ []string) ([]string, error) {
	return s.ListServerlesses(ctx)
}
