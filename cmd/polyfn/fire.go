package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/polyfn/polyfn/core/controller/route"
	"github.com/polyfn/polyfn/core/controller/trigger"
)

func newFireCommand() *cobra.Command {
	tick := trigger.Tick{Token: os.Getenv(trigger.EnvInvokeToken)}
	command := &cobra.Command{
		Use:    "fire",
		Short:  "Deliver one tick of a schedule; a schedule's CronJob runs this",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE:   func(command *cobra.Command, _ []string) error { return tick.Send(command.Context()) },
	}
	flags := command.Flags()
	flags.StringVar(&tick.Gateway, "gateway", route.InternalURL(), "the gateway's internal listener")
	flags.StringVar(&tick.Function.Namespace, "namespace", "", "the Function's namespace")
	flags.StringVar(&tick.Function.Name, "function", "", "the Function's name")
	flags.StringVar(&tick.Schedule.Name, "schedule", "", "the schedule's name")
	flags.StringVar(&tick.Schedule.Data, "data", "", "the event's data")
	flags.StringVar(&tick.Job, "job", "", "the name of the Job, which is the event's id")
	return command
}
