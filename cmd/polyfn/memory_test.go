package main

import (
	"errors"
	"math"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLimitMemory_SetsLimitBeforeCommandRuns(t *testing.T) {
	const mebibyte = 1 << 20
	newFailingProvider := func(err error) memlimit.Provider { return func() (uint64, error) { return 0, err } }
	for name, test := range map[string]struct {
		provider       memlimit.Provider
		goMemLimit     string
		expectedLimit  int64
		expectedOutput string
	}{
		"container limit":    {provider: memlimit.Limit(1000 * mebibyte), expectedLimit: 800 * mebibyte},
		"no container limit": {provider: newFailingProvider(memlimit.ErrNoLimit), expectedLimit: math.MaxInt64},
		"GOMEMLIMIT is set":  {provider: memlimit.Limit(1000 * mebibyte), goMemLimit: "off", expectedLimit: math.MaxInt64},
		"unreadable cgroup":  {provider: newFailingProvider(errors.New("no cgroup")), expectedLimit: math.MaxInt64, expectedOutput: "no cgroup"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("GOMEMLIMIT", test.goMemLimit)
			defer debug.SetMemoryLimit(debug.SetMemoryLimit(math.MaxInt64))
			var limit int64
			var output strings.Builder
			command := limitMemory(&cobra.Command{Run: func(*cobra.Command, []string) { limit = debug.SetMemoryLimit(-1) }}, test.provider)
			command.SetArgs([]string{})
			command.SetErr(&output)
			require.NoError(t, command.Execute())
			assert.Equal(t, test.expectedLimit, limit)
			if test.expectedOutput == "" {
				assert.Empty(t, output.String())
			} else {
				assert.Contains(t, output.String(), test.expectedOutput)
			}
		})
	}
}

func TestRootCommand_LimitsMemoryOfServers(t *testing.T) {
	t.Setenv("GOMEMLIMIT", "")
	t.Setenv("AUTOMEMLIMIT", "invalid") // The resulting error proves that memlimit.Set ran, independently of the cgroup.
	for _, name := range []string{"controller", "gateway", "registry"} {
		command, _, err := newRootCommand().Find([]string{name})
		require.NoError(t, err)
		require.NotNil(t, command.PreRun, name)
		var output strings.Builder
		command.SetErr(&output)
		command.PreRun(command, nil)
		assert.Contains(t, output.String(), "AUTOMEMLIMIT", name)
	}
}
