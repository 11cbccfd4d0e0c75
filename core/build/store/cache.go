package store

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/polyfn/polyfn/core/model/registryauth"
)

const (
	maxCacheEntries = 256

	initialBackoff, maxBackoff = 2 * time.Second, 30 * time.Second
	// rateLimitBackoff is the backoff after status 429.
	rateLimitBackoff = 5 * time.Minute
)

// MetadataCache holds the tag digests, manifests and configs of upstream images. Concurrent lookups of one
// key share a request, and a failed lookup is repeated only after a backoff that all callers share.
type MetadataCache struct {
	entries       *lru.Cache[cacheKey, *cacheEntry]
	maxEntryBytes int
}

type cacheKey struct {
	scope, reference string
	login            registryauth.Login
}

type metadata struct {
	content   []byte
	mediaType types.MediaType
}

type cacheEntry struct {
	// lock is a mutex, implemented as a channel so that a context can cancel the wait.
	lock chan struct{}

	value     metadata
	err       error
	expiresAt time.Time
	backoff   backoff.BackOff
}

// NewMetadataCache returns a cache that retains no response larger than maxEntryBytes.
func NewMetadataCache(maxEntryBytes int) *MetadataCache {
	entries, _ := lru.New[cacheKey, *cacheEntry](maxCacheEntries) // lru.New fails only for a size below 1.
	return &MetadataCache{entries: entries, maxEntryBytes: maxEntryBytes}
}

// load returns the value of key, and calls fetch if the entry is absent or older than ttl. If that refresh
// fails, the previous value is used for another ttl, so builds continue during a registry outage.
func (c *MetadataCache) load(ctx context.Context, key cacheKey, ttl time.Duration, fetch func() (metadata, error)) (metadata, error) {
	entry := &cacheEntry{
		lock:    make(chan struct{}, 1),
		backoff: &backoff.ExponentialBackOff{InitialInterval: initialBackoff, Multiplier: 2, MaxInterval: maxBackoff},
	}
	c.entries.Get(key) // Get marks key as recently used; PeekOrAdd does not.
	if existingEntry, found, _ := c.entries.PeekOrAdd(key, entry); found {
		entry = existingEntry
	}
	select {
	case entry.lock <- struct{}{}:
		defer func() { <-entry.lock }()
	case <-ctx.Done():
		return metadata{}, context.Cause(ctx)
	}
	if time.Now().Before(entry.expiresAt) {
		return entry.value, entry.err
	}
	value, err := fetch()
	switch {
	case ctx.Err() != nil && err != nil, len(value.content) > c.maxEntryBytes:
		return value, err
	case err == nil:
		entry.value, entry.err, entry.expiresAt = value, nil, time.Now().Add(ttl)
	case entry.value.content != nil:
		entry.expiresAt = time.Now().Add(ttl)
	default:
		delay := entry.backoff.NextBackOff()
		if response, ok := errors.AsType[*transport.Error](err); ok && response.StatusCode == http.StatusTooManyRequests {
			delay, entry.backoff = rateLimitBackoff, backoff.NewConstantBackOff(maxBackoff)
		}
		entry.err, entry.expiresAt = err, time.Now().Add(delay)
	}
	return entry.value, entry.err
}
