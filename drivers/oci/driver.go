// Package oci runs Functions on OCI Functions. The driver creates a FunctionsFunction for each revision, as other
// drivers create a Deployment, and the gateway invokes it through a signing transport.
package oci

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/oci/v1beta1"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/apply"
)

// Name is the name of the driver, and of its transport.
const Name = "oci"

// routePropagationDelay is a conservative upper bound on the time for a new route to reach every gateway.
const routePropagationDelay = time.Minute

// Driver implements driver.Driver.
type Driver struct {
	cache     client.Reader
	writer    *apply.Writer
	installID string
	// drainDeadlines maps the UID of a superseded function to the time after which it has no in-flight requests.
	drainDeadlines *cache.Expiring
}

// New returns a Driver. It requires the controllers that resource.Setup adds.
func New(reader client.Reader, writer *apply.Writer, installID string) *Driver {
	return &Driver{cache: reader, writer: writer, installID: installID, drainDeadlines: cache.NewExpiring()}
}

// Apply implements driver.Driver.
func (d *Driver) Apply(ctx context.Context, p driver.Placement, liveRevisions []driver.Revision) (driver.Observed, error) {
	var existingFunctions v1beta1.FunctionsFunctionList
	if err := d.writer.List(ctx, p, &existingFunctions); err != nil {
		return driver.Observed{}, err
	}
	observed := driver.Observed{Revisions: map[string]driver.RevisionState{}}
	retainedNames := map[string]bool{}
	for _, r := range liveRevisions {
		resources, err := d.applyRevision(ctx, p, r, existingFunctions.Items)
		if err != nil {
			return driver.Observed{}, err
		}
		observed.Revisions[r.ID] = resources.computeState()
		observed.Notes = append(observed.Notes, buildNotes(p, r)...)
		if resources.current != nil {
			retainedNames[resources.current.Name] = true
		}
		if drainRemaining, isNeeded := d.trackDrain(resources); isNeeded {
			retainedNames[resources.previous.Name] = true
			observed.RecheckAfter = max(observed.RecheckAfter, drainRemaining)
		}
		if classifiedErr, ok := driver.AsClassified(resources.applyErr); ok {
			observed.RecheckAfter = max(observed.RecheckAfter, classifiedErr.RetryAfter)
		}
	}
	slices.Sort(observed.Notes)
	observed.Notes = slices.Compact(observed.Notes)
	_, err := d.writer.Prune(ctx, p, &existingFunctions, func(obj client.Object) bool { return retainedNames[obj.GetName()] })
	return observed, err
}

// applyRevision applies the objects of revision r and returns its FunctionsFunctions.
func (d *Driver) applyRevision(ctx context.Context, p driver.Placement, r driver.Revision, existingFunctions []v1beta1.FunctionsFunction) (revisionResources, error) {
	if p.Settings.Spec.OCI == nil {
		// The Serverless now selects another driver, and p is the Function's previous placement.
		return findRevisionResources(existingFunctions, r.ID, ""), nil
	}
	target := resolveApplicationTarget(d.installID, p, r)
	resources := findRevisionResources(existingFunctions, r.ID, target.buildFunctionName(p, r))
	if !r.Update.AllowsWrite(resources.current != nil || resources.previous != nil) {
		return resources, nil
	}

	desiredFunction, err := target.buildFunction(p, r)
	if err == nil {
		err = d.writer.Ensure(ctx, desiredFunction)
	}
	if err == nil {
		resources.current = desiredFunction
		err = d.ensureApplication(ctx, target.buildApplication(p))
	}
	if _, isClassified := driver.AsClassified(err); isClassified {
		resources.applyErr, err = err, nil
	}
	return resources, err
}

// trackDrain reports whether resources.previous is still needed and, once resources.current has loaded, the remaining
// drain time. The deadline is held in memory, so a controller restart restarts the drain period.
func (d *Driver) trackDrain(resources revisionResources) (drainRemaining time.Duration, isNeeded bool) {
	if resources.previous == nil {
		return 0, false
	}
	if !isLoaded(resources.current) {
		d.drainDeadlines.Delete(resources.previous.UID)
		return 0, true
	}
	d.drainDeadlines.Delete(resources.current.UID)
	storedDeadline, _ := d.drainDeadlines.Get(resources.previous.UID)
	deadline, isDraining := storedDeadline.(time.Time)
	if !isDraining {
		deadline = time.Now().Add(routePropagationDelay + time.Duration(ptr.Deref(resources.previous.Spec.TimeoutInSeconds, 0))*time.Second)
		d.drainDeadlines.Set(resources.previous.UID, deadline, time.Hour)
	}
	drainRemaining = time.Until(deadline)
	return drainRemaining, drainRemaining > 0
}

// ensureApplication applies application, unless it is nil or the stored object is terminating. A terminating
// application serves its functions until they are deleted.
func (d *Driver) ensureApplication(ctx context.Context, application *v1beta1.FunctionsApplication) error {
	if application == nil {
		return nil
	}
	var existingApplication v1beta1.FunctionsApplication
	if err := d.cache.Get(ctx, client.ObjectKeyFromObject(application), &existingApplication); client.IgnoreNotFound(err) != nil || existingApplication.DeletionTimestamp != nil {
		return err
	}
	return d.writer.Ensure(ctx, application)
}

// Delete implements driver.Driver. A shared application is garbage-collected after its last function.
func (d *Driver) Delete(ctx context.Context, p driver.Placement) (isDeleted bool, err error) {
	remainingCount, err := d.writer.Prune(ctx, p, &v1beta1.FunctionsFunctionList{}, nil)
	return remainingCount == 0 && err == nil, err
}
