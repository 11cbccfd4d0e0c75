package autoscale

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/polyfn/polyfn/test/testutil"
)

var epoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// simulation passes each result of Decide to the next call, and simulates a backend whose replicas are ready
// immediately.
type simulation struct {
	policy    Policy
	history   History
	now       time.Time
	replicas  int32
	isFailing bool
}

// repeatSample applies s once per second for duration, and returns the replica counts without consecutive duplicates.
func (sim *simulation) repeatSample(duration time.Duration, s Sample) []int32 {
	var replicaCounts []int32
	for range int(duration / time.Second) {
		replicaCounts = append(replicaCounts, sim.applySample(time.Second, s))
	}
	return slices.Compact(replicaCounts)
}

func (sim *simulation) applySample(elapsedTime time.Duration, s Sample) int32 {
	sim.now = sim.now.Add(elapsedTime)
	s.Time, s.Replicas = sim.now, sim.replicas
	if !sim.isFailing {
		s.Ready = sim.replicas
	}
	sim.replicas, sim.history = Decide(sim.policy, sim.history, s)
	return sim.replicas
}

func newSimulation(replicas int32, idleTimeout time.Duration) *simulation {
	return &simulation{policy: Policy{Max: 10, Target: 20, Idle: idleTimeout}, now: epoch, replicas: replicas}
}

func TestDecide_ScalesUpImmediatelyAndDownByHalves(t *testing.T) {
	sim := newSimulation(0, time.Hour)
	assert.Equal(t, []int32{8}, sim.repeatSample(time.Second, Sample{InFlight: 141}))
	assert.Equal(t, []int32{8}, sim.repeatSample(stabilizationWindow-time.Second, Sample{InFlight: 1}))
	assert.Equal(t, []int32{4}, sim.repeatSample(scaleDownInterval, Sample{InFlight: 1}))
	assert.Equal(t, []int32{2, 1}, sim.repeatSample(time.Hour, Sample{InFlight: 1}))
}

func TestDecide_IdleTimeStartsAfterLastRequest(t *testing.T) {
	sim := newSimulation(1, 10*time.Second)
	assert.Equal(t, []int32{1}, sim.repeatSample(20*time.Second, Sample{InFlight: 1}))
	assert.Equal(t, []int32{1}, sim.repeatSample(9*time.Second, Sample{}))
	assert.Equal(t, []int32{0}, sim.repeatSample(time.Second, Sample{}))
}

func TestDecide_ShortRequestsPreventScaleToZero(t *testing.T) {
	assert.Equal(t, []int32{1}, newSimulation(1, time.Second).repeatSample(time.Hour, Sample{Active: true}))
}

func TestDecide_PartialSampleKeepsReplicas(t *testing.T) {
	sim := newSimulation(0, 5*time.Second)
	sim.repeatSample(time.Second, Sample{InFlight: 80})
	assert.Equal(t, []int32{4}, sim.repeatSample(time.Hour, Sample{Partial: true}))
	assert.Equal(t, []int32{4}, sim.repeatSample(4*time.Second, Sample{}), "idle time starts when all gateways are known")
}

func TestDecide_PartialSampleDoesNotScaleFromZero(t *testing.T) {
	assert.Equal(t, []int32{0}, newSimulation(0, time.Second).repeatSample(time.Minute, Sample{Partial: true}))
}

func TestDecide_EmptyHistoryKeepsReplicas(t *testing.T) {
	assert.Equal(t, []int32{6}, newSimulation(6, time.Hour).repeatSample(stabilizationWindow, Sample{InFlight: 1}))
}

func TestDecide_FailingRevisionKeepsOneReplica(t *testing.T) {
	sim := newSimulation(4, time.Second)
	sim.isFailing = true
	assert.Equal(t, []int32{4, 2, 1}, sim.repeatSample(time.Hour, Sample{}))
}

func TestDecide_InvariantsHoldForAnyTraffic(t *testing.T) {
	testutil.CheckProperty(t, func(t *rapid.T) {
		p := Policy{
			Min:    rapid.Int32Range(0, 3).Draw(t, "min"),
			Target: rapid.Int32Range(1, 100).Draw(t, "target"),
			Idle:   time.Duration(rapid.IntRange(1, 300).Draw(t, "idle")) * time.Second,
		}
		p.Max = rapid.Int32Range(max(p.Min, 1), 50).Draw(t, "max")
		sim := &simulation{policy: p, now: epoch, replicas: rapid.Int32Range(p.Min, p.Max).Draw(t, "replicas")}
		lastActiveAt := epoch

		for range rapid.IntRange(1, 100).Draw(t, "steps") {
			s := Sample{
				InFlight: rapid.OneOf(rapid.Just(0.0), rapid.Float64Range(0.01, 500), rapid.Just(1e12)).Draw(t, "inFlight"),
				Active:   rapid.Bool().Draw(t, "active"),
				Partial:  rapid.IntRange(0, 9).Draw(t, "partial") == 9,
			}
			previousReplicas, peaks := sim.replicas, sim.history.peaks
			expectedPeaks := slices.Clone(peaks)
			replicas := sim.applySample(time.Duration(rapid.IntRange(0, 40_000).Draw(t, "ms"))*time.Millisecond, s)
			if s.InFlight > 0 || s.Active || s.Partial {
				lastActiveAt = sim.now
			}

			require.True(t, p.Min <= replicas && replicas <= p.Max, "%d is out of bounds", replicas)
			require.True(t, replicas == p.Max || float64(replicas*p.Target) >= s.InFlight, "%d cannot carry the load", replicas)
			require.False(t, s.Partial && replicas < previousReplicas, "scaled down on a partial sample")
			require.False(t, s.InFlight == 0 && replicas > previousReplicas, "scaled up with no request")
			if sim.now.Sub(lastActiveAt) < p.Idle {
				require.GreaterOrEqual(t, 2*replicas, previousReplicas, "fell by more than half before it was idle")
			}
			require.Equal(t, expectedPeaks, peaks, "changed its argument")
			require.LessOrEqual(t, len(sim.history.peaks), int(p.Max)+1)
		}

		sim.applySample(time.Second, Sample{})
		require.Equal(t, p.Min, sim.applySample(p.Idle, Sample{}), "an idle revision falls to its minimum")
	})
}
