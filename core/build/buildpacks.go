package build

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/build/deps"
	"github.com/polyfn/polyfn/core/build/registry"
	"github.com/polyfn/polyfn/core/build/runner"
	"github.com/polyfn/polyfn/core/build/step"
	"github.com/polyfn/polyfn/core/build/store"
	"github.com/polyfn/polyfn/core/driver"
)

const (
	// platformAPI is the first Buildpacks Platform API version that can push over plain HTTP.
	platformAPI = "0.13"

	stepDetect, stepBuild   = "detect", "build"
	exitNoBuildpackDetected = 20

	appDir, layersDir, cacheDir, platformDir = "/workspace", "/layers", "/cache", "/platform"
	buildConfigDir                           = "/etc/polyfn/build-config"
)

// buildWithBuildpacks builds the source with the Cloud Native Buildpacks lifecycle.
func (b *imageBuild) buildWithBuildpacks(ctx context.Context) (driver.Artifact, error) {
	upstream, err := b.resolveBaseImage(ctx)
	if err != nil {
		return driver.Artifact{}, err
	}
	source, err := b.ensureSource(ctx)
	if err != nil {
		return driver.Artifact{}, err
	}
	sourceTag, cacheTag := b.tags[len(b.tags)-1], b.addTag("cache", b.Function.Name)
	tag := b.addTag(kindBuildpacks, b.baseDigest(), b.architecture, source.SourceDigest, b.getBuildpackEnv())
	image, err := b.ensureTaskOutput(ctx, kindBuildpacks, tag, "building with buildpacks", func() error {
		builder, err := upstream.InspectBuilder(ctx, b.baseDigest(), b.architecture)
		if err != nil {
			return b.newBaseImageError(err)
		}
		if builder.RunImage, err = b.ensureRunImage(ctx, builder.RunImage); err != nil {
			return err
		}
		return b.buildWithCache(ctx, cacheTag, func(previousTag string) error {
			return b.runTask(ctx, b.newBuildpacksTask(builder, tag, sourceTag, cacheTag, previousTag))
		})
	})
	if err != nil {
		return driver.Artifact{}, err
	}
	return b.publishImage(ctx, image, driver.Artifact{})
}

// getBuildpackEnv returns the literal variables in Template.Env that configure buildpacks: by convention, names with
// the prefix BP_ or BPE_.
func (b *imageBuild) getBuildpackEnv() map[string]string {
	buildpackEnv := map[string]string{}
	for _, v := range b.Template.Env {
		if !b.Template.HasShim() && v.ValueFrom == nil && (strings.HasPrefix(v.Name, "BP_") || strings.HasPrefix(v.Name, "BPE_")) {
			buildpackEnv[v.Name] = v.Value
		}
	}
	return buildpackEnv
}

// ensureRunImage copies the run image imageName to the internal registry, so that the lifecycle needs no other
// registry, and returns the name of the copy.
func (b *imageBuild) ensureRunImage(ctx context.Context, imageName string) (string, error) {
	wrapError := func(err error) error { return b.newBaseImageError(fmt.Errorf("its run image %s: %w", imageName, err)) }
	reference, err := name.ParseReference(imageName)
	if err != nil {
		return "", wrapError(err)
	}
	digest, err := b.resolveDigest(ctx, reference)
	if err != nil {
		return "", wrapError(err)
	}
	tag := b.addTag(kindRuntime, digest, b.architecture)
	_, err = b.ensureSharedImage(ctx, tag, func() (v1.Image, error) {
		image, err := b.newUpstream(reference.Context()).LoadImage(ctx, digest, b.architecture)
		if err != nil {
			return nil, wrapError(err)
		}
		return image, nil
	})
	return b.partRepository.Name.Tag(tag).Name(), err
}

// buildWithCache calls build with the tag of the last image built with the cache at tag, or "" if there is none. It
// then deletes the replaced cache, which pruning would miss because it is untagged.
func (b *imageBuild) buildWithCache(ctx context.Context, tag string, build func(previousTag string) error) error {
	previousCache, err := b.partRepository.FindImage(ctx, tag)
	if err != nil {
		return newRegistryError(err)
	} else if previousCache == nil {
		return build("")
	}
	cache, err := store.NewPart(previousCache)
	if err != nil {
		return newRegistryError(err)
	}
	if err := build(cache.ImageTag); err != nil {
		return err
	}
	if currentDigest, err := b.partRepository.GetDigest(ctx, tag); err == nil && currentDigest != getDigest(previousCache) {
		_ = b.newInternalRepository(b.Function.Namespace, registry.AdminUser).DeleteDigest(ctx, getDigest(previousCache)) // A failure only wastes storage.
	}
	return nil
}

