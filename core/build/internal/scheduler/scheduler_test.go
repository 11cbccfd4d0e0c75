package scheduler

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/core/build/runner"
	"github.com/polyfn/polyfn/core/driver"
)

var testFunction = types.NamespacedName{Namespace: "shop", Name: "orders"}

func runWithScheduler(t *testing.T, test func(*testing.T, *Scheduler)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := New(func(types.NamespacedName) {})
		defer s.stop()
		test(t, s)
	})
}

// ensureAndWait requests item and returns its error once all background goroutines are blocked.
func ensureAndWait(s *Scheduler, item Item) error {
	item.PendingErr = driver.InProgress(runner.ReasonBuilding, "building")
	_, _ = s.EnsureArtifact(testFunction, item)
	synctest.Wait()
	_, err := s.EnsureArtifact(testFunction, item)
	return err
}

func TestScheduler_RetryRateDependsOnError(t *testing.T) {
	for name, c := range map[string]struct {
		buildErr         error
		expectedAttempts int
	}{
		"default": {errors.New("no registry"), 124},
		"slow":    {WithSlowRetry(errors.New("no package")), 9},
		"stalled": {driver.Stalled("InvalidSource", "no handler"), 1},
	} {
		runWithScheduler(t, func(t *testing.T, s *Scheduler) {
			attemptCount := 0
			item := Item{Build: func(context.Context, func(error)) (driver.Artifact, error) {
				attemptCount++
				return driver.Artifact{}, c.buildErr
			}}
			for start := time.Now(); time.Since(start) <= time.Hour; time.Sleep(time.Second) {
				classifiedErr, _ := driver.AsClassified(ensureAndWait(s, item))
				require.EqualError(t, classifiedErr, c.buildErr.Error())
				require.Equal(t, classifiedErr.Class == driver.ClassBlocked, classifiedErr.RetryAfter > 0)
			}
			assert.Equal(t, c.expectedAttempts, attemptCount, name)

			item.RetryKey = "new credentials"
			require.Error(t, ensureAndWait(s, item))
			assert.Equal(t, c.expectedAttempts+1, attemptCount, "a changed RetryKey must retry immediately")
		})
	}
}

func TestScheduler_NewItemCancelsOnlyItsSupersedeGroup(t *testing.T) {
	runWithScheduler(t, func(t *testing.T, s *Scheduler) {
		buildContexts := map[string]context.Context{}
		for _, item := range []Item{{Key: "ungrouped"}, {Key: "first", SupersedeGroup: GroupPackage}, {Key: "second", SupersedeGroup: GroupPackage}} {
			item.Build = func(ctx context.Context, _ func(error)) (driver.Artifact, error) {
				buildContexts[item.Key] = ctx
				<-ctx.Done()
				return driver.Artifact{}, ctx.Err()
			}
			require.EqualError(t, ensureAndWait(s, item), "building")
		}
		require.ErrorIs(t, context.Cause(buildContexts["first"]), runner.ErrCanceled)
		require.NoError(t, errors.Join(buildContexts["ungrouped"].Err(), buildContexts["second"].Err()))

		s.stop()
		require.NotErrorIs(t, context.Cause(buildContexts["second"]), runner.ErrCanceled, "shutdown must leave the task running")
	})
}
