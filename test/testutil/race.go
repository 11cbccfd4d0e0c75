package testutil

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// CaptureRaceReports returns a GORACE entry for the environment of a child process, and fails the test at
// cleanup if the child reported a data race, even if it was killed. Call it before registering the cleanup
// that stops the child. The entry has no effect on a binary that was built without -race.
func CaptureRaceReports(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	t.Cleanup(func() {
		entries, err := os.ReadDir(dir)
		require.NoError(t, err)
		for _, entry := range entries {
			report, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			require.NoError(t, err)
			t.Errorf("a child process reported a data race:\n%s", report)
		}
	})
	// By default the race runtime delays exit by a second, which would distort tests of shutdown time.
	return `GORACE=atexit_sleep_ms=0 log_path="` + filepath.Join(dir, "race") + `"`
}
