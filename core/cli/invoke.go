package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/polyfn/polyfn/core/cli/client"
)

type invokeCommand struct {
	command        *cobra.Command
	request        client.Request
	data           string
	headers        []string
	includeHeaders bool
}

func newInvokeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "invoke NAME",
		Short: "Invoke a Function and print its response",
		Long: `Invoke a Function through the API server, so that it needs no public URL. The response body is streamed to
standard output. A status of 400 or more results in exit code 1.`,
		Example: `  polyfn invoke hello
  polyfn invoke hello --data '{"name": "Ada"}'
  polyfn invoke orders --event com.example.order.created --data @order.json
  polyfn invoke orders --stage prod --path '/items?limit=3'
  polyfn invoke report --schedule nightly`,
		Args: requireArgCount(1, 1),
	}
	i := &invokeCommand{command: command}
	setFunctionAction(command, i.runInvoke)
	flags := command.Flags()
	flags.StringVarP(&i.data, "data", "d", "", "Body to send; @FILE reads a file, and @- standard input")
	flags.StringVarP(&i.request.Method, "method", "X", "", "HTTP method; by default POST with data or an event, else GET")
	flags.StringVar(&i.request.Path, "path", "", "Path and query for the handler")
	flags.StringArrayVarP(&i.headers, "header", "H", nil, "Header to send, as 'Name: value'")
	flags.StringVar(&i.request.EventType, "event", "", "Send a CloudEvent of this type")
	flags.StringVar(&i.request.Schedule, "schedule", "", "Send this schedule's event now")
	flags.StringVar(&i.request.Stage, "stage", "", "Invoke this stage's revision")
	flags.BoolVar(&i.request.Public, "public", false, "Use the public URL, with the generated API key")
	flags.BoolVarP(&i.includeHeaders, "include", "i", false, "Print the status and headers too")
	return command
}

func (i *invokeCommand) runInvoke(ctx context.Context, s *session, function *client.Function) error {
	if err := i.buildRequest(); err != nil {
		return err
	}
	response, err := s.Invoke(ctx, function, i.request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()

	out := &lineTracker{out: i.command.OutOrStdout()}
	if i.includeHeaders {
		var headers strings.Builder
		_ = response.Header.Write(&headers) // Writes to a strings.Builder never fail.
		printTo(out, "%s %s\n%s\n", response.Proto, response.Status, headers.String())
	}
	_, err = io.Copy(out, response.Body)
	if out.hasPartialLine && isTerminal(out.out) {
		printTo(out, "\n")
	}
	switch {
	case err != nil:
		return fmt.Errorf("read the response body: %w", err)
	case response.StatusCode >= http.StatusInternalServerError:
		return fmt.Errorf("%s responded with %s; `polyfn logs %[1]s` may show the cause", function.Name, response.Status)
	case response.StatusCode >= http.StatusBadRequest:
		return fmt.Errorf("%s responded with %s", function.Name, response.Status)
	}
	return nil
}

func (i *invokeCommand) buildRequest() (err error) {
	i.request.Header = http.Header{}
	for _, header := range i.headers {
		name, value, found := strings.Cut(header, ":")
		if !found {
			return fmt.Errorf("header %q: write it as 'Name: value'", header)
		}
		i.request.Header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	switch file, fromFile := strings.CutPrefix(i.data, "@"); {
	case i.data == "@-":
		i.request.Data, err = io.ReadAll(i.command.InOrStdin())
	case fromFile:
		i.request.Data, err = os.ReadFile(filepath.Clean(file))
	case i.command.Flags().Changed("data"):
		i.request.Data = []byte(i.data)
	}
	return err
}

// lineTracker is a writer that records whether its output ends with an unterminated line.
type lineTracker struct {
	out            io.Writer
	hasPartialLine bool
}

func (w *lineTracker) Write(data []byte) (int, error) {
	if len(data) > 0 {
		w.hasPartialLine = data[len(data)-1] != '\n'
	}
	return w.out.Write(data)
}

func newLogsCommand() *cobra.Command {
	var options client.LogOptions
	command := &cobra.Command{
		Use:     "logs NAME",
		Short:   "Print the output of a Function's replicas, or of its build",
		Example: "  polyfn logs hello -f\n  polyfn logs hello --build",
		Args:    requireArgCount(1, 1),
	}
	setFunctionAction(command, func(ctx context.Context, s *session, function *client.Function) error {
		return s.StreamLogs(ctx, function, options, command.OutOrStdout())
	})
	flags := command.Flags()
	flags.BoolVarP(&options.Follow, "follow", "f", false, "Stream the logs, including those of new replicas")
	flags.BoolVar(&options.Build, "build", false, "Print the newest build's output")
	flags.Int64Var(&options.Tail, "tail", -1, "Number of recent lines to print for each replica; -1 for all")
	flags.DurationVar(&options.Since, "since", 0, "Print only lines newer than this duration, such as 10m")
	flags.BoolVar(&options.Prefix, "prefix", false, "Prefix each line with its pod's name")
	return command
}
