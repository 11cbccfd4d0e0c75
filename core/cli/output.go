package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/yaml"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
)

// printTo writes human-readable text to out. It escapes ESC and removes CR, because much of the text comes from the
// cluster and must not control the terminal. Write errors are ignored, since they cannot be reported.
func printTo(out io.Writer, format string, args ...any) {
	_, _ = io.WriteString(out, strings.NewReplacer("\x1b", "^[", "\r", "").Replace(fmt.Sprintf(format, args...)))
}

func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// statusMarker is the prefix of a line that reports one step or check.
type statusMarker struct{ text, symbol, color string }

var (
	markerPassed  = statusMarker{"ok", "✓", "32"}
	markerFailed  = statusMarker{"failed", "✗", "31"}
	markerPending = statusMarker{"wait", "…", "33"}
	markerSkipped = statusMarker{"skip", "-", "33"}
)

// printLine writes m.symbol if out is a terminal and m.text otherwise, followed by label and text, which may be
// multi-line.
func (m statusMarker) printLine(out io.Writer, label, text string) {
	prefix, indent := fmt.Sprintf("%-6s", m.text), 22
	if isTerminal(out) {
		if prefix, indent = m.symbol, 17; os.Getenv("NO_COLOR") == "" {
			prefix = "\x1b[" + m.color + "m" + m.symbol + "\x1b[0m"
		}
	}
	_, _ = io.WriteString(out, prefix)
	line := fmt.Sprintf(" %-14s %s", label, strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n"+strings.Repeat(" ", indent)))
	printTo(out, "%s\n", strings.TrimRight(line, " "))
}

// objectFormat is the -o flag of commands that print Kubernetes objects.
type objectFormat struct {
	*genericclioptions.PrintFlags
}

func newObjectFormat(command *cobra.Command, extraFormats ...string) objectFormat {
	format := objectFormat{genericclioptions.NewPrintFlags("")}
	format.AddFlags(command)
	formats := append([]string{"json", "yaml", "name"}, extraFormats...)
	command.Flag("output").Usage = "Print as " + strings.Join(formats, ", ") + ", jsonpath=… or go-template=…"
	for _, hiddenFlag := range []string{"template", "allow-missing-template-keys", "show-managed-fields"} {
		command.Flag(hiddenFlag).Hidden = true
	}
	registerFlagCompletion(command, "output", newFixedCompletion(formats...))
	return format
}

func (f objectFormat) formatName() string { return *f.OutputFormat }

// recordFormat is the -o flag of commands that print records other than Kubernetes objects.
type recordFormat struct {
	name      string
	noHeaders bool
}

func newRecordFormat(command *cobra.Command) *recordFormat {
	format := &recordFormat{}
	command.Flags().StringVarP(&format.name, "output", "o", "", "Print as wide, json or yaml")
	command.Flags().BoolVar(&format.noHeaders, "no-headers", false, "Omit the table header")
	registerFlagCompletion(command, "output", newFixedCompletion("wide", "json", "yaml"))
	return format
}

func (f *recordFormat) isTable() bool { return f.name == "" || f.name == "wide" }

// printRecords writes records as JSON or YAML, or rows as a table, depending on the format. rows[0] is the header.
func (f *recordFormat) printRecords(out io.Writer, records any, rows [][]string) error {
	if !f.isTable() {
		return printData(out, f.name, records)
	}
	if f.noHeaders {
		rows = rows[1:]
	}
	table := printers.GetNewTabWriter(out)
	for _, row := range rows {
		printTo(table, "%s\n", strings.Join(row, "\t"))
	}
	return table.Flush()
}

func printData(out io.Writer, format string, value any) error {
	switch format {
	case "json":
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "    ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	case "yaml":
		text, err := yaml.Marshal(value)
		if err == nil {
			_, err = out.Write(text)
		}
		return err
	default:
		return fmt.Errorf("unsupported output format %q: use json or yaml", format)
	}
}

func formatAge(timestamp time.Time) string { return duration.HumanDuration(time.Since(timestamp)) }

func formatOptional(text string) string {
	if text == "" {
		return "<none>"
	}
	return text
}

func formatTraffic(traffic []v1alpha2.TrafficTarget) string {
	parts := make([]string, len(traffic))
	for i, target := range traffic {
		parts[i] = fmt.Sprintf("%s=%d%%", target.Revision, target.Percent)
	}
	return strings.Join(parts, ",")
}
