package build

import (
	"cmp"
	"context"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/polyfn/polyfn/core/build/deps"
	"github.com/polyfn/polyfn/core/build/internal/buildinput"
	"github.com/polyfn/polyfn/core/build/internal/scheduler"
	"github.com/polyfn/polyfn/core/build/store"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/model/registryauth"
)

// The kinds of build output. Each is a tag prefix and a metric label value.
const (
	kindRuntime      = "runtime"
	kindSource       = "source"
	kindDependencies = "dependencies"
	kindBuildpacks   = "buildpacks"
	kindImage        = "image"
)

// transfersPerNamespace limits concurrent image copies per namespace. With a global limit, one namespace's slow
// registry would block all other namespaces.
const transfersPerNamespace = 4

// imageBuild is one attempt to build an image from a runtime, dependencies and source. Each part is looked up by tag
// and built only if it is missing. Existing layers are never downloaded, so an edit uploads only the source layer.
type imageBuild struct {
	packager
	buildinput.Request
	architecture string
	report       func(error)
	shim         shim
	// partRepository is the repository that tasks push to. It is always internal, so that no pod needs the operator's
	// credentials.
	partRepository store.Repository
	target         target
	// baseLogins are the operator's credentials for base images. baseLoginsErr is the error from reading them; it fails
	// a new build, but not a revision that is already built.
	baseLogins    registryauth.Logins
	baseLoginsErr error
	// tags lists the tags that the artifact depends on, which must not be pruned.
	tags []string
}

func (b *imageBuild) computeInputsDigest(origin driver.Origin) string {
	return buildinput.ComputeHash(buildinput.ComputeSourceID(b.Template, origin), origin.BaseImage, origin.Lock, b.baseName(), b.shim.digest, b.architecture, b.target.pullName, b.getBuildpackEnv())
}

func (b *imageBuild) addTag(kind string, inputs ...any) string {
	tag := kind + "-" + buildinput.ComputeHash(inputs...)
	b.tags = append(b.tags, tag)
	return tag
}

func (b *imageBuild) assembleImage(ctx context.Context) (artifact driver.Artifact, err error) {
	runtime, err := b.ensureRuntimeImage(ctx)
	if err != nil {
		return artifact, err
	}
	source, err := b.ensureSource(ctx)
	if err != nil {
		return artifact, err
	}
	layers := []v1.Layer{source.Layer}
	if source.PlanKey != "" {
		dependencyPart, err := b.ensureDependencies(ctx, source)
		if err != nil {
			return artifact, err
		}
		layers, b.Origin.Lock = []v1.Layer{dependencyPart.Layer, source.Layer}, cmp.Or(b.Origin.Lock, dependencyPart.Lock)
		artifact.DependencyLayer = getDigest(dependencyPart.Layer)
	}
	image, err := store.AppendLayers(runtime, layers...)
	if err != nil {
		return artifact, newRegistryError(err)
	}
	artifact.RuntimeImage, artifact.CodeLayer = b.target.pullName+"@"+getDigest(runtime), getDigest(source.Layer)
	return b.publishImage(ctx, image, artifact)
}

// publishImage pushes image to b.target, and returns artifact with its origin, tags and image references set.
func (b *imageBuild) publishImage(ctx context.Context, image v1.Image, artifact driver.Artifact) (driver.Artifact, error) {
	digest, err := image.Digest()
	if err != nil {
		return artifact, newRegistryError(err)
	}
	tag := b.addTag(kindImage, digest)
	err = b.runTransfer(ctx, b.Function.Namespace, tag, func() error {
		return b.metrics.measureBuild(kindImage, func() error { return b.target.Push(ctx, tag, image) })
	})
	if err != nil {
		return artifact, newRegistryError(err)
	}
	artifact.Origin, artifact.InputsDigest, artifact.Tags, artifact.Architecture = b.Origin, b.computeInputsDigest(b.Origin), b.tags, b.architecture
	artifact.Image, artifact.TaggedImage = b.target.pullName+"@"+digest.String(), b.target.pullName+":"+tag
	return artifact, nil
}

func (b *imageBuild) runTransfer(ctx context.Context, pool, tag string, transfer func() error) error {
	release, err := b.transferSlots.Acquire(ctx, scheduler.SlotRequest{Pool: pool, Limit: transfersPerNamespace, Tenant: b.Function.Name, Key: tag}, func() {})
	if err != nil {
		return err
	}
	defer release()
	return transfer()
}

