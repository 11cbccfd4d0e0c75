package build

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/polyfn/polyfn/core/build/registry"
	"github.com/polyfn/polyfn/core/driver"
)

const (
	defaultCheckInterval = 30 * time.Second
	// These constants are in units of Options.CheckInterval. Every slowCheckIntervals, external registries are checked
	// and the internal registry is pruned. A tag is deleted after it has been unused for pruneDelayIntervals, which
	// exceeds runner.TaskTimeout.
	slowCheckIntervals, pruneDelayIntervals = 10, 120

	checkTimeout      = time.Minute
	maxParallelChecks = 8
)

// Start rebuilds missing images and prunes unused ones until ctx is done, and then cancels all builds.
func (s *Service) Start(ctx context.Context) error {
	checkCount := 0
	s.sources.Scheduler.Run(ctx, s.options.CheckInterval, func() {
		checkCount++
		s.invalidateMissingImages(ctx, checkCount%slowCheckIntervals == 0)
		if checkCount%slowCheckIntervals != 0 {
			return
		}
		if err := s.pruneRegistry(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Failed to prune the internal registry")
		}
	})
	return nil
}

// invalidateMissingImages schedules a rebuild of images that their registry no longer has. It sends one request per
// namespace, regardless of the number of Functions.
func (s *Service) invalidateMissingImages(ctx context.Context, includeExternal bool) {
	usedRepositories := map[string]bool{}
	for _, artifacts := range s.sources.Scheduler.ListArtifacts() {
		for _, artifact := range artifacts {
			usedRepositories[getRepositoryName(artifact)] = true
		}
	}
	var checks errgroup.Group
	var tagsByRepository sync.Map // Maps target.pullName to a sets.Set of tags.
	checks.SetLimit(maxParallelChecks)
	checkStartedAt := time.Now()
	s.targets.Range(func(key, entry any) bool {
		if repository, _ := entry.(target); !usedRepositories[repository.pullName] {
			s.targets.Delete(key)
		} else if includeExternal || !repository.isExternal {
			checks.Go(func() error {
				ctx, cancel := context.WithTimeout(ctx, checkTimeout)
				defer cancel()
				tags, err := repository.ListTags(ctx)
				if err == nil {
					tagsByRepository.Store(repository.pullName, sets.New(tags...))
				}
				return err
			})
		}
		return true
	})
	if err := checks.Wait(); err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Info("Failed to check a registry for missing images", "error", err)
	}
	s.sources.Scheduler.InvalidateMissing(checkStartedAt, func(a driver.Artifact) bool {
		repository := getRepositoryName(a)
		entry, _ := tagsByRepository.Load(repository)
		tags, isListed := entry.(sets.Set[string])
		return isListed && !tags.Has(strings.TrimPrefix(a.TaggedImage, repository+":"))
	})
}

// pruneRegistry deletes the internal registry's tags that no revision or build has used for pruneDelayIntervals.
// External registries may hold unrelated images, so they are never pruned.
func (s *Service) pruneRegistry(ctx context.Context) error {
	recordedArtifacts, err := s.options.ListArtifacts(ctx)
	if err != nil {
		return err
	}
	usedTags := sets.New[string]()
	for _, artifacts := range []map[string][]driver.Artifact{recordedArtifacts, s.sources.Scheduler.ListArtifacts()} {
		for namespace, namespaceArtifacts := range artifacts {
			for _, artifact := range namespaceArtifacts {
				for _, tag := range artifact.Tags {
					usedTags.Insert(namespace+":"+tag, registry.SharedRepository+":"+tag)
				}
			}
		}
	}
	repositories, err := s.newInternalRepository(registry.SharedRepository, registry.AdminUser).ListRepositories(ctx)
	if err != nil {
		return err
	}
	unusedSince := map[string]time.Time{}
	for _, repository := range repositories {
		tags, listErr := repository.ListTags(ctx)
		err = errors.Join(err, listErr)
		for _, tag := range tags {
			key := repository.Name.RepositoryStr() + ":" + tag
			if usedTags.Has(key) {
				continue
			}
			if unusedSince[key] = cmp.Or(s.unusedSince[key], time.Now()); time.Since(unusedSince[key]) > pruneDelayIntervals*s.options.CheckInterval {
				err = errors.Join(err, repository.Delete(ctx, tag))
				delete(unusedSince, key)
			}
		}
	}
	s.unusedSince = unusedSince
	return err
}
