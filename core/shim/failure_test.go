package shim_test

import (
	"net/http"
	"net/http/httptrace"
	"os"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/core/protocol/shimenv"
	"github.com/polyfn/polyfn/test/testutil"
)

func (p *shimProcess) waitForProcessExit(pid string) {
	p.t.Helper()
	id, err := strconv.Atoi(pid)
	require.NoError(p.t, err)
	testutil.WaitUntil(p.t, func(c *assert.CollectT) { assert.ErrorIs(c, syscall.Kill(id, 0), syscall.ESRCH) })
}

func TestWorker_RestartsAfterHandlerExit(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, runtime string) {
		p := startReadyShim(t, runtime, nil)
		for range 2 {
			assert.Equal(t, http.StatusInternalServerError, p.get("/exit").status)
			assert.Equal(t, "hello", p.get("/").body)
		}
		assert.Contains(t, p.readLog(), "exited with status 3")
		assert.Contains(t, p.getAdmin(shimenv.MetricsPath).body, "function_worker_restarts_total 2\n")
	})
}

func TestTimeout_Returns504AndReplacesOnlyBlockedWorker(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		runtime, path string
		stuck         bool
	}{
		{node, "/never", false}, {node, "/spin", true},
		{python, "/async/never", false}, {python, "/never", true}, {python, "/spin", true},
	} {
		t.Run(test.runtime+test.path, func(t *testing.T) {
			t.Parallel()
			p := startReadyShim(t, test.runtime, stringMap{shimenv.EnvTimeout: "3"})
			pid := p.get("/pid").body
			assert.Equal(t, responseSummary{504, textType, "the function did not respond within its timeout of 3s"}, p.get(test.path).toSummary())
			if test.stuck {
				p.waitForProcessExit(pid)
				assert.Equal(t, "hello", p.get("/").body)
				return
			}
			p.requireConsistently(1500*time.Millisecond, func() bool { return p.get("/pid").body == pid })
		})
	}
}

func TestPool_BusyLoopDoesNotBlockOtherRequests(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, runtime string) {
		p := startReadyShim(t, runtime, nil)
		spinResponse := p.getAsync("/spin")
		p.waitForLog("spinning")
		time.Sleep(50 * time.Millisecond) // Exceed the pool's pingThreshold, so that it detects the blocked worker.
		assert.Equal(t, "hello", p.get("/").body)
		assert.Empty(t, spinResponse)
	})
}

func TestProbes_PassWhileHandlerIsBusy(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, runtime string) {
		p := startReadyShim(t, runtime, stringMap{shimenv.EnvMemoryBytes: "1000000"}) // The limit is too low for a second worker.
		pid := p.get("/pid").body
		query, releaseBarrier := p.newBarrier()
		blockedResponse := p.getAsync("/block" + query)
		p.waitForLog("blocking")
		time.Sleep(50 * time.Millisecond)
		queuedResponse := p.getAsync("/pid")

		p.requireConsistently(1500*time.Millisecond, func() bool {
			return p.getAdmin(shimenv.HealthPath).status == http.StatusOK && p.getAdmin(shimenv.ReadyPath).status == http.StatusOK
		})
		releaseBarrier()
		assert.Equal(t, "unblocked", (<-blockedResponse).body)
		assert.Equal(t, pid, (<-queuedResponse).body)
	})
}

func TestIdleConnection_ReusedAfterNodeKeepAliveTimeout(t *testing.T) {
	t.Parallel()
	p := startReadyShim(t, node, nil)
	p.get("/")
	time.Sleep(6 * time.Second)

	isConnectionReused := false
	trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { isConnectionReused = info.Reused }}
	request, err := http.NewRequestWithContext(httptrace.WithClientTrace(t.Context(), trace), http.MethodPost, p.buildURL("/"), nil)
	require.NoError(t, err)
	response, err := p.client.Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	assert.True(t, isConnectionReused)
}

func TestShutdown_FinishesInFlightRequestsAndCleansUp(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, runtime string) {
		p := startReadyShim(t, runtime, stringMap{shimenv.EnvDrainSeconds: "3600"})
		pid := p.get("/pid").body
		query, releaseBarrier := p.newBarrier()
		inFlightResponse := p.getAsync("/wait" + query)
		p.waitForLog("waiting")

		p.terminate()
		testutil.WaitUntil(t, func(c *assert.CollectT) {
			assert.Equal(c, http.StatusServiceUnavailable, p.getAdmin(shimenv.ReadyPath).status)
			drainResponse, err := p.sendRequest(http.MethodGet, p.buildURL("/"), nil)
			require.NoError(c, err)
			defer drainResponse.Body.Close()
			assert.Equal(c, http.StatusOK, drainResponse.StatusCode)
			assert.True(c, drainResponse.Close, "the response lacks Connection: close")
		})

		require.NoError(t, p.cmd.Process.Signal(syscall.SIGINT)) // SIGINT skips the drain period.
		testutil.WaitUntil(t, func(c *assert.CollectT) {
			_, err := p.tryRequest(http.MethodGet, p.buildURL("/"), "")
			assert.ErrorIs(c, err, syscall.ECONNREFUSED)
		})
		releaseBarrier()
		assert.Equal(t, "waited", (<-inFlightResponse).body)
		assert.Zero(t, p.waitForExitStatus())
		p.waitForProcessExit(pid)
		remainingFiles, err := os.ReadDir(p.env["TMPDIR"])
		require.NoError(t, err)
		assert.Empty(t, remainingFiles)
	})
}
