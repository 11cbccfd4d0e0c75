package autoscale

import (
	"math"
	"slices"
	"time"
)

const (
	// stabilizationWindow is how long the load must stay low before a replica is removed.
	stabilizationWindow = time.Minute
	// scaleDownInterval is the minimum time between two scale-down steps, each of which at most halves the count.
	scaleDownInterval = 10 * time.Second
)

// Policy is the scaling configuration of a Function.
type Policy struct {
	Min, Max int32
	// Target is the desired number of in-flight requests per replica.
	Target int32
	// Idle is the time after the last request at which a revision is scaled to Min.
	Idle time.Duration
}

// Sample is the state of one revision at one time.
type Sample struct {
	Time time.Time
	// Replicas is the count last requested from the backend, and Ready is the number of ready replicas.
	Replicas, Ready int32
	// InFlight counts the open requests on all gateways, queued ones included.
	InFlight float64
	// Active is true if any request has been open since the previous sample, regardless of its duration.
	Active bool
	// Partial is true while the load of at least one gateway is unknown.
	Partial bool
}

// History is the state that Decide keeps between samples. A new revision starts with the zero value.
type History struct {
	lastActiveAt time.Time
	scaledDownAt time.Time
	// peaks holds the recommendations within stabilizationWindow that exceed all later ones, in descending order.
	peaks []recommendation
}

type recommendation struct {
	replicas  int32
	createdAt time.Time
}

// Decide returns the desired replica count, and the history for the next sample. It scales up immediately, scales
// down only on complete samples, and does not modify its arguments.
func Decide(p Policy, h History, s Sample) (int32, History) {
	requiredReplicas := int32(min(math.Ceil(s.InFlight/float64(max(p.Target, 1))), float64(p.Max)))

	// If h is empty or s is partial, assume that s.Replicas are required.
	isIncomplete := s.Partial || h.lastActiveAt.IsZero()
	if isIncomplete {
		requiredReplicas = max(requiredReplicas, s.Replicas)
	}
	h.peaks = addRecommendation(h.peaks, recommendation{replicas: requiredReplicas, createdAt: s.Time})

	// A revision without a ready replica is never idle. A revision is therefore scaled to zero only after it was ready,
	// and a failing revision keeps a pod whose status reports the cause.
	isStarting := s.Replicas > 0 && s.Ready == 0
	if isIncomplete || isStarting || s.Active || s.InFlight > 0 {
		h.lastActiveAt = s.Time
	}

	replicas := s.Replicas
	switch peak := h.peaks[0].replicas; {
	case requiredReplicas > s.Replicas:
		replicas = requiredReplicas
	case s.Time.After(h.lastActiveAt) && s.Time.Sub(h.lastActiveAt) >= p.Idle:
		replicas, h.peaks = p.Min, nil
	case peak < s.Replicas && s.Time.Sub(h.scaledDownAt) >= scaleDownInterval:
		replicas, h.scaledDownAt = max(peak, (s.Replicas+1)/2), s.Time
	}
	return min(max(replicas, p.Min), p.Max), h
}

// addRecommendation returns a copy of peaks with newPeak appended. It omits the entries that do not exceed newPeak or
// are older than stabilizationWindow.
func addRecommendation(peaks []recommendation, newPeak recommendation) []recommendation {
	retainedPeaks := slices.DeleteFunc(slices.Clone(peaks), func(peak recommendation) bool {
		return peak.replicas <= newPeak.replicas || newPeak.createdAt.Sub(peak.createdAt) >= stabilizationWindow
	})
	return append(retainedPeaks, newPeak)
}
