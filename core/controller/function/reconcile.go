package function

import (
	"cmp"
	"context"
	"errors"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/model/revision"
)

// This file defines the order of the steps of one reconciliation. Only its functions write to the report; the steps
// that they call take and return values. A returned error ends the reconciliation and is recorded in the Running
// condition.

// reconcileFunction runs all steps for fn. It continues after a validation or build error, because the serving
// revisions must keep running.
func (r *Reconciler) reconcileFunction(ctx context.Context, fn *v1alpha2.Function, state *functionState, writer *statusWriter, report *report) error {
	resolvedPlacement, err := r.selectPlacement(ctx, fn, writer, report)
	if resolvedPlacement == nil || err != nil {
		return err
	}
	history, err := r.Revisions.Load(ctx, resolvedPlacement.Placement)
	if err != nil {
		return err
	}
	target, history := r.buildTargetRevision(ctx, fn, *resolvedPlacement, history, report)
	if len(history) == 0 && report.isFirstBuildInProgress() {
		return nil // Defer the route and the Service, which would otherwise be written again after the build.
	}
	report.status.Revision = target
	plan := newRollout(resolvedPlacement.spec, target, history, report.status, state.drainingSince)

	activeDeployment, history, err := r.deployRevisions(ctx, fn, *resolvedPlacement, plan, history, report)
	if err != nil {
		return err
	}
	if activeDeployment, err = r.selectServingDeployment(ctx, fn, activeDeployment, plan, history, writer, report); err != nil {
		return err
	}

	if activeDeployment.isReady(plan.targetID) {
		plan.latestID = plan.targetID
	}
	report.status.ServingRevision = plan.latestID
	if history, err = r.markRevisionServed(ctx, activeDeployment.Placement, history, plan.latestID); err != nil {
		return err
	}

	report.configuration.addErrors(findMissingRevisions(plan, history)...)
	route, err := r.publishRoute(ctx, activeDeployment, plan, history)
	if err != nil {
		return err
	}
	report.recordRoute(route)
	report.recordDeployment(activeDeployment, cmp.Or(plan.latestID, plan.targetID), listNotes(fn, activeDeployment, plan.spec))
	if plan.targetID != "" {
		// Once Running is True, an in-place restart or a gateway reconnection does not reset it.
		wasRunning := isRunning(writer.storedFunction, plan.targetID) && route.assignment.Equal(plan.appliedAssignment)
		report.running.recordResult(findUnreadyCauses(activeDeployment, plan, wasRunning)...)
		if !report.running.hasErrors() && !wasRunning {
			report.running.addErrors(route.checkAcknowledged())
		}
	}

	report.recordSchedules(r.reconcileSchedules(ctx, activeDeployment, plan, route))
	report.running.addErrors(r.reconcileSubscriptions(ctx, activeDeployment, plan, route))

	drainingSince, delay := r.updateDrainingRevisions(activeDeployment, plan, route)
	state.drainingSince, plan.drainingSince = drainingSince, drainingSince
	report.requeueAfter(delay)
	remainingPlacements, err := r.deletePreviousPlacements(ctx, fn, report.status.PreviousPlacements, route)
	if err != nil {
		return err
	}
	if report.status.PreviousPlacements = remainingPlacements; len(remainingPlacements) > 0 {
		report.requeueAfter(deletePollInterval)
	}
	return r.Revisions.Prune(ctx, resolvedPlacement.Placement, history, plan.listLiveIDs())
}

// selectPlacement returns the placement that the spec of fn selects or, if that placement rejects fn, the placement in
// fn.Status. It returns nil if neither exists.
func (r *Reconciler) selectPlacement(ctx context.Context, fn *v1alpha2.Function, writer *statusWriter, report *report) (*backendPlacement, error) {
	currentPlacement := v1alpha2.PlacementStatus{Driver: fn.Status.Driver, ServerlessName: fn.Status.ServerlessName}
	desiredPlacement, err := r.resolveDesiredPlacement(ctx, fn)
	if errors.Is(err, errServerlessPending) && currentPlacement.Driver != "" {
		return nil, nil // Reporting err would briefly change the conditions of every Function.
	}
	report.configuration.recordResult(err)
	if err != nil && currentPlacement.Driver == "" {
		return nil, nil
	} else if err != nil {
		recordedPlacement, err := r.resolveRecordedPlacement(ctx, fn, currentPlacement)
		return &recordedPlacement, err
	}

	report.status.Driver, report.status.ServerlessName = desiredPlacement.Settings.Driver, desiredPlacement.Settings.Name
	if currentPlacement.Driver == desiredPlacement.Settings.Driver {
		return &desiredPlacement, nil // A change to another Serverless with the same driver updates the objects in place.
	}
	if currentPlacement.Driver != "" {
		report.status.PreviousPlacements = addPreviousPlacement(report.status, currentPlacement)
	}
	// The placement is stored before any of its objects is created, so that all objects are found after a crash.
	return &desiredPlacement, writer.write(ctx, report.buildStatus())
}

