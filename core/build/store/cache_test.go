package store

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// countFetches loads one key from 20 goroutines once per second for duration, and returns the number of fetches.
func countFetches(t *testing.T, duration time.Duration, content string, fetchErr error) int32 {
	t.Helper()
	var fetchCount atomic.Int32
	synctest.Test(t, func(t *testing.T) {
		cache := NewMetadataCache(8)
		var callers sync.WaitGroup
		for range 20 {
			callers.Go(func() {
				for deadline := time.Now().Add(duration); time.Now().Before(deadline); time.Sleep(time.Second) {
					value, err := cache.load(t.Context(), cacheKey{}, time.Hour, func() (metadata, error) {
						fetchCount.Add(1)
						return metadata{content: []byte(content)}, fetchErr
					})
					assert.Equal(t, content, string(value.content))
					assert.ErrorIs(t, err, fetchErr)
				}
			})
		}
		callers.Wait()
	})
	return fetchCount.Load()
}

func TestMetadataCache_CallersShareFetchesAndBackoff(t *testing.T) {
	assert.EqualValues(t, 2, countFetches(t, 61*time.Minute, "digest", nil), "once per TTL")
	assert.EqualValues(t, 6, countFetches(t, 61*time.Second, "", errors.New("timeout")), "at 0, 2, 6, 14, 30 and 60 s")
	assert.EqualValues(t, 2, countFetches(t, 6*time.Minute, "", &transport.Error{StatusCode: http.StatusTooManyRequests}))
	assert.EqualValues(t, 20, countFetches(t, time.Second, "exceeds maxEntryBytes", nil))
}

func TestMetadataCache_FailedRefreshKeepsPreviousValue(t *testing.T) {
	cache := NewMetadataCache(8)
	_, err := cache.load(t.Context(), cacheKey{}, 0, func() (metadata, error) { return metadata{content: []byte("first")}, nil })
	require.NoError(t, err)
	value, err := cache.load(t.Context(), cacheKey{}, 0, func() (metadata, error) { return metadata{}, errors.New("timeout") })
	require.NoError(t, err)
	assert.Equal(t, "first", string(value.content))
}

func TestMetadataCache_CancellationIsNotCached(t *testing.T) {
	cache := NewMetadataCache(8)
	ctx, cancel := context.WithCancel(t.Context())
	_, err := cache.load(ctx, cacheKey{}, time.Hour, func() (metadata, error) {
		cancel()
		return metadata{}, ctx.Err()
	})
	require.ErrorIs(t, err, context.Canceled)
	_, err = cache.load(t.Context(), cacheKey{}, time.Hour, func() (metadata, error) { return metadata{content: []byte("digest")}, nil })
	assert.NoError(t, err)
}
