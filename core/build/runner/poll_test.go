package runner_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/polyfn/polyfn/core/build/runner"
	"github.com/polyfn/polyfn/core/driver"
)

// flakyReader fails the first failureCount calls of Get.
type flakyReader struct {
	client.Reader
	failureCount int
}

func (r *flakyReader) Get(context.Context, client.ObjectKey, client.Object, ...client.GetOption) error {
	if r.failureCount == 0 {
		return nil
	}
	r.failureCount--
	return errors.New("connection refused")
}

func TestWait_LogsRepeatedGetErrorOnceAndRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var logLines []string
		ctx := log.IntoContext(t.Context(), funcr.New(func(_, line string) { logLines = append(logLines, line) }, funcr.Options{}))
		reader := &flakyReader{failureCount: 3}
		execution := runner.Execution{
			Object:      &batchv1.Job{},
			CheckResult: func(context.Context, func(*driver.Error)) (bool, error) { return true, nil },
		}
		require.NoError(t, execution.Wait(ctx, reader, func(error) {}))
		assert.Zero(t, reader.failureCount)
		require.Len(t, logLines, 1)
		assert.Contains(t, logLines[0], "connection refused")
	})
}