// buildTargetRevision returns the id of the revision of the current spec, or "" until it is built, and the updated
// history.
func (r *Reconciler) buildTargetRevision(ctx context.Context, fn *v1alpha2.Function, resolvedPlacement backendPlacement, history revision.History, report *report) (string, revision.History) {
	if !report.configuration.hasErrors() {
		_, _, err := r.EnvReader.Read(ctx, resolvedPlacement.Function, resolvedPlacement.spec.Template)
		report.configuration.addErrors(err)
	}
	if report.configuration.hasErrors() {
		return "", history
	}
	target, history, err := r.ensureTargetRevision(ctx, fn, resolvedPlacement, history)
	if report.build.recordResult(err); err == nil {
		report.status.GitRepository = target.git
	}
	return target.id, history
}

// deployRevisions packages the live revisions of plan and applies them with the driver of resolvedPlacement.
func (r *Reconciler) deployRevisions(
	ctx context.Context, fn *v1alpha2.Function, resolvedPlacement backendPlacement, plan rollout, history revision.History, report *report,
) (deployment, revision.History, error) {
	isMoving := findServingPlacement(report.status.PreviousPlacements) >= 0
	packageResult := r.packageRevisions(ctx, resolvedPlacement, plan, history, isMoving)
	report.recordPackaged(packageResult, plan.targetID)

	digest, isAdmitted := r.admitRestart(fn, resolvedPlacement, plan, packageResult.liveRevisions)
	report.status.SettingsDigest = digest
	var err error
	if !isAdmitted {
		packageResult.liveRevisions = pauseRevisions(packageResult.liveRevisions)
		report.requeueAfter(restartSlotTimeout)
	} else if !isMoving {
		if history, err = r.saveArtifacts(ctx, resolvedPlacement.Placement, history, packageResult.liveRevisions); err != nil {
			return deployment{}, history, err
		}
	}

	activeDeployment, err := applyRevisions(ctx, resolvedPlacement, packageResult)
	if err != nil {
		return deployment{}, history, err
	}
	report.requeueAfter(activeDeployment.observed.RecheckAfter)
	if !isMoving {
		r.Autoscaler.Track(resolvedPlacement.Driver, resolvedPlacement.Placement, activeDeployment.observed)
	}
	if latestState := activeDeployment.observed.Revisions[plan.latestID]; isAdmitted && (latestState.RolloutComplete || driver.IsFailure(latestState.Cause)) {
		r.restartLimiter.DeleteState(resolvedPlacement.Function)
	}
	return activeDeployment, history, nil
}

// selectServingDeployment returns the deployment that receives requests. During a move, it returns the previous
// deployment until every routed revision is ready in desiredDeployment.
func (r *Reconciler) selectServingDeployment(
	ctx context.Context, fn *v1alpha2.Function, desiredDeployment deployment, plan rollout, history revision.History, writer *statusWriter, report *report,
) (deployment, error) {
	index := findServingPlacement(report.status.PreviousPlacements)
	if index < 0 {
		return desiredDeployment, nil
	}
	blockingID := findRevisionBlockingMove(plan, desiredDeployment)
	if blockingID == "" {
		report.status.PreviousPlacements[index].Serving = false
		// The status is stored before the route switches, so that a controller restart cannot revert to the previous
		// placement.
		return desiredDeployment, writer.write(ctx, report.buildStatus())
	}
	previousPlacement := report.status.PreviousPlacements[index]
	report.running.addErrors(desiredDeployment.getCause(blockingID), driver.InProgress("Moving", "moving from the %s driver to the %s driver", previousPlacement.Driver, report.status.Driver))

	previousDeployment, err := r.observePreviousPlacement(ctx, fn, previousPlacement, plan, history)
	if err != nil {
		return deployment{}, err
	}
	report.requeueAfter(previousDeployment.observed.RecheckAfter)
	r.Autoscaler.Track(previousDeployment.Driver, previousDeployment.Placement, previousDeployment.observed)
	return previousDeployment, nil
}
