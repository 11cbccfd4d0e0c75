package main

import (
	"fmt"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/spf13/cobra"
)

// memoryLimitRatio leaves headroom for memory that the Go runtime does not count, such as socket buffers,
// and for allocations during a garbage collection.
const memoryLimitRatio = 0.8

// limitMemory adds a PreRun hook to command that sets the Go memory limit to memoryLimitRatio times the limit
// that provider reports. The environment variables GOMEMLIMIT and AUTOMEMLIMIT take precedence.
func limitMemory(command *cobra.Command, provider memlimit.Provider) *cobra.Command {
	command.PreRun = func(command *cobra.Command, _ []string) {
		if _, err := memlimit.Set(memlimit.WithProvider(provider), memlimit.WithRatio(memoryLimitRatio)); err != nil {
			// Some sandboxed runtimes expose no cgroup, and the component works without a limit.
			_, _ = fmt.Fprintf(command.ErrOrStderr(), "Running without a Go memory limit: %v\n", err)
		}
	}
	return command
}
