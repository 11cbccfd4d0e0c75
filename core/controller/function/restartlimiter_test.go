package function

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/types"
)

func TestRestartLimiter_SlotsAreBoundedOrderedAndExpire(t *testing.T) {
	newKey := func(i int) types.NamespacedName { return types.NamespacedName{Name: fmt.Sprint(i)} }
	var lastEnqueuedFunction types.NamespacedName
	now := time.Now()
	limiter := newRestartLimiter(func(function types.NamespacedName) { lastEnqueuedFunction = function }, func() time.Time { return now })
	for i := range maxParallelRestarts + 3 {
		assert.Equal(t, i < maxParallelRestarts, limiter.acquireSlot(newKey(i)))
	}

	limiter.DeleteState(newKey(maxParallelRestarts)) // This Function is deleted while it is queued.
	limiter.DeleteState(newKey(0))
	assert.Equal(t, newKey(maxParallelRestarts+1), lastEnqueuedFunction)
	assert.False(t, limiter.acquireSlot(newKey(maxParallelRestarts+2)))

	now = now.Add(restartSlotTimeout)
	assert.True(t, limiter.acquireSlot(newKey(maxParallelRestarts+2)))
}
