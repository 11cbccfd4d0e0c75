package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/cli/client"
	"github.com/polyfn/polyfn/core/cli/manifest"
)

// dryRun is the value of --dry-run.
type dryRun string

const (
	dryRunNone   dryRun = "none"
	dryRunClient dryRun = "client"
	dryRunServer dryRun = "server"
)

func (d *dryRun) String() string { return string(*d) }
func (*dryRun) Type() string     { return "mode" }

func (d *dryRun) Set(value string) error {
	if *d = dryRun(value); !slices.Contains([]dryRun{dryRunNone, dryRunClient, dryRunServer}, *d) {
		return errors.New("use client, server or none")
	}
	return nil
}

// mutation holds the flags and the output logic shared by the commands that modify objects.
type mutation struct {
	command     *cobra.Command
	dryRun      dryRun
	waitEnabled bool
	timeout     time.Duration
	format      objectFormat
	printer     printers.ResourcePrinter
}

func newMutation(command *cobra.Command) *mutation {
	m := &mutation{command: command, dryRun: dryRunNone, format: newObjectFormat(command)}
	flags := command.Flags()
	flags.Var(&m.dryRun, "dry-run", "Persist nothing; with server, the API server validates the change")
	flags.Lookup("dry-run").NoOptDefVal = string(dryRunClient)
	flags.BoolVar(&m.waitEnabled, "wait", true, "Wait until the change has taken effect")
	flags.DurationVar(&m.timeout, "timeout", 10*time.Minute, "Maximum time to wait; 0 for no timeout")
	registerFlagCompletion(command, "dry-run", newFixedCompletion(dryRunClient, dryRunServer))
	command.PreRunE = func(_ *cobra.Command, args []string) (err error) {
		// Otherwise `--dry-run server` would be a client dry run with the argument "server".
		if m.dryRun == dryRunClient && (slices.Contains(args, "server") || slices.Contains(args, "client")) && len(args) > 1 {
			return errors.New("write --dry-run=client or --dry-run=server, with the equals sign")
		}
		if m.format.formatName() != "" {
			m.printer, err = m.format.ToPrinter()
		}
		return err
	}
	return m
}

func (m *mutation) selectClient(s *session) *client.Client {
	switch m.dryRun {
	case dryRunClient:
		return s.Preview()
	case dryRunServer:
		return s.DryRun()
	default:
		return s.Client
	}
}

func (m *mutation) shouldWait() bool { return m.waitEnabled && m.dryRun == dryRunNone }

func (m *mutation) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if m.timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, m.timeout)
}

// printOutcome prints the outcome of a write, unless --output requests the object itself.
func (m *mutation) printOutcome(kind, name string, outcome any) {
	if m.printer == nil {
		suffix := map[dryRun]string{dryRunClient: " (dry run)", dryRunServer: " (server dry run)"}[m.dryRun]
		printTo(m.command.OutOrStdout(), "%s/%s %s%s\n", strings.ToLower(kind), name, outcome, suffix)
	}
}

// printObject prints object if -o is set. In a dry run it strips server-set fields, so the manifest can be committed.
func (m *mutation) printObject(object *unstructured.Unstructured) error {
	if m.printer == nil {
		return nil
	}
	if m.dryRun != dryRunNone {
		manifest.StripServerFields(object)
	}
	return m.printer.PrintObj(object, m.command.OutOrStdout())
}

// reportChange prints the outcome of change and waits for its rollout. outcome replaces "configured".
func (m *mutation) reportChange(ctx context.Context, s *session, change client.Change, outcome string) error {
	if change.Outcome == client.Unchanged {
		outcome = string(client.Unchanged)
	}
	m.printOutcome(v1alpha2.FunctionKind, change.Name, outcome)
	return m.waitForRollout(ctx, s, change.Function)
}

// waitForRollout waits until function is ready, printing its progress. It prints the URL or returns the cause of
// failure.
func (m *mutation) waitForRollout(ctx context.Context, s *session, function *client.Function) error {
	if !m.shouldWait() {
		return m.printObject(function.Raw)
	}
	ctx, cancel := m.withTimeout(ctx)
	defer cancel()
	printedStates := map[string]string{}
	function, err := s.WaitReady(ctx, function, func(function *client.Function) { m.printProgress(function, printedStates) })
	if err != nil {
		return err
	}
	for _, note := range function.Status.Notes {
		printTo(m.command.ErrOrStderr(), "note: %s\n", note)
	}
	if m.printer != nil {
		return m.printObject(function.Raw)
	}
	out := m.command.OutOrStdout()
	if len(function.Spec.Traffic) > 0 {
		printTo(out, "traffic: %s\n", formatTraffic(function.Status.Traffic))
	}
	for _, stage := range function.Status.Stages {
		printTo(out, "stage %s (%s): %s\n", stage.Name, stage.Revision, stage.URL)
	}
	printTo(out, "%s (%s) is ready at %s\n", function.Name, function.Status.ServingRevision, function.Status.URL)
	return nil
}

// printProgress prints each condition that differs from its entry in printedStates, up to the first that is not True.
func (m *mutation) printProgress(function *client.Function, printedStates map[string]string) {
	for _, conditionType := range client.ListConditionTypes() {
		condition := function.Condition(conditionType)
		if condition == nil || condition.Reason == "Pending" { // This step has not started.
			return
		}
		text := condition.Message
		if condition.Status == metav1.ConditionFalse {
			text = condition.Reason // WaitReady's error contains the message.
		}
		if state := fmt.Sprint(condition.Status, text); printedStates[conditionType] != state {
			printedStates[conditionType] = state
			selectMarker(condition).printLine(m.command.ErrOrStderr(), strings.TrimSuffix(conditionType, "Ready"), text)
		}
		if condition.Status != metav1.ConditionTrue {
			return
		}
	}
}

func selectMarker(condition *metav1.Condition) statusMarker {
	switch condition.Status {
	case metav1.ConditionTrue:
		return markerPassed
	case metav1.ConditionFalse:
		return markerFailed
	default:
		return markerPending
	}
}