// newBuildpacksTask returns a task with one step per lifecycle phase, so that the phases that run user code have no
// registry credentials.
func (b *imageBuild) newBuildpacksTask(builder store.Builder, tag, sourceTag, cacheTag, previousTag string) runner.Task {
	t := b.newTaskPlan(tag, stepBuild, appDir)
	if b.AssignedIDs != nil {
		builder.User, builder.Group = b.AssignedIDs.UserID, b.AssignedIDs.GroupID
	}
	t.User, t.Group, t.PullSecretName = &builder.User, &builder.Group, b.pullSecretName()
	t.addSharedVolume("layers", layersDir)
	t.addSharedVolume("cache", cacheDir)
	t.addSharedVolume("platform", platformDir)
	t.params.Input = sourceTag
	t.params.Buildpacks = &step.Buildpacks{CacheDir: cacheDir, PlatformDir: platformDir, CacheTag: cacheTag, Cached: previousTag != "", Env: b.getBuildpackEnv()}
	maps.Copy(t.params.Buildpacks.Env, t.addTrustStore())

	image := b.partRepository.Name.Tag(tag).Name()
	analyzerArgs := []string{"-run-image=" + builder.RunImage, image}
	if previousTag != "" {
		analyzerArgs = slices.Insert(analyzerArgs, 0, "-previous-image="+b.partRepository.Name.Tag(previousTag).Name())
	}
	detectPhase, buildPhase := t.newBuildpackPhase(stepDetect, "detector"), t.newBuildpackPhase(stepBuild, "builder")
	return t.buildTask(t.newStagingStep(step.StageApp), t.newRegistryPhase("analyze", "analyzer", analyzerArgs...), detectPhase,
		t.newRegistryPhase("restore", "restorer"), buildPhase, t.newRegistryPhase("export", "exporter", image), t.newRegistryStep(step.PushCache))
}

func (t *taskPlan) newPhase(stepName, program string, args ...string) corev1.Container {
	c := t.newContainer(stepName, t.build.Origin.BaseImage)
	c.Command = append([]string{"/cnb/lifecycle/" + program}, args...)
	c.Env = append(c.Env,
		corev1.EnvVar{Name: "CNB_PLATFORM_API", Value: platformAPI},
		// The lifecycle calls setuid and setgid, which require root, if these IDs differ from the process's IDs.
		corev1.EnvVar{Name: "CNB_USER_ID", Value: strconv.FormatInt(*t.User, 10)},
		corev1.EnvVar{Name: "CNB_GROUP_ID", Value: strconv.FormatInt(*t.Group, 10)},
		corev1.EnvVar{Name: "CNB_NO_COLOR", Value: "true"},
		corev1.EnvVar{Name: "CNB_CACHE_DIR", Value: path.Join(cacheDir, step.CacheSubdir)},
	)
	return c
}

func (t *taskPlan) newRegistryPhase(stepName, program string, args ...string) corev1.Container {
	c := t.newPhase(stepName, program, args...)
	c.Env = append(c.Env, t.newSecretEnvVar("CNB_REGISTRY_AUTH", keyLifecycleAuth), corev1.EnvVar{Name: "CNB_INSECURE_REGISTRIES", Value: t.params.Registry})
	return c
}

// newBuildpackPhase returns a phase that runs buildpacks. It mounts the build environment as files, because the
// lifecycle does not pass the container's variables to buildpacks.
func (t *taskPlan) newBuildpackPhase(stepName, program string) corev1.Container {
	c, environment, env := t.newPhase(stepName, program), t.build.Environment, t.params.Buildpacks.Env
	if len(environment.Env) > 0 {
		files := map[string]string{}
		for name := range environment.Env {
			files[name] = computeEnvKey(name)
		}
		t.mountSecret(&c, "build-config", buildConfigDir+"/env", t.build.taskSecretName(), files)
		c.Env = append(c.Env, corev1.EnvVar{Name: "CNB_BUILD_CONFIG_DIR", Value: buildConfigDir})
	}
	if file := t.mountCA(&c); file != "" {
		env["SSL_CERT_DIR"], env["NODE_EXTRA_CA_CERTS"] = "/etc/ssl/certs:"+caDir, file
	}
	maps.Copy(env, t.mountPackageConfig(&c, deps.GetManager(v1alpha2.NodeJS26), deps.GetManager(v1alpha2.Python312)))
	return c
}

// encodeLifecycleAuth returns the namespace's registry login in the JSON format of CNB_REGISTRY_AUTH.
func (b *imageBuild) encodeLifecycleAuth() []byte {
	login := base64.StdEncoding.EncodeToString([]byte(b.partRepository.Login.Username + ":" + b.partRepository.Login.Password))
	return fmt.Appendf(nil, `{%q: "Basic %s"}`, b.options.RegistryAddress, login)
}
