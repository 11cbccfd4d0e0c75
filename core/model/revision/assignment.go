package revision

import (
	"cmp"
	"maps"
	"slices"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
)

// Assignment maps a Function's traffic split and stages to revision ids.
type Assignment struct {
	Traffic []v1alpha2.TrafficTarget
	Stages  map[string]string
}

// ResolveAssignment returns the assignment that t requests, with "latest" resolved to latestID. If latestID is empty,
// a stage or split that references "latest" is omitted.
func ResolveAssignment(t driver.Triggers, latestID string) Assignment {
	resolveID := func(requestedRevision string) string {
		if requestedRevision == v1alpha2.LatestRevision {
			return latestID
		}
		return requestedRevision
	}
	a := Assignment{Stages: map[string]string{}}
	for _, stage := range t.Stages {
		a.Stages[stage.Name] = resolveID(stage.Revision)
	}
	maps.DeleteFunc(a.Stages, func(_, id string) bool { return id == "" })
	percents := map[string]int32{}
	for _, target := range t.Traffic {
		percents[resolveID(target.Revision)] += target.Percent
	}
	if percents[""] > 0 {
		return a
	}
	delete(percents, "")
	for _, id := range slices.Sorted(maps.Keys(percents)) {
		a.Traffic = append(a.Traffic, v1alpha2.TrafficTarget{Revision: id, Percent: percents[id]})
	}
	return a
}

// ReadAssignment returns the assignment that a status records.
func ReadAssignment(status *v1alpha2.FunctionStatus) Assignment {
	a := Assignment{Traffic: status.Traffic, Stages: map[string]string{}}
	for _, stage := range status.Stages {
		a.Stages[stage.Name] = stage.Revision
	}
	return a
}

// AdvanceToward returns the next assignment from a toward desired. The split changes atomically, and only when all its
// revisions are ready. Each stage changes when its revision is ready, and is removed if that revision does not exist.
func (a Assignment) AdvanceToward(desired Assignment, exists, isReady func(id string) bool) Assignment {
	nextAssignment := Assignment{Traffic: a.Traffic, Stages: map[string]string{}}
	isUnavailable := func(t v1alpha2.TrafficTarget) bool {
		return !exists(t.Revision) || t.Percent > 0 && !isReady(t.Revision)
	}
	if len(desired.Traffic) > 0 && !slices.ContainsFunc(desired.Traffic, isUnavailable) {
		nextAssignment.Traffic = desired.Traffic
	}
	for stage, id := range desired.Stages {
		if isReady(id) {
			nextAssignment.Stages[stage] = id
		} else if exists(id) {
			nextAssignment.Stages[stage] = cmp.Or(a.Stages[stage], id)
		}
	}
	return nextAssignment
}

// Equal reports whether a and b have the same split and stages.
func (a Assignment) Equal(b Assignment) bool {
	return slices.Equal(a.Traffic, b.Traffic) && maps.Equal(a.Stages, b.Stages)
}

// IDs returns the sorted distinct ids of the revisions that a references.
func (a Assignment) IDs() []string {
	ids := slices.Collect(maps.Values(a.Stages))
	for _, target := range a.Traffic {
		ids = append(ids, target.Revision)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
