package balance

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/core/protocol/control"
)

var key = control.RevisionKey{Namespace: "shop", Function: "orders", Revision: "r1"}

func TestQuota_ReservesCapacityForOtherNamespaces(t *testing.T) {
	q := newQuota(Limits{PerFunction: 100, Total: 1000})
	var acquiredFunctions []types.NamespacedName
	acquireAll := func(namespace string) (count int) {
		for ; ; count++ {
			function := types.NamespacedName{Namespace: namespace, Name: strconv.Itoa(count / 50)}
			if q.acquire(function) != nil {
				return count
			}
			acquiredFunctions = append(acquiredFunctions, function)
		}
	}
	assert.Equal(t, []int{500, 250, 125}, []int{acquireAll("a"), acquireAll("b"), acquireAll("c")})
	for _, function := range acquiredFunctions {
		q.release(function)
	}
	assert.Equal(t, newQuota(q.limits), q, "all slots must be released")
}

func TestCollectLoads_IsTimeWeightedAndIncludesShortRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(Limits{}, func() {})
		revision := b.SetRoute(key, Upstream{})
		longRequest, shortRequest := revision.OpenRequest(), revision.OpenRequest()
		time.Sleep(time.Second)
		shortRequest.Close()
		time.Sleep(3 * time.Second)
		assert.Equal(t, []control.RevisionLoad{{RevisionKey: key, Open: 1, Mean: 1.25}}, b.CollectLoads())

		time.Sleep(time.Minute)
		assert.Equal(t, []control.RevisionLoad{{RevisionKey: key, Open: 1, Mean: 1}}, b.CollectLoads(), "a long request stays in every report")
		longRequest.Close()
		b.CollectLoads()
		assert.Empty(t, b.CollectLoads())

		revision.OpenRequest().Close()
		assert.Equal(t, []control.RevisionLoad{{RevisionKey: key}}, b.CollectLoads())
	})
}

func TestAssign_ScaleFromZeroUsesNoTimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		flushRequests := make(chan struct{}, 1)
		b := New(Limits{PerFunction: 1, Total: 2}, func() { flushRequests <- struct{}{} })
		go func() {
			<-flushRequests
			assert.Equal(t, 1, b.CollectLoads()[0].Queued)
			b.SetOverride([]control.EndpointOverride{{RevisionKey: key, Addresses: []string{"192.0.2.1:80"}}}, false)
		}()
		start, request := time.Now(), b.SetRoute(key, Upstream{}).OpenRequest()
		_, err := request.Assign(t.Context(), QueueOptions{Deadline: start.Add(time.Hour)})
		require.NoError(t, err)
		assert.Zero(t, time.Since(start))
		assert.True(t, request.ColdStart)
	})
}

func TestBalancer_DeletesRevisionWithLastSource(t *testing.T) {
	b := New(Limits{}, func() {})
	b.SetPod(key, "pod", Pod{IP: "192.0.2.1", Ready: true})
	b.SetOverride([]control.EndpointOverride{{RevisionKey: key, Addresses: []string{"192.0.2.1:80", "192.0.2.2:80"}}}, false)
	revision := b.SetRoute(key, Upstream{PodPort: 80})
	assert.Len(t, revision.instances, 2, "a pod in an override counts once")

	b.SetOverride(nil, true)
	assert.Len(t, revision.instances, 1, "an empty full update must remove old overrides")
	b.DeleteRoute(key)
	assert.Len(t, b.revisions, 1)
	b.RemovePod(key, "pod")
	assert.Empty(t, b.revisions)
	assert.Empty(t, b.overriddenKeys)
}
