package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/polyfn/polyfn/core/cli/client"
)

// completionTimeout prevents an unreachable cluster from blocking the shell.
const completionTimeout = 3 * time.Second

type completionLister func(ctx context.Context, s *session, args []string) ([]string, error)

// newCompletion returns a completion function that suggests the results of listCandidates, or nothing on an error.
func (c *Cluster) newCompletion(listCandidates completionLister) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		s, err := c.openSession(command)
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
		defer cancel()
		names, _ := listCandidates(ctx, s, args)
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

// setSecondArgCompletion completes command's first argument with Function names and its second with listCandidates.
func (c *Cluster) setSecondArgCompletion(command *cobra.Command, listCandidates completionLister) {
	command.ValidArgsFunction = c.newCompletion(func(ctx context.Context, s *session, args []string) ([]string, error) {
		switch len(args) {
		case 0:
			return listFunctionNames(ctx, s)
		case 1:
			return listCandidates(ctx, s, args)
		default:
			return nil, nil
		}
	})
}

func (c *Cluster) completeContexts(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	kubeconfig, _ := c.flags.ToRawKubeConfigLoader().RawConfig()
	return slices.Sorted(maps.Keys(kubeconfig.Contexts)), cobra.ShellCompDirectiveNoFileComp
}

func listFunctionNames(ctx context.Context, s *session) ([]string, error) {
	table, err := s.ListTable(ctx, client.Query{Namespace: s.namespace})
	if err != nil {
		return nil, err
	}
	names := make([]string, len(table.Rows))
	for i, row := range table.Rows {
		names[i] = fmt.Sprint(row.Cells[0])
	}
	return names, nil
}

func listRevisionIDs(ctx context.Context, s *session, args []string) ([]string, error) {
	function, err := s.Get(ctx, s.buildKey(args[0]))
	if err != nil {
		return nil, err
	}
	revisions, err := s.ListRevisions(ctx, function)
	ids := make([]string, len(revisions))
	for i, revision := range revisions {
		ids[i] = cobra.CompletionWithDesc(revision.ID, formatAge(revision.Created)+" old")
	}
	return ids, err
}

func registerFlagCompletion(command *cobra.Command, flag string, completionFunc cobra.CompletionFunc) {
	utilruntime.Must(command.RegisterFlagCompletionFunc(flag, completionFunc))
}

func newFixedCompletion[T ~string](choices ...T) cobra.CompletionFunc {
	values := make([]string, len(choices))
	for i, choice := range choices {
		values[i] = string(choice)
	}
	return cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
}