func (b *imageBuild) ensureSource(ctx context.Context) (source store.Part, err error) {
	if git := b.Template.Source.GitRepository; git != nil {
		tag := b.addTag(kindSource, git.URL, git.BaseDir, b.Origin.Commit, b.Template.Runtime)
		return b.ensurePart(ctx, kindSource, tag, "fetching commit "+b.Origin.Commit, func() error { return b.runTask(ctx, b.newSourceTask(tag)) })
	}
	files := buildinput.NewInlineFS(b.Template)
	plan, err := deps.GetManager(b.Template.Runtime).NewPlan(files)
	if err == nil {
		source.Layer, err = store.NewLayer(files, store.CodeDir)
	}
	if err != nil {
		return source, driver.Stalled(ReasonInvalidSource, "%w", err)
	}
	source.PlanKey = plan.Key(buildinput.ComputeSourceID(b.Template, b.Origin))
	return source, nil
}

func (b *imageBuild) ensureDependencies(ctx context.Context, source store.Part) (store.Part, error) {
	tag := b.addTag(kindDependencies, b.baseDigest(), b.architecture, source.PlanKey)
	if b.Origin.Lock != "" {
		cachedPart, err := b.partRepository.FindPart(ctx, tag)
		if err != nil {
			return store.Part{}, newRegistryError(err)
		}
		if cachedPart != nil && cachedPart.Lock != b.Origin.Lock {
			tag = b.addTag(kindDependencies, tag, b.Origin.Lock) // cachedPart has different versions than Origin.Lock.
		}
	}
	return b.ensurePart(ctx, kindDependencies, tag, "installing dependencies", func() error {
		// The task reads inputTag from the registry, because the source and the lock may exceed the size limit of an API
		// object.
		inputTag := kindSource + "-" + buildinput.ComputeHash(getDigest(source.Layer), b.Origin.Lock)
		if err := b.partRepository.PushPart(ctx, inputTag, store.Part{Layer: source.Layer, Lock: b.Origin.Lock}); err != nil {
			return newRegistryError(err)
		}
		return b.runTask(ctx, b.newDependencyTask(tag, inputTag))
	})
}

// ensurePart returns the part at tag. It calls build first if tag does not exist.
func (b *imageBuild) ensurePart(ctx context.Context, kind, tag, progressMessage string, build func() error) (store.Part, error) {
	image, err := b.ensureTaskOutput(ctx, kind, tag, progressMessage, build)
	if err != nil {
		return store.Part{}, err
	}
	part, err := store.NewPart(image)
	if err != nil {
		return part, newRegistryError(err)
	}
	return part, nil
}

// ensureTaskOutput returns the image at tag. If tag does not exist, it acquires a task slot and calls build.
func (b *imageBuild) ensureTaskOutput(ctx context.Context, kind, tag, progressMessage string, build func() error) (v1.Image, error) {
	image, err := b.partRepository.FindImage(ctx, tag)
	if image == nil && err == nil {
		if b.ReadErr != nil {
			return nil, b.ReadErr
		}
		release, slotErr := b.acquireTaskSlot(ctx, tag)
		if slotErr != nil {
			return nil, slotErr
		}
		defer release()
		// Another Function may have pushed tag while this build was queued.
		if image, err = b.partRepository.FindImage(ctx, tag); image == nil && err == nil {
			b.report(driver.InProgress(ReasonBuilding, "%s", progressMessage))
			if err := b.metrics.measureBuild(kind, build); err != nil {
				return nil, err
			}
			image, err = b.partRepository.FindImage(ctx, tag)
		}
	}
	if image == nil || err != nil {
		return nil, newRegistryError(cmp.Or(err, fmt.Errorf("tag %s not found after the build pushed it", tag)))
	}
	return image, nil
}

func (b *imageBuild) acquireTaskSlot(ctx context.Context, tag string) (release func(), err error) {
	b.metrics.queuedBuilds.Inc()
	defer b.metrics.queuedBuilds.Dec()
	limit, namespace := int(b.Settings.Build.MaxParallel), b.Function.Namespace
	return b.taskSlots.Acquire(ctx, scheduler.SlotRequest{Pool: b.Settings.Name, Limit: limit, Tenant: namespace, Key: namespace + "/" + tag}, func() {
		b.report(driver.InProgress(ReasonQueued, "waiting for other builds (maxParallelFunctionBuilds is %d)", limit))
	})
}

func newRegistryError(err error) error {
	return driver.Blocked(ReasonRegistryFailed, "registry: %w", err)
}

// getDigest returns the digest of a layer or image that was packed locally or read from a registry, for which Digest
// cannot fail.
func getDigest(content interface{ Digest() (v1.Hash, error) }) string {
	digest, _ := content.Digest()
	return digest.String()
}
