package conformance

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/test/harness"
)

// tickRecorderHandler records each tick, and returns the recorded ticks on GET. It throws for the schedule
// "failing", and its first invocation for "slow" takes 65 seconds.
const tickRecorderHandler = `
globalThis.ticks ??= [];
if (event.method === 'GET') return ticks;
const tick = { schedule: event.subject, type: event.type, due: event.time, data: event.data, began: new Date() };
ticks.push(tick);
if (event.subject === 'failing') throw new Error('private detail');
if (ticks.filter((had) => had.schedule === 'slow').length === 1) await new Promise((done) => setTimeout(done, 65000));
tick.ended = new Date();`

type recordedTick struct {
	Schedule, Type    string
	Due, Began, Ended time.Time
	Data              any
}

func withSchedules(schedules ...v1alpha2.Schedule) harness.Mutation {
	return func(s *v1alpha2.FunctionSpec) { s.Schedules = schedules }
}

func TestSchedule_InvokesOncePerTickAcrossControllerRestart(t *testing.T) {
	harness.RequireDefaultDriver(t)
	s := harness.New(t)
	s.Deploy(harness.NewNodeFunction("clock", tickRecorderHandler))
	kathmandu, err := time.LoadLocation("Asia/Kathmandu")
	require.NoError(t, err)
	firstTickTime := time.Now().Add(75 * time.Second).Truncate(time.Minute).UTC()
	twoTickSchedule := fmt.Sprintf("%d,%d * * * *", firstTickTime.Minute(), firstTickTime.Add(time.Minute).Minute())
	const tickData = `costs $$5, not $(JOB_NAME) "é"`
	s.Edit("clock", withSchedules(
		v1alpha2.Schedule{Name: "slow", Schedule: twoTickSchedule, Data: `{"full":true}`},
		v1alpha2.Schedule{Name: "failing", Schedule: firstTickTime.In(kathmandu).Format("4 15 * * *"), TimeZone: kathmandu.String(), Data: tickData},
	))
	address := s.WaitReady("clock").Status.URL
	s.Kubectl("rollout", "restart", "--namespace", meta.SystemNamespace, "deployment/polyfn-controller")
	s.Kubectl("rollout", "status", "--namespace", meta.SystemNamespace, "deployment/polyfn-controller")
	t.Parallel() // The controller restart is complete, so other tests can run concurrently.

	var ticks map[string][]recordedTick
	waitForTicks := func(schedule string, minTickCount int) {
		s.WaitUntil(func(t *assert.CollectT) {
			var recordedTicks []recordedTick
			require.NoError(t, json.Unmarshal([]byte(s.GetBody(address)), &recordedTicks))
			ticks = map[string][]recordedTick{}
			for _, tick := range recordedTicks {
				ticks[tick.Schedule] = append(ticks[tick.Schedule], tick)
			}
			require.GreaterOrEqual(t, len(ticks[schedule]), minTickCount, schedule)
		})
	}
	waitForTicks("failing", 1)
	waitForTicks("slow", 2)

	require.Len(t, ticks["failing"], 1, "a failed invocation must not be retried")
	assert.Equal(t, firstTickTime, ticks["failing"][0].Due)
	assert.Equal(t, tickData, ticks["failing"][0].Data)
	slowTicks := ticks["slow"]
	require.Len(t, slowTicks, 2)
	assert.Equal(t, []time.Time{firstTickTime, firstTickTime.Add(time.Minute)}, []time.Time{slowTicks[0].Due, slowTicks[1].Due})
	assert.Equal(t, "io.polyfn.schedule.tick", slowTicks[0].Type)
	assert.Equal(t, map[string]any{"full": true}, slowTicks[0].Data)
	assert.WithinRange(t, slowTicks[0].Ended, slowTicks[0].Began, slowTicks[1].Began, "runs must not overlap")

	s.WaitForFunction("clock", func(t *assert.CollectT, fn *v1alpha2.Function) {
		results := map[string]string{}
		for _, status := range fn.Status.Schedules {
			results[status.Name] = status.LastResult + " " + status.Message
		}
		assert.Equal(t, "Succeeded ", results["slow"])
		assert.Regexp(t, "^Failed .*responded with 500 Internal Server Error$", results["failing"])
	})
	s.Edit("clock", withSchedules())
	assert.Empty(t, s.WaitReady("clock").Status.Schedules)
	assert.Empty(t, s.Kubectl("get", "cronjobs", "--output=name", "--ignore-not-found"))
}

func TestSchedule_ReportsInvalidCronExpression(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	s := harness.New(t)
	s.Create(harness.NewNodeFunction("clock", "return 'ok'", withSchedules(v1alpha2.Schedule{Name: "nightly", Schedule: "0 25 * * *"})))
	s.WaitForFailure("clock", "spec.schedules[0]", "0 25 * * *")
	s.Edit("clock", withSchedules(v1alpha2.Schedule{Name: "nightly", Schedule: "0 2 * * *"}))
	s.WaitReady("clock")
}
