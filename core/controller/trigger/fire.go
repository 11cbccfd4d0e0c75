package trigger

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"
	"k8s.io/apimachinery/pkg/types"

	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/protocol/schedule"
)

// connectTimeout is the maximum time for dialing the gateway. It allows for the network setup of a new pod and a
// restart of all gateways.
const connectTimeout = time.Minute

// Tick is one scheduled invocation.
type Tick struct {
	// Gateway is the URL of the gateway's internal listener, which queues the request while no pod is ready.
	Gateway  string
	Function types.NamespacedName
	// Token is the Function's invoke token. The pod IP cannot identify the caller: when many ticks are due at once, the
	// kubelet reports it long after the request.
	Token string
	// Schedule is the schedule that is due. Only its Name and Data are used.
	Schedule v1alpha2.Schedule
	// Job is the name of the Job that runs the tick, and the event's id.
	Job string
}

// Send delivers the tick as a CloudEvent and reads the whole response. Only dialing is retried, so the handler runs at
// most once.
func (t Tick) Send(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, t.Gateway, strings.NewReader(t.Schedule.Data))
	if err != nil {
		return fmt.Errorf("create the request: %w", err)
	}
	scheduledTime, isScheduled := parseScheduledTime(formatCronJobName(t.Function.Name, t.Schedule), t.Job)
	if !isScheduled {
		scheduledTime = time.Now()
	}
	request.Header = schedule.BuildHeaders(t.Function, t.Schedule, t.Job, scheduledTime)
	request.Header.Set(routing.HeaderFunction, t.Function.String())
	request.Header.Set(routing.HeaderInvokeToken, t.Token)

	transport := &http.Transport{DialContext: dialWithRetry, DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("invoke the Function: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		// The error omits the body, because it is copied to the Function's status.
		return fmt.Errorf("the Function responded with %s", response.Status)
	}
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return fmt.Errorf("read the response body: %w", err)
	}
	return nil
}

// parseScheduledTime returns the scheduled time of job, which the CronJob controller appends to the name cronJob in
// Unix minutes. isScheduled is false for a manually created Job.
func parseScheduledTime(cronJob, job string) (scheduledTime time.Time, isScheduled bool) {
	const suffixLength = 8 // Unix minutes have 8 digits from 1989 to 2160.
	suffix, found := strings.CutPrefix(job, cronJob+"-")
	minutes, err := strconv.ParseInt(suffix, 10, 64)
	return time.Unix(minutes*60, 0), found && len(suffix) == suffixLength && err == nil
}

func dialWithRetry(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: 5 * time.Second}
	conn, err := backoff.Retry(ctx,
		func() (net.Conn, error) { return dialer.DialContext(ctx, network, address) },
		backoff.WithMaxElapsedTime(connectTimeout))
	return conn, backoff.LastError(err)
}
