// Package schedule defines the CloudEvent that invokes a Function on a schedule.
package schedule

import (
	"encoding/json"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
)

// EventType is the CloudEvent type of a scheduled invocation.
const EventType = "io.polyfn.schedule.tick"

// BuildHeaders returns the CloudEvent headers of one tick. The request body is schedule.Data.
func BuildHeaders(function types.NamespacedName, schedule v1alpha2.Schedule, id string, due time.Time) http.Header {
	header := http.Header{
		"Ce-Specversion": {"1.0"},
		"Ce-Type":        {EventType},
		"Ce-Source":      {"/namespaces/" + function.Namespace + "/functions/" + function.Name},
		"Ce-Subject":     {schedule.Name},
		"Ce-Id":          {id},
		"Ce-Time":        {due.UTC().Format(time.RFC3339)},
	}
	if json.Valid([]byte(schedule.Data)) {
		header.Set("Content-Type", "application/json")
	} else if schedule.Data != "" {
		header.Set("Content-Type", "text/plain; charset=utf-8")
	}
	return header
}
