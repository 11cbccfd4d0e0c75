package scheduler

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/polyfn/polyfn/test/testutil"
)

// semaphoreFixture wraps a FairSemaphore and sends each acquired slot to acquiredSlots.
type semaphoreFixture struct {
	FairSemaphore
	limit         int
	acquiredSlots chan acquiredSlot
}

type acquiredSlot struct {
	SlotRequest
	release func()
}

func (f *semaphoreFixture) acquireAsync(ctx context.Context, tenant, key string) {
	request := SlotRequest{Limit: f.limit, Tenant: tenant, Key: key}
	go func() {
		if release, err := f.Acquire(ctx, request, func() {}); err == nil {
			f.acquiredSlots <- acquiredSlot{request, release}
		}
	}()
	synctest.Wait()
}

func TestFairSemaphore_AdmitsTenantsRoundRobin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &semaphoreFixture{limit: 1, acquiredSlots: make(chan acquiredSlot, 1)}
		for i, tenant := range "aaaabbc" {
			f.acquireAsync(t.Context(), string(tenant), fmt.Sprint(i))
		}
		var order strings.Builder
		for range 7 {
			nextSlot := <-f.acquiredSlots
			order.WriteString(nextSlot.Tenant)
			nextSlot.release()
		}
		require.Equal(t, "abcabaa", order.String())
	})
}

func TestFairSemaphore_EnforcesLimitsAndReleasesAllSlots(t *testing.T) {
	testutil.CheckProperty(t, func(r *rapid.T) {
		limit := rapid.IntRange(1, 5).Draw(r, "limit")
		requests := rapid.SliceOf(rapid.StringMatching(`[abc][0-3][.x]`)).Draw(r, "tenant, key and whether it is canceled")
		synctest.Test(t, func(t *testing.T) {
			f := &semaphoreFixture{limit: limit, acquiredSlots: make(chan acquiredSlot, len(requests))}
			for _, request := range requests {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				if f.acquireAsync(ctx, request[:1], request[:2]); request[2] == 'x' {
					cancel()
				}
			}
			var heldSlots []acquiredSlot
			for synctest.Wait(); len(heldSlots)+len(f.acquiredSlots) > 0; synctest.Wait() {
				for len(f.acquiredSlots) > 0 {
					heldSlots = append(heldSlots, <-f.acquiredSlots)
				}
				counts := map[string]int{}
				for _, slot := range heldSlots {
					counts[slot.Tenant]++
					counts[slot.Key]++
					require.LessOrEqual(t, counts[slot.Tenant], max(limit-1, 1), "one tenant has every slot")
					require.Equal(t, 1, counts[slot.Key], "the same work runs twice")
				}
				require.LessOrEqual(t, len(heldSlots), limit)
				heldSlots[0].release()
				heldSlots = heldSlots[1:]
			}
			require.Empty(t, f.pools)
		})
	})
}
