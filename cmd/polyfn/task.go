package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/polyfn/polyfn/core/build/step"
)

func newTaskCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "task STEP PARAMS",
		Short:  "Run one step of a build; a build's pod runs this command",
		Hidden: true,
		Args:   cobra.ExactArgs(2),
		Run: func(command *cobra.Command, args []string) {
			os.Exit(step.Run(command.Context(), args[0], args[1], os.Getenv, command.ErrOrStderr()))
		},
	}
}
