package bench

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/core/platform/freeport"
)

const startTimeout = 2 * time.Minute

// Process is a child process that runs until Stop is called or the benchmark ends.
type Process struct {
	tb        testing.TB
	cmd       *exec.Cmd
	logPath   string
	startTime time.Time
	exited    chan struct{}
}

// Start runs a command with env (NAME=value) added to this process's environment.
func Start(tb testing.TB, env []string, command ...string) *Process {
	tb.Helper()
	log, err := os.Create(filepath.Join(tb.TempDir(), "log"))
	require.NoError(tb, err)
	defer log.Close()

	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(os.Environ(), env...)
	cmd.Stdout, cmd.Stderr = log, log
	process := &Process{tb: tb, cmd: cmd, logPath: log.Name(), startTime: time.Now(), exited: make(chan struct{})}
	require.NoError(tb, cmd.Start())
	go func() {
		_ = cmd.Wait()
		close(process.exited)
	}()
	tb.Cleanup(process.Stop)
	return process
}

// Stop interrupts the process, and kills it if it has not exited after 10 seconds.
func (p *Process) Stop() {
	_ = p.cmd.Process.Signal(syscall.SIGINT)
	select {
	case <-p.exited:
	case <-time.After(10 * time.Second):
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
}

// Signal sends signal to the process, without waiting for it to exit.
func (p *Process) Signal(signal os.Signal) {
	p.tb.Helper()
	require.NoError(p.tb, p.cmd.Process.Signal(signal))
}

// Log returns the process's combined standard output and standard error.
func (p *Process) Log() string {
	text, err := os.ReadFile(p.logPath)
	require.NoError(p.tb, err)
	return string(text)
}

// WaitForURL polls url until it responds with 200, and returns the body and the time since Start.
func (p *Process) WaitForURL(url string) (string, time.Duration) {
	p.tb.Helper()
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: startTimeout}
	for time.Since(p.startTime) < startTimeout {
		if response, err := client.Get(url); err == nil {
			body, err := io.ReadAll(response.Body)
			_ = response.Body.Close()
			if err == nil && response.StatusCode == http.StatusOK {
				return string(body), time.Since(p.startTime)
			}
		}
		select {
		case <-p.exited:
			p.tb.Fatalf("%s exited:\n%s", p.cmd, p.Log())
		case <-time.After(2 * time.Millisecond):
		}
	}
	p.tb.Fatalf("%s did not respond with status 200:\n%s", url, p.Log())
	return "", 0
}

// PSS returns the proportional set size of the process and its descendants, in MiB. Processes of the same executable
// share pages, so run only one of them during a measurement.
func (p *Process) PSS() float64 {
	p.tb.Helper()
	return sumTreePSS(p.tb, strconv.Itoa(p.cmd.Process.Pid))
}

var pssLine = regexp.MustCompile(`(?m)^Pss:\s+(\d+) kB`)

func sumTreePSS(tb testing.TB, pid string) float64 {
	tb.Helper()
	rollup, err := os.ReadFile(fmt.Sprintf("/proc/%s/smaps_rollup", pid))
	require.NoError(tb, err)
	total := parseNumber(tb, pssLine, string(rollup)) / 1024
	children, _ := exec.Command("pgrep", "-P", pid).Output() // pgrep exits with status 1 if pid has no children.
	for child := range strings.FieldsSeq(string(children)) {
		total += sumTreePSS(tb, child)
	}
	return total
}

// AllocatePort returns an unused loopback port.
func AllocatePort(tb testing.TB) string {
	tb.Helper()
	address, err := freeport.AllocateAddress(tb.Context())
	require.NoError(tb, err)
	_, port, err := net.SplitHostPort(address)
	require.NoError(tb, err)
	return port
}
