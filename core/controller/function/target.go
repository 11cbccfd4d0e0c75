package function

import (
	"context"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/model/revision"
)

// targetRevision is the revision of the current spec.
type targetRevision struct {
	id string
	// git is nil unless the source is a git repository.
	git *v1alpha2.GitStatus
}

// ensureTargetRevision returns the revision of the current spec, and history with that revision as the newest. It
// builds and stores the revision if it is new.
func (r *Reconciler) ensureTargetRevision(
	ctx context.Context, fn *v1alpha2.Function, resolvedPlacement backendPlacement, history revision.History,
) (targetRevision, revision.History, error) {
	template := resolvedPlacement.spec.Template
	origin, err := resolvedPlacement.Packager.ResolveSource(ctx, resolvedPlacement.Placement, template, findLastOrigin(template, history, &fn.Status))
	if err != nil {
		return targetRevision{}, history, err
	}
	target := targetRevision{id: revision.ComputeID(template, origin.SourceDigest)}
	record, found := history.Find(target.id)
	if !found {
		artifact, err := resolvedPlacement.Packager.Package(ctx, resolvedPlacement.Placement, template, driver.Artifact{Origin: origin})
		if err != nil {
			return targetRevision{}, history, err
		}
		record = revision.Record{ID: target.id, Template: template, Artifact: artifact}
	}
	if newestRecord := history.Newest(); newestRecord.ID != target.id {
		record.Number = newestRecord.Number + 1
		if err := r.Revisions.Save(ctx, resolvedPlacement.Placement, &history, record); err != nil {
			return targetRevision{}, history, err
		}
	}
	if git := template.Source.GitRepository; git != nil {
		target.git = &v1alpha2.GitStatus{URL: git.URL, BaseDir: git.BaseDir, Reference: git.Reference, Commit: origin.Commit}
	}
	return target, history, nil
}

// findLastOrigin returns the origin that the source of template last resolved to, or the zero value. Reusing it keeps
// the revision unchanged after a controller restart, even if the git server is unreachable.
func findLastOrigin(template driver.Template, history revision.History, status *v1alpha2.FunctionStatus) driver.Origin {
	newestRecord := history.Newest()
	origin := newestRecord.Artifact.Origin
	if revision.ComputeID(template, origin.SourceDigest) != newestRecord.ID {
		return driver.Origin{}
	}
	if image := template.Source.Image; image != nil && image.Name != newestRecord.Template.Source.Image.Name {
		return driver.Origin{} // A different image name may resolve to a different digest.
	}
	if git := template.Source.GitRepository; git != nil {
		reference := newestRecord.Template.Source.GitRepository.Reference
		if gitStatus := status.GitRepository; gitStatus != nil && status.Revision == newestRecord.ID {
			reference, origin.Commit = gitStatus.Reference, gitStatus.Commit
		}
		if reference != git.Reference {
			return driver.Origin{}
		}
	}
	return origin
}
