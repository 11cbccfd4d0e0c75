package buildinput

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/build/git"
	"github.com/polyfn/polyfn/core/build/internal/scheduler"
	"github.com/polyfn/polyfn/core/driver"
)

// Resolver reads the inputs of builds and resolves git references. It owns the Scheduler that runs fetches and
// builds.
type Resolver struct {
	Scheduler *scheduler.Scheduler
	reader    Reader
	poller    *git.Poller[types.NamespacedName]
}

// NewResolver returns a Resolver that calls enqueue when a build or a git reference changes.
func NewResolver(reader Reader, enqueue driver.EnqueueFunc) Resolver {
	buildScheduler := scheduler.New(enqueue)
	return Resolver{Scheduler: buildScheduler, reader: reader, poller: git.NewPoller(buildScheduler.Context(), enqueue)}
}

// DeleteState cancels the builds of a deleted Function and discards its state.
func (s Resolver) DeleteState(function types.NamespacedName) {
	s.StopPolling(function)
	s.Scheduler.DeleteState(function)
}

// StopPolling stops polling the git repository of a Function.
func (s Resolver) StopPolling(function types.NamespacedName) { s.poller.DeleteState(function) }

// Request holds the inputs of one build, read during the reconciliation.
type Request struct {
	driver.Placement
	Template    driver.Template
	Origin      driver.Origin
	Environment Environment
	// Remote is the repository of a git source.
	Remote git.Remote
	// ReadErr is the error from reading Environment or Remote. It fails only the steps that are not cached.
	ReadErr error
}

// NewRequest reads the build environment and git credentials. It stores a failure in ReadErr.
func (s Resolver) NewRequest(ctx context.Context, p driver.Placement, t driver.Template, origin driver.Origin) Request {
	r := Request{Placement: p, Template: t, Origin: origin}
	r.Environment, r.ReadErr = readEnvironment(ctx, s.reader, p)
	if source := t.Source.GitRepository; source != nil && r.ReadErr == nil {
		r.Remote = git.Remote{URL: source.URL, CABundle: r.Environment.CABundle, Proxy: r.Environment.getProxyConfig(), AllowLocal: p.Settings.AllowLocalAddresses}
		r.Remote.Credentials, r.ReadErr = s.readGitCredentials(ctx, p, source.Auth)
	}
	return r
}

// ComputeRetryKey hashes the inputs whose change may fix a failed build.
func (r Request) ComputeRetryKey() string {
	return ComputeHash(r.Environment, r.Remote, r.ReadErr == nil, r.Settings.ResolveBuildSize(r.Template), r.Settings.Images[r.Template.Runtime], r.AssignedIDs)
}

func (s Resolver) readGitCredentials(ctx context.Context, p driver.Placement, auth *v1alpha2.GitAuth) (git.Credentials, error) {
	if auth == nil {
		return git.Credentials{}, nil
	}
	secret, err := s.reader.GetSecret(ctx, p.Function, NewFunctionKey(p, auth.SecretName))
	if err != nil {
		return git.Credentials{}, ClassifyNotFound(err, ReasonSourceFailed, "the repository's credentials")
	}
	credentials, err := git.ReadCredentials(auth.Type, secret.Data)
	if err != nil {
		return credentials, driver.Blocked(ReasonSourceFailed, "the Secret %q: %w", auth.SecretName, err)
	}
	return credentials, nil
}

// FetchFunc fetches r.Origin.Commit, and returns an artifact with Origin.SourceDigest set.
type FetchFunc func(ctx context.Context, r Request, report func(error)) (driver.Artifact, error)

// ResolveGit resolves the reference of a git source, and calls fetch for each new commit.
func (s Resolver) ResolveGit(ctx context.Context, p driver.Placement, t driver.Template, lastOrigin driver.Origin, fetch FetchFunc) (driver.Origin, error) {
	source, r := t.Source.GitRepository, s.NewRequest(ctx, p, t, driver.Origin{})
	if r.ReadErr != nil {
		s.StopPolling(p.Function)
		return driver.Origin{}, r.ReadErr
	}
	commit, err := s.resolveCommit(r)
	switch {
	case lastOrigin.Commit != "" && (commit == lastOrigin.Commit || errors.Is(err, git.ErrPending)):
		return driver.Origin{Commit: lastOrigin.Commit, SourceDigest: lastOrigin.SourceDigest}, nil
	case errors.Is(err, git.ErrPending):
		return driver.Origin{}, driver.InProgress(ReasonFetching, "%w", err)
	case err != nil:
		return driver.Origin{}, ClassifyGitError(err)
	}
	r.Origin.Commit = commit
	fetchedArtifact, err := s.Scheduler.EnsureArtifact(p.Function, scheduler.Item{
		Key:            ComputeHash(source.URL, source.BaseDir, commit, t.Runtime),
		SupersedeGroup: scheduler.GroupSource,
		RetryKey:       r.ComputeRetryKey(),
		PendingErr:     driver.InProgress(ReasonFetching, "fetching commit %s", commit),
		Build:          func(ctx context.Context, report func(error)) (driver.Artifact, error) { return fetch(ctx, r, report) },
	})
	return fetchedArtifact.Origin, err
}

func (s Resolver) resolveCommit(r Request) (string, error) {
	reference := r.Template.Source.GitRepository.Reference
	commit, isCommit := git.ParseCommit(reference)
	if err := r.Remote.Validate(); err != nil || isCommit {
		s.StopPolling(r.Function)
		return commit, err
	}
	return s.poller.ResolveCommit(r.Function, git.PollRequest{Remote: r.Remote, Reference: reference, Interval: r.Settings.Build.GitPollInterval})
}

// ClassifyGitError classifies err as stalled if the source is invalid, and otherwise as blocked.
func ClassifyGitError(err error) error {
	if _, isInvalid := errors.AsType[git.InvalidSourceError](err); isInvalid {
		return driver.Stalled(ReasonInvalidSource, "%w", err)
	}
	return driver.Blocked(ReasonSourceFailed, "git: %w", err)
}
