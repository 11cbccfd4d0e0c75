package shim

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/polyfn/polyfn/core/protocol/shimenv"
	"github.com/polyfn/polyfn/core/shim/worker"
)

const (
	mebibyte = 1 << 20
	// maxBodyLimit ensures that a body and its decoded form fit in one frame.
	maxBodyLimit = 512 * mebibyte
	// bytesPerWorker is the minimum memory per worker.
	bytesPerWorker = 128 * mebibyte
)

// config holds the settings parsed from the environment variables.
type config struct {
	env         map[string]string
	language    worker.Language
	function    worker.Function
	appDir      string
	workerCount int

	address, adminAddress, warmPodAddress string
	timeout, drainPeriod                  time.Duration
}

func parseConfig(env map[string]string) (config, error) {
	language, languageErr := worker.GetLanguage(env[shimenv.EnvRuntime])
	appDir, dirErr := filepath.Abs(cmp.Or(env[shimenv.EnvAppDir], shimenv.DefaultAppDir))
	errs := []error{languageErr, dirErr}

	parseNumber := func(name string, fallback, minimum, maximum float64) float64 {
		text := strings.TrimSpace(env[name])
		if text == "" {
			return fallback
		}
		value, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(value) || value < minimum || value > maximum {
			errs = append(errs, fmt.Errorf("%s is %q, but must be a number from %g to %.0f", name, env[name], minimum, maximum))
			return fallback
		}
		return value
	}
	parseAddress := func(name string, fallback float64) string {
		return net.JoinHostPort(env[shimenv.EnvHost], fmt.Sprint(parseNumber(name, fallback, 0, math.MaxUint16)))
	}

	timeoutSeconds := parseNumber(shimenv.EnvTimeout, shimenv.DefaultTimeoutSeconds, 0.001, math.MaxInt32)
	maxBodyBytes := min(parseNumber(shimenv.EnvMaxBodyBytes, shimenv.DefaultMaxBodyBytes, 1, math.MaxInt64), maxBodyLimit)
	maxBodyBytes = parseNumber(shimenv.EnvBodyLimitMB, maxBodyBytes/mebibyte, 0.001, maxBodyLimit/mebibyte) * mebibyte
	memoryBytes := parseNumber(shimenv.EnvMemoryBytes, 0, 0, 1<<60)
	workerCount := math.Round(parseNumber(shimenv.EnvCPUMillis, 0, 0, 1<<20) / 1000)
	if memoryBytes > 0 {
		workerCount = min(workerCount, memoryBytes/bytesPerWorker)
	}

	portVariable := shimenv.EnvPort
	if env[shimenv.EnvFuncPort] != "" {
		portVariable = shimenv.EnvFuncPort
	}

	cfg := config{
		env: env, language: language, appDir: appDir, workerCount: max(1, int(workerCount)),
		function: worker.Function{
			Name: env[shimenv.EnvName], Namespace: env[shimenv.EnvNamespace], Runtime: env[shimenv.EnvRuntime],
			TimeoutSeconds: timeoutSeconds, MaxBodyBytes: int64(maxBodyBytes), MemoryBytes: int64(memoryBytes),
			Tracing: env[shimenv.EnvTracesEndpoint] != "", Dapr: env[shimenv.EnvDaprPort] != "",
		},
		address:        parseAddress(portVariable, shimenv.DefaultPort),
		adminAddress:   parseAddress(shimenv.EnvAdminPort, shimenv.DefaultAdminPort),
		warmPodAddress: parseAddress(shimenv.EnvWarmPodPort, shimenv.DefaultWarmPodPort),
		timeout:        secondsToDuration(timeoutSeconds),
		drainPeriod:    secondsToDuration(parseNumber(shimenv.EnvDrainSeconds, shimenv.DefaultDrainSeconds, 0, math.MaxInt32)),
	}
	return cfg, errors.Join(errs...)
}

func secondsToDuration(seconds float64) time.Duration {
	return time.Duration(seconds * float64(time.Second))
}

// buildHandlerEnv returns c.env without the variables whose names start with shimenv.EnvPrefix.
func (c config) buildHandlerEnv() map[string]string {
	env := make(map[string]string, len(c.env))
	for name, value := range c.env {
		if !strings.HasPrefix(name, shimenv.EnvPrefix) {
			env[name] = value
		}
	}
	return env
}
