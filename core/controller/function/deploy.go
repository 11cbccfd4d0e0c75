package function

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/model/revision"
)

// packagedRevisions holds the live revisions with their artifacts and resolved env for one placement.
type packagedRevisions struct {
	liveRevisions []driver.Revision
	targetImage   string
	// buildErrs maps a revision id to the error that makes its artifact unavailable for this placement.
	buildErrs map[string]error
	// referenceErrs has an error for each revision that receives requests and references a missing Secret or ConfigMap.
	referenceErrs []error
}

// deployment is the state of the live revisions on one placement.
type deployment struct {
	backendPlacement
	revisions map[string]driver.Revision
	observed  driver.Observed
	buildErrs map[string]error
}

func (d deployment) isReady(id string) bool { return d.observed.Revisions[id].Ready }

// getCause returns the error that explains why the revision id is not ready.
func (d deployment) getCause(id string) error {
	return cmp.Or(d.buildErrs[id], d.observed.Revisions[id].Cause, error(driver.InProgress("Starting", "revision %s is starting", id)))
}

// packageRevisions resolves the artifact and env of each live revision. A revision whose build is incomplete keeps its
// stored artifact. If isMoving is true it is omitted, because that artifact is for another backend.
func (r *Reconciler) packageRevisions(ctx context.Context, resolvedPlacement backendPlacement, plan rollout, history revision.History, isMoving bool) packagedRevisions {
	packageResult := packagedRevisions{buildErrs: map[string]error{}}
	for _, id := range plan.listLiveIDs() {
		record, found := history.Find(id)
		if !found {
			continue
		}
		if id == plan.targetID {
			record.Template = plan.spec.Template // The current template may have newer credentials for the same source.
		}
		artifact, buildErr := resolvedPlacement.Packager.Package(ctx, resolvedPlacement.Placement, record.Template, record.Artifact)
		if buildErr == nil {
			record.Artifact = artifact
		} else {
			packageResult.buildErrs[id] = buildErr
		}
		if id == plan.targetID {
			packageResult.targetImage = record.Artifact.Image
		}
		if buildErr != nil && isMoving {
			continue
		}
		resolvedRevision, err := r.resolveEnv(ctx, resolvedPlacement.Function, record)
		if err != nil && (id == plan.latestID || id != plan.targetID) {
			packageResult.referenceErrs = append(packageResult.referenceErrs, err)
		}
		packageResult.liveRevisions = append(packageResult.liveRevisions, resolvedRevision)
	}
	return packageResult
}

// resolveEnv returns record with its resolved env. If a Secret or ConfigMap is missing, it sets driver.UpdateBlocked,
// so that the running replicas keep their current values.
func (r *Reconciler) resolveEnv(ctx context.Context, function types.NamespacedName, record revision.Record) (driver.Revision, error) {
	env, digest, err := r.EnvReader.Read(ctx, function, record.Template)
	resolvedRevision := driver.Revision{ID: record.ID, Template: record.Template, Artifact: record.Artifact, Env: env, ConfigDigest: digest}
	if err != nil {
		resolvedRevision.Update = driver.UpdateBlocked
	}
	return resolvedRevision, err
}

// admitRestart reports whether liveRevisions may be updated now, and returns status.settingsDigest. A change to the
// spec of fn is always admitted. Other changes (a setting, a rotated Secret, a new shim) may affect thousands of
// Functions at once, so they wait for a restart slot.
func (r *Reconciler) admitRestart(fn *v1alpha2.Function, resolvedPlacement backendPlacement, plan rollout, liveRevisions []driver.Revision) (digest string, isAdmitted bool) {
	lastDigest := fn.Status.SettingsDigest
	index := slices.IndexFunc(liveRevisions, func(candidate driver.Revision) bool { return candidate.ID == cmp.Or(plan.targetID, plan.latestID) })
	if index < 0 || liveRevisions[index].Update == driver.UpdateBlocked {
		return lastDigest, true
	}
	newestRevision := liveRevisions[index]
	digest = computeSettingsDigest(resolvedPlacement.Settings.Runtime, newestRevision)
	isUnedited := fn.Generation == fn.Status.ObservedGeneration && strings.HasPrefix(lastDigest, newestRevision.ID+".")
	if digest != lastDigest && isUnedited && newestRevision.ID == plan.latestID && !r.restartLimiter.acquireSlot(resolvedPlacement.Function) {
		return lastDigest, false
	}
	return digest, true
}

// pauseRevisions returns a copy of revisions in which none may be updated.
func pauseRevisions(revisions []driver.Revision) []driver.Revision {
	pausedRevisions := slices.Clone(revisions)
	for i := range pausedRevisions {
		if pausedRevisions[i].Update == driver.UpdateAllowed {
			pausedRevisions[i].Update = driver.UpdatePaused
		}
	}
	return pausedRevisions
}

// saveArtifacts stores the artifacts that have changed, and returns the updated history.
func (r *Reconciler) saveArtifacts(ctx context.Context, p driver.Placement, history revision.History, liveRevisions []driver.Revision) (revision.History, error) {
	for _, liveRevision := range liveRevisions {
		record, _ := history.Find(liveRevision.ID)
		record.Artifact = liveRevision.Artifact
		if err := r.Revisions.Save(ctx, p, &history, record); err != nil {
			return history, err
		}
	}
	return history, nil
}

func applyRevisions(ctx context.Context, resolvedPlacement backendPlacement, packageResult packagedRevisions) (deployment, error) {
	observedState, err := resolvedPlacement.Driver.Apply(ctx, resolvedPlacement.Placement, packageResult.liveRevisions)
	if err != nil {
		return deployment{}, err
	}
	d := deployment{backendPlacement: resolvedPlacement, observed: observedState, revisions: map[string]driver.Revision{}, buildErrs: packageResult.buildErrs}
	for _, liveRevision := range packageResult.liveRevisions {
		d.revisions[liveRevision.ID] = liveRevision
	}
	return d, nil
}
