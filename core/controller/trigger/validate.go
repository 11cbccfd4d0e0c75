package trigger

import (
	"strings"
	"time"
	_ "time/tzdata" // Polyfn's image has no zone files.

	"github.com/robfig/cron/v3"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
)

// ReasonInvalidSchedule is the condition reason for a schedule that fails validation.
const ReasonInvalidSchedule = "InvalidSchedule"

const maxDataBytes = 64 << 10

// validateSchedule returns an error if schedule cannot run. It uses the same cron parser as Kubernetes.
func validateSchedule(schedule v1alpha2.Schedule) error {
	if strings.Contains(schedule.Schedule, "TZ") {
		return driver.Stalled(ReasonInvalidSchedule, "the schedule %q names a time zone, which belongs in timeZone", schedule.Schedule)
	}
	parsedSchedule, err := cron.ParseStandard(trimCronExpression(schedule))
	if err != nil {
		return driver.Stalled(ReasonInvalidSchedule, "the schedule %q is not a valid cron expression: %w", schedule.Schedule, err)
	}
	if intervalSchedule, ok := parsedSchedule.(cron.ConstantDelaySchedule); ok && intervalSchedule.Delay < time.Minute {
		return driver.Stalled(ReasonInvalidSchedule, "the schedule %q is more frequent than once a minute", schedule.Schedule)
	}
	// Next searches five years ahead. The five years from 2000-01-01 include a 29 February.
	if parsedSchedule.Next(time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return driver.Stalled(ReasonInvalidSchedule, "the schedule %q never matches a date", schedule.Schedule)
	}
	// schedule.Data is passed as a process argument, which on Linux has a maximum length and cannot contain NUL.
	if strings.ContainsRune(schedule.Data, 0) || len(schedule.Data) > maxDataBytes {
		return driver.Stalled(ReasonInvalidSchedule, "the data must be at most %d bytes, with no NUL", maxDataBytes)
	}
	if _, err := time.LoadLocation(schedule.TimeZone); err != nil || strings.EqualFold(schedule.TimeZone, "Local") {
		return driver.Stalled(ReasonInvalidSchedule, "the timeZone %q is not an IANA name such as Europe/Berlin", schedule.TimeZone)
	}
	return nil
}

// trimCronExpression removes the trailing newline of a YAML block scalar.
func trimCronExpression(schedule v1alpha2.Schedule) string {
	return strings.TrimSpace(schedule.Schedule)
}
