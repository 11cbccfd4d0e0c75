package cli

import (
	"bufio"
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/polyfn/polyfn/core/cli/client"
)

func newListCommand() *cobra.Command {
	command := setListAction(&cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List Functions",
		Example: "  polyfn list\n  polyfn list -A -o wide",
		Args:    requireArgCount(0, 0),
	})
	command.ValidArgsFunction = cobra.NoFileCompletions
	return command
}

func newGetCommand() *cobra.Command {
	return setListAction(&cobra.Command{
		Use:     "get [NAME...]",
		Short:   "Print Functions",
		Example: "  polyfn get hello -o yaml\n  polyfn get hello -o jsonpath='{.status.url}'",
	})
}

// setListAction sets command's action to print the Functions named by its arguments or, without arguments, all
// Functions that its flags select.
func setListAction(command *cobra.Command) *cobra.Command {
	selection, format := newSelectionFlags(command), newObjectFormat(command, "wide")
	noHeaders := command.Flags().Bool("no-headers", false, "Omit the table header")
	setClusterAction(command, func(ctx context.Context, s *session, names []string) error {
		if len(names) > 0 && (selection.allNamespaces || selection.selector != "") {
			return errors.New("pass either names, or --all-namespaces and --selector")
		}
		for i, name := range names {
			names[i] = trimKindPrefix(name)
		}
		if format.formatName() != "" && format.formatName() != "wide" {
			printer, err := format.ToPrinter()
			if err != nil {
				return err
			}
			object, err := fetchFunctions(ctx, s, selection.buildQuery(s), names)
			if err != nil {
				return err
			}
			return printer.PrintObj(object, command.OutOrStdout())
		}

		table, err := s.ListTable(ctx, selection.buildQuery(s), names...)
		if err != nil {
			return err
		}
		if len(table.Rows) == 0 {
			printTo(command.ErrOrStderr(), "No Functions found %s.\n", selection.describeNamespace(s))
			return nil
		}
		options := printers.PrintOptions{Wide: format.formatName() == "wide", WithNamespace: selection.allNamespaces, NoHeaders: *noHeaders}
		return writeBuffered(command.OutOrStdout(), func(out io.Writer) error { return printers.NewTablePrinter(options).PrintObj(table, out) })
	})
	return command
}

// writeBuffered calls writeOutput with a buffered writer for out, which avoids a system call for each table cell.
func writeBuffered(out io.Writer, writeOutput func(io.Writer) error) error {
	buffer := bufio.NewWriter(out)
	return errors.Join(writeOutput(buffer), buffer.Flush())
}

// fetchFunctions returns a Function if names has one element and a List otherwise, as kubectl does.
func fetchFunctions(ctx context.Context, s *session, query client.Query, names []string) (_ runtime.Object, err error) {
	functions := make([]*client.Function, len(names))
	for i, name := range names {
		if functions[i], err = s.Get(ctx, s.buildKey(name)); err != nil {
			return nil, err
		}
	}
	switch len(names) {
	case 1:
		return functions[0].Raw, nil
	case 0:
		if functions, err = s.List(ctx, query); err != nil {
			return nil, err
		}
	}
	list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "v1", "kind": "List"}}
	for _, function := range functions {
		list.Items = append(list.Items, *function.Raw)
	}
	return list, nil
}
