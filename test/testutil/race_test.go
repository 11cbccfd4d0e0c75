package testutil_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/test/testutil"
)

// errorRecorder records calls to Errorf instead of failing the test.
type errorRecorder struct {
	testing.TB
	messages []string
}

func (r *errorRecorder) Errorf(format string, args ...any) {
	r.messages = append(r.messages, fmt.Sprintf(format, args...))
}

func TestCaptureRaceReports_FailsOnlyIfReportWasWritten(t *testing.T) {
	var withoutRace, withRace errorRecorder
	t.Run("no report", func(t *testing.T) {
		withoutRace.TB = t
		testutil.CaptureRaceReports(&withoutRace)
	})
	t.Run("report", func(t *testing.T) {
		withRace.TB = t
		_, logPath, found := strings.Cut(testutil.CaptureRaceReports(&withRace), "log_path=")
		require.True(t, found)
		// The race runtime appends the process ID to log_path.
		testutil.WriteFile(t, strings.Trim(logPath, `"`)+".1234", "WARNING: DATA RACE")
	})
	assert.Empty(t, withoutRace.messages)
	require.Len(t, withRace.messages, 1)
	assert.Contains(t, withRace.messages[0], "WARNING: DATA RACE")
}
