package trigger_test

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	cloudevents "github.com/cloudevents/sdk-go/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/controller/trigger"
)

func newTick(t *testing.T, gateway http.HandlerFunc) trigger.Tick {
	server := httptest.NewServer(gateway)
	t.Cleanup(server.Close)
	return trigger.Tick{
		Gateway:  server.URL,
		Function: types.NamespacedName{Namespace: "shop", Name: "orders"},
		Schedule: v1alpha2.Schedule{Name: "nightly", Data: `{"full":true}`},
		Token:    "token",
		Job:      "orders--nightly-29980920",
	}
}

func TestSend_DeliversCloudEventWithScheduledTime(t *testing.T) {
	events := make(chan *cloudevents.Event, 1)
	tick := newTick(t, func(_ http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "shop/orders", r.Header.Get("X-Polyfn-Function"))
		assert.Equal(t, "token", r.Header.Get("X-Polyfn-Invoke-Token"))
		event, err := cloudevents.NewEventFromHTTPRequest(r)
		assert.NoError(t, err)
		events <- event
	})
	require.NoError(t, tick.Send(t.Context()))
	event := <-events
	require.NoError(t, event.Validate())
	assert.Equal(t, "nightly", event.Subject())
	assert.Equal(t, tick.Job, event.ID())
	assert.Equal(t, time.Date(2027, time.January, 2, 2, 0, 0, 0, time.UTC), event.Time().UTC())
	assert.Equal(t, "application/json", event.DataContentType())
	assert.JSONEq(t, `{"full":true}`, string(event.Data()))

	tick.Job, tick.Schedule.Data = "orders--nightly-1", "plain"
	require.NoError(t, tick.Send(t.Context()))
	event = <-events
	assert.WithinDuration(t, time.Now(), event.Time(), time.Hour, "a Job that was created manually uses the current time")
	assert.Equal(t, "text/plain", event.DataMediaType())
}

func TestSend_DoesNotRetrySentRequest(t *testing.T) {
	for expectedError, handler := range map[string]http.HandlerFunc{
		"responded with 503":     func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "private", http.StatusServiceUnavailable) },
		"responded with 307":     func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/", http.StatusTemporaryRedirect) },
		"invoke the Function":    func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"read the response body": func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9") },
	} {
		var requestCount atomic.Int32
		err := newTick(t, func(w http.ResponseWriter, r *http.Request) { requestCount.Add(1); handler(w, r) }).Send(t.Context())
		require.ErrorContains(t, err, expectedError)
		assert.NotContains(t, err.Error(), "private")
		assert.EqualValues(t, 1, requestCount.Load(), expectedError)
	}
}
