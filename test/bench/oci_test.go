package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/oracle/oci-go-sdk/v65/functions"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/oci/v1beta1"
	"github.com/polyfn/polyfn/drivers/oci/resource"
	"github.com/polyfn/polyfn/test/ocifixture"
	"github.com/polyfn/polyfn/test/ocisim"
)

// BenchmarkOCIConvergence starts the controllers on 500 new FunctionsFunctions. The baseline is the minimum for any
// client: one request per function at the simulator's rate limit, which is unknown to the controller.
func BenchmarkOCIConvergence(b *testing.B) {
	const count, latency, rateLimit = 500, 100 * time.Millisecond, 25
	fixture := ocifixture.New(b, startAPIServer(b).ControlPlane, ocisim.Options{Latency: latency, RateLimit: rateLimit})
	application := fixture.CreateApplication(functions.CreateApplicationDetails{DisplayName: new("app")})
	for i := range count {
		require.NoError(b, fixture.Admin.Create(b.Context(), fixture.NewFunction(fmt.Sprint("fn-", i), application)))
	}
	watcher, err := fixture.Admin.Watch(b.Context(), &v1beta1.FunctionsFunctionList{}, client.InNamespace(fixture.Namespace))
	require.NoError(b, err)
	defer watcher.Stop()

	start := time.Now()
	stopControllers := fixture.Start(resource.Options{})
	defer time.AfterFunc(5*time.Minute, watcher.Stop).Stop()
	readyFunctions := map[string]bool{}
	for event := range watcher.ResultChan() {
		if fn, ok := event.Object.(*v1beta1.FunctionsFunction); ok && resource.IsReady(fn) {
			if readyFunctions[fn.Name] = true; len(readyFunctions) == count {
				break
			}
		}
	}
	elapsed := time.Since(start)
	require.Len(b, readyFunctions, count)
	minDuration := (count-rateLimit)*time.Second/rateLimit + latency // The first second's requests may be a burst.
	Report("OCI convergence", Row{Measure: "500 functions Ready, s, against the rate limit", Polyfn: elapsed.Seconds(), Peer: minDuration.Seconds(), AtMost: 1.5})
	fmt.Printf("requests to OCI, throttled ones included: %v\n", fixture.CountRequests())

	// A restart reconciles every object once, as a resync does.
	stopControllers()
	countsBeforeRestart := fixture.CountRequests()
	fixture.Start(resource.Options{})
	countReads := func() int { return fixture.CountRequests()["GetFunction"] - fixture.CountThrottled()["GetFunction"] }
	require.Eventually(b, func() bool { return countReads() >= count }, 5*time.Minute, latency)
	time.Sleep(time.Second)
	countsAfterRestart := fixture.CountRequests()
	delete(countsAfterRestart, "GetFunction")
	assert.Equal(b, countsBeforeRestart, countsAfterRestart)
	fmt.Printf("idle resync: %d reads served, %d throttled; %d writes to Kubernetes\n", countReads(), fixture.CountThrottled()["GetFunction"], len(fixture.Writes.All()))
}
