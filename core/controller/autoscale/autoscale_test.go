package autoscale

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/core/controller/gatewaysync"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/podspec"
	"github.com/polyfn/polyfn/core/protocol/control"
)

var ordersKey = control.RevisionKey{Namespace: "shop", Function: "orders", Revision: "a"}

// fakeBackend fakes the gateways and a driver, inside a synctest bubble.
type fakeBackend struct {
	driver.Driver
	*Autoscaler

	mu                sync.Mutex
	activity          map[control.RevisionKey]gatewaysync.Activity
	onScaleFromZero   func(control.RevisionKey)
	override          string
	replicaCounts     []int32
	enqueuedFunctions []types.NamespacedName
	scaleHook         func(function string) error
}

func runWithFakeBackend(t *testing.T, test func(*fakeBackend)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		backend := &fakeBackend{activity: map[control.RevisionKey]gatewaysync.Activity{}, scaleHook: func(string) error { return nil }}
		backend.Autoscaler = New(backend, func(function types.NamespacedName) {
			backend.enqueuedFunctions = append(backend.enqueuedFunctions, function)
		})
		go func() { assert.NoError(t, backend.Start(t.Context())) }()
		synctest.Wait()
		test(backend)
	})
}

func (backend *fakeBackend) Snapshot() gatewaysync.Snapshot {
	backend.mu.Lock()
	defer backend.mu.Unlock()
	return gatewaysync.Snapshot{Revisions: maps.Clone(backend.activity), Complete: true}
}

func (backend *fakeBackend) OnScaleFromZero(callback func(control.RevisionKey)) {
	backend.onScaleFromZero = callback
}
func (backend *fakeBackend) SetFailure(_ control.RevisionKey, cause string) { backend.override = cause }
func (backend *fakeBackend) SetDelayCause(_ control.RevisionKey, cause string) {
	backend.override = "queued: " + cause
}

func (backend *fakeBackend) Scale(_ context.Context, function types.NamespacedName, _ string, replicas int32) error {
	err := backend.scaleHook(function.Name)
	backend.mu.Lock()
	defer backend.mu.Unlock()
	if err == nil {
		backend.replicaCounts = append(backend.replicaCounts, replicas)
	}
	return err
}

func (backend *fakeBackend) trackRevision(key control.RevisionKey, state driver.RevisionState) {
	scale := driver.Scale{Max: 3, TargetConcurrency: 10, IdleTimeout: 10 * time.Second}
	backend.Track(backend, driver.Placement{Function: key.FunctionName(), Scale: scale}, driver.Observed{Revisions: map[string]driver.RevisionState{key.Revision: state}})
}

func (backend *fakeBackend) setLoad(load control.Load) {
	backend.mu.Lock()
	defer backend.mu.Unlock()
	backend.activity[ordersKey] = gatewaysync.Activity{Load: load, LastActive: time.Now()}
}

// advanceClock advances the fake clock by duration, and returns all replica counts that the backend has accepted.
func (backend *fakeBackend) advanceClock(duration time.Duration) []int32 {
	time.Sleep(duration)
	synctest.Wait()
	backend.mu.Lock()
	defer backend.mu.Unlock()
	return slices.Clone(backend.replicaCounts)
}

func TestAutoscaler_ScalesFromZeroImmediatelyUpToMax(t *testing.T) {
	runWithFakeBackend(t, func(backend *fakeBackend) {
		backend.trackRevision(ordersKey, driver.RevisionState{Ready: true})
		assert.Empty(t, backend.advanceClock(time.Minute))

		backend.setLoad(control.Load{Open: 2000, Queued: 2000})
		backend.onScaleFromZero(ordersKey)
		backend.onScaleFromZero(ordersKey)
		assert.Equal(t, []int32{1}, backend.advanceClock(0))
		assert.Equal(t, []int32{1, 3}, backend.advanceClock(time.Minute))
	})
}

func TestAutoscaler_ScalesToZeroAfterIdleTimeout(t *testing.T) {
	runWithFakeBackend(t, func(backend *fakeBackend) {
		backend.trackRevision(ordersKey, driver.RevisionState{Ready: true, Desired: 1, Replicas: 1})
		backend.setLoad(control.Load{Open: 1, Mean: 1})
		assert.Empty(t, backend.advanceClock(20*time.Second))
		backend.setLoad(control.Load{})
		assert.Empty(t, backend.advanceClock(10*time.Second-sampleInterval))
		assert.Equal(t, []int32{0}, backend.advanceClock(time.Second))
	})
}

func TestAutoscaler_RetriesFailedScale(t *testing.T) {
	runWithFakeBackend(t, func(backend *fakeBackend) {
		availableAt := time.Now().Add(5 * time.Second)
		backend.scaleHook = func(string) error {
			if time.Now().Before(availableAt) {
				return errors.New("the API server is down")
			}
			return nil
		}
		backend.trackRevision(ordersKey, driver.RevisionState{Ready: true})
		backend.onScaleFromZero(ordersKey)
		assert.Empty(t, backend.advanceClock(4*time.Second))
		assert.Equal(t, []int32{1}, backend.advanceClock(time.Minute))
	})
}

func TestAutoscaler_SlowBackendDelaysNoOtherFunction(t *testing.T) {
	runWithFakeBackend(t, func(backend *fakeBackend) {
		slowKey, unblockScale := control.RevisionKey{Function: "slow"}, make(chan struct{})
		defer close(unblockScale)
		backend.scaleHook = func(function string) error {
			if function == slowKey.Function {
				<-unblockScale
			}
			return nil
		}
		for _, key := range []control.RevisionKey{slowKey, ordersKey} {
			backend.trackRevision(key, driver.RevisionState{Ready: true})
			backend.onScaleFromZero(key)
		}
		assert.Equal(t, []int32{1}, backend.advanceClock(0))
	})
}

func TestAutoscaler_EnqueuesUnknownFunction(t *testing.T) {
	runWithFakeBackend(t, func(backend *fakeBackend) {
		backend.onScaleFromZero(ordersKey)
		assert.Equal(t, []types.NamespacedName{ordersKey.FunctionName()}, backend.enqueuedFunctions)
	})
}

func TestAutoscaler_PublishesFailureReasonWithoutMessage(t *testing.T) {
	runWithFakeBackend(t, func(backend *fakeBackend) {
		backend.trackRevision(ordersKey, driver.RevisionState{Desired: 1, Cause: driver.InProgress("Starting", "starting")})
		assert.Empty(t, backend.override)

		backend.trackRevision(ordersKey, driver.RevisionState{Desired: 1, Cause: driver.BlockedOnCapacity(podspec.ReasonUnschedulable, "full")})
		assert.Contains(t, backend.override, "queued: Unschedulable")

		backend.trackRevision(ordersKey, driver.RevisionState{Desired: 1, Cause: driver.Blocked(podspec.ReasonHandlerFailed, "const key = 'abc'")})
		assert.Regexp(t, "^HandlerFailed", backend.override)
		assert.NotContains(t, backend.override, "abc")

		backend.DeleteState(ordersKey.FunctionName())
		assert.Empty(t, backend.override)
	})
}
