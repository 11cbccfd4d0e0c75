package function

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
)

// conditionInput collects the errors that determine one condition.
type conditionInput struct {
	// isEvaluated is true once the step that determines the condition has run.
	isEvaluated bool
	errs        []error
}

// addErrors appends the errors in errs that are not nil.
func (c *conditionInput) addErrors(errs ...error) {
	for _, err := range errs {
		if err != nil {
			c.errs = append(c.errs, err)
		}
	}
}

// recordResult marks the condition as evaluated, and appends the errors in errs that are not nil.
func (c *conditionInput) recordResult(errs ...error) {
	c.isEvaluated = true
	c.addErrors(errs...)
}

func (c *conditionInput) hasErrors() bool { return len(c.errs) > 0 }

// report is the output of one reconciliation.
type report struct {
	generation int64
	// status has every field up to date except the conditions, which buildStatus derives.
	status                        *v1alpha2.FunctionStatus
	configuration, build, running conditionInput
	scaledToZero                  bool
	// requeueDelay is the shortest delay that a step requested, or 0.
	requeueDelay time.Duration
}

func newReport(fn *v1alpha2.Function) *report {
	status := fn.Status.DeepCopy()
	status.Notes = nil
	return &report{generation: fn.Generation, status: status}
}

// requeueAfter requests another reconciliation after delay, unless delay is 0 or a shorter delay was requested.
func (r *report) requeueAfter(delay time.Duration) {
	r.requeueDelay = selectShorterDelay(r.requeueDelay, delay)
}

func selectShorterDelay(a, b time.Duration) time.Duration {
	if a <= 0 || b <= 0 {
		return max(a, b, 0)
	}
	return min(a, b)
}

// listErrors returns all errors, in the order of the conditions.
func (r *report) listErrors() []error {
	return slices.Concat(r.configuration.errs, r.build.errs, r.running.errs)
}

// isFirstBuildInProgress reports whether no route has been published yet and no step has failed.
func (r *report) isFirstBuildInProgress() bool {
	return r.status.EndpointSecretName == "" && !r.configuration.hasErrors() && !slices.ContainsFunc(r.build.errs, driver.IsFailure)
}

func (r *report) recordPackaged(packageResult packagedRevisions, target string) {
	if target != "" {
		r.status.ImageDigest = packageResult.targetImage
		r.build.addErrors(packageResult.buildErrs[target])
	}
	r.running.addErrors(packageResult.referenceErrs...)
	for _, err := range packageResult.buildErrs {
		if classifiedErr, ok := driver.AsClassified(err); ok {
			r.requeueAfter(classifiedErr.RetryAfter)
		} else {
			r.requeueAfter(transientRetryDelay)
		}
	}
}

func (r *report) recordRoute(route publishedRoute) {
	r.running.addErrors(route.failure)
	r.requeueAfter(route.RecheckAfter)
	s := r.status
	s.URL, s.InternalURL, s.EndpointSecretName = route.URL, route.InternalURL, route.EndpointSecretName
	s.Notes = append(s.Notes, route.Notes...)
	s.Traffic, s.Stages = route.assignment.Traffic, nil
	for _, name := range slices.Sorted(maps.Keys(route.assignment.Stages)) {
		s.Stages = append(s.Stages, v1alpha2.StageStatus{Name: name, Revision: route.assignment.Stages[name], URL: route.StageURLs[name]})
	}
}

// recordDeployment copies the state of the revision id into status.
func (r *report) recordDeployment(d deployment, id string, notes []string) {
	s, state := r.status, d.observed.Revisions[id]
	s.Replicas, s.LogFile = state.Replicas, d.observed.LogFile
	s.Notes = slices.Concat(d.observed.Notes, s.Notes, notes)
	if liveRevision, found := d.revisions[id]; found {
		s.Runtime = liveRevision.Template.Runtime
		s.FunctionResourceProfile = d.Settings.ResolveSize(liveRevision.Template).Profile
	}
	s.PodSelector = ""
	if state.Upstream.PodPort != 0 {
		s.PodSelector = labels.Set(driver.RevisionSelector(d.Function.Name, id)).String()
	}
	r.scaledToZero = state.Ready && state.Replicas == 0 && state.Desired == 0 && d.Scale.Autoscaled()
}

// recordSchedules copies results to the status. If err is transient, the previous results are kept.
func (r *report) recordSchedules(results []v1alpha2.ScheduleStatus, err error) {
	if !driver.IsTransient(err) {
		r.status.Schedules = results
	}
	r.configuration.addErrors(err)
}
