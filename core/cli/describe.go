package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/cli/client"
)

const maxEventCount = 10

func newDescribeCommand(options Options) *cobra.Command {
	command := &cobra.Command{
		Use:   "describe NAME",
		Short: "Show a Function's state, and the backend's objects with their health",
		Args:  requireArgCount(1, 1),
	}
	setFunctionAction(command, func(ctx context.Context, s *session, function *client.Function) error {
		kinds, err := options.listDriverKinds(function)
		if err != nil {
			return err
		}
		description, err := s.Describe(ctx, function, kinds)
		if err != nil {
			return err
		}
		out := command.OutOrStdout()
		printSummary(out, function)
		printConditions(out, function)
		return printDescription(out, function, description)
	})
	return command
}

// listDriverKinds returns the object kinds of the drivers of function's current and previous placements.
func (o Options) listDriverKinds(function *client.Function) (kinds []schema.GroupVersionKind, err error) {
	driverNames := sets.New(function.Status.Driver)
	for _, previousPlacement := range function.Status.PreviousPlacements {
		driverNames.Insert(previousPlacement.Driver)
	}
	for _, driver := range o.Drivers {
		if !driverNames.Has(driver.Name) {
			continue
		}
		scheme := o.Scheme()
		for _, object := range slices.Concat(driver.Kinds, driver.DerivedKinds) {
			objectKinds, _, err := scheme.ObjectKinds(object)
			if err != nil {
				return nil, err
			}
			for _, kind := range objectKinds {
				if !slices.Contains(kinds, kind) {
					kinds = append(kinds, kind)
				}
			}
		}
	}
	return kinds, nil
}

func printSummary(out io.Writer, function *client.Function) {
	printField := func(label, value string) {
		if value != "" {
			printTo(out, "%-14s%s\n", label+":", value)
		}
	}
	status := function.Status
	printField("Name", function.Name)
	printField("Namespace", function.Namespace)
	printField("Runtime", string(function.Spec.Runtime))
	printField("Source", formatSource(function))
	if status.Driver != "" {
		printField("Backend", fmt.Sprintf("%s, under Serverless %s", status.Driver, status.ServerlessName))
	}
	for _, previousPlacement := range status.PreviousPlacements {
		printField("Leaving", fmt.Sprintf("%s, under Serverless %s", previousPlacement.Driver, previousPlacement.ServerlessName))
	}
	printField("URL", status.URL)
	if status.InternalURL != status.URL {
		printField("Internal URL", status.InternalURL)
	}
	if routes := function.Routes(); len(routes) > 0 {
		printField("Auth", string(routes[0].Auth))
	}
	printField("Secret", status.EndpointSecretName)
	printField("Traffic", formatTraffic(status.Traffic))
	printField("Replicas", fmt.Sprint(status.Replicas))
	for _, stage := range status.Stages {
		printField("Stage", fmt.Sprintf("%s (%s) %s", stage.Name, stage.Revision, stage.URL))
	}
	for _, schedule := range status.Schedules {
		result := "has not run"
		if schedule.LastScheduleTime != nil {
			result = strings.TrimSpace(fmt.Sprintf("%s %s ago %s", schedule.LastResult, formatAge(schedule.LastScheduleTime.Time), schedule.Message))
		}
		printField("Schedule", schedule.Name+": "+result)
	}
	for _, note := range status.Notes {
		printField("Note", note)
	}
}

func formatSource(function *client.Function) string {
	switch source := function.Spec.Source; {
	case source.Image != nil:
		return source.Image.Name
	case source.GitRepository != nil:
		git, gitStatus := source.GitRepository, cmp.Or(function.Status.GitRepository, &v1alpha2.GitStatus{})
		return strings.Join(strings.Fields(fmt.Sprintln(git.URL, git.BaseDir, git.Reference, gitStatus.Commit)), " ")
	case source.Inline != nil && len(source.Inline.Files) > 0:
		return fmt.Sprintf("inline, %d files", len(source.Inline.Files)+1)
	default:
		return "inline"
	}
}

func printConditions(out io.Writer, function *client.Function) {
	printTo(out, "\n")
	if function.Condition(v1alpha2.ConditionReady) == nil {
		markerPending.printLine(out, "Configuration", "no controller has reported on the current spec yet")
	}
	for _, conditionType := range client.ListConditionTypes() {
		if condition := function.Condition(conditionType); condition != nil {
			selectMarker(condition).printLine(out, strings.TrimSuffix(conditionType, "Ready"), cmp.Or(condition.Message, condition.Reason))
		}
	}
}

func printDescription(out io.Writer, function *client.Function, description client.Description) error {
	printTo(out, "\nFunction/%s\n", function.Name)
	printTree(out, "", description.Resources)
	if len(description.Hidden) > 0 {
		printTo(out, "No permission to list: %s\n", strings.Join(description.Hidden, ", "))
	}
	table := printers.GetNewTabWriter(out)
	if events := description.Events; len(events) > 0 {
		printTo(table, "\nAGE\tTYPE\tREASON\tMESSAGE\n")
		for _, event := range events[max(0, len(events)-maxEventCount):] {
			message, _, _ := strings.Cut(event.Message, "\n")
			printTo(table, "%s\t%s\t%s\t%s\n", formatAge(event.LastTimestamp.Time), event.Type, event.Reason, message)
		}
	}
	return table.Flush()
}

func printTree(out io.Writer, indent string, nodes []client.ResourceNode) {
	for i, node := range nodes {
		branch, childIndent := "├─ ", "│  "
		if i == len(nodes)-1 {
			branch, childIndent = "└─ ", "   "
		}
		printTo(out, "%s\n", strings.TrimRight(fmt.Sprintf("%s%s%s/%s  %s", indent, branch, node.Kind, node.Name, node.Health), " "))
		printTree(out, indent+childIndent, node.Children)
	}
}
