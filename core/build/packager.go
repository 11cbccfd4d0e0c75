package build

import (
	"context"

	"github.com/polyfn/polyfn/core/build/internal/buildinput"
	"github.com/polyfn/polyfn/core/build/internal/scheduler"
	"github.com/polyfn/polyfn/core/build/runner"
	"github.com/polyfn/polyfn/core/driver"
)

// packager is a Service configured for one backend.
type packager struct {
	*Service
	builder       runner.Builder
	pulledByNodes bool
	// hostedArchitecture is the default architecture if pulledByNodes is false.
	hostedArchitecture string
}

func (k packager) ResolveSource(ctx context.Context, p driver.Placement, t driver.Template, lastOrigin driver.Origin) (driver.Origin, error) {
	if t.Source.GitRepository != nil {
		return k.sources.ResolveGit(ctx, p, t, lastOrigin, func(ctx context.Context, r buildinput.Request, report func(error)) (driver.Artifact, error) {
			b := k.newBuild(r)
			b.report = report
			source, err := b.ensureSource(ctx)
			return driver.Artifact{Origin: driver.Origin{Commit: r.Origin.Commit, SourceDigest: source.SourceDigest}, Tags: b.tags}, err
		})
	}
	k.sources.StopPolling(p.Function)
	if t.Source.Image != nil {
		return k.resolveImageDigest(ctx, p, t, lastOrigin)
	}
	return driver.Origin{}, nil
}

func (k packager) Package(ctx context.Context, p driver.Placement, t driver.Template, recordedArtifact driver.Artifact) (_ driver.Artifact, err error) {
	if t.Source.Image != nil {
		artifact := newPrebuiltArtifact(*t.Source.Image, recordedArtifact.Origin)
		artifact.Architecture, err = k.selectImageArchitecture(ctx, p, t, recordedArtifact)
		return artifact, err
	}
	b := k.newBuild(k.sources.NewRequest(ctx, p, t, recordedArtifact.Origin))
	if b.architecture, err = k.selectArchitecture(p, recordedArtifact); err != nil {
		return driver.Artifact{}, err
	}
	if t.HasShim() {
		if b.shim, err = k.loadShim(b.architecture); err != nil {
			return driver.Artifact{}, err
		}
	}
	if b.target, err = k.resolveTarget(ctx, p); err != nil {
		return driver.Artifact{}, err
	}
	if err := b.ensurePullSecret(ctx); err != nil {
		return driver.Artifact{}, err
	}
	b.baseLogins, b.baseLoginsErr = k.readBaseLogins(ctx, p)
	item := scheduler.NewPackageItem(recordedArtifact, b.computeInputsDigest)
	item.RetryKey = buildinput.ComputeHash(b.ComputeRetryKey(), b.target.logins, b.baseLogins, b.baseLoginsErr == nil, p.Settings.Build.EphemeralStorage)
	item.Build = func(ctx context.Context, report func(error)) (driver.Artifact, error) {
		attempt := *b
		attempt.report = report
		if t.HasShim() {
			return attempt.assembleImage(ctx)
		}
		return attempt.buildWithBuildpacks(ctx)
	}
	artifact, err := k.sources.Scheduler.EnsureArtifact(p.Function, item)
	artifact.PullSecretName = b.pullSecretName()
	return scheduler.CopyCommit(artifact, recordedArtifact), err
}

func (k packager) newBuild(r buildinput.Request) *imageBuild {
	return &imageBuild{packager: k, Request: r, partRepository: k.newInternalRepository(r.Function.Namespace, r.Function.Namespace)}
}
