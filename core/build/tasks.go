package build

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/polyfn/polyfn/core/build/deps"
	"github.com/polyfn/polyfn/core/build/internal/buildinput"
	"github.com/polyfn/polyfn/core/build/runner"
	"github.com/polyfn/polyfn/core/build/step"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/podspec"
)

const (
	stepInstall = "install"

	projectDir       = "/project"
	caDir            = "/etc/polyfn/ca"
	gitDir           = "/etc/polyfn/git"
	packageConfigDir = "/etc/polyfn/packages"
	scratchLimit     = "10Gi"

	// The keys of a Function's task Secret.
	keyPassword      = "registry-password"
	keyLifecycleAuth = "lifecycle-auth"
	keyCABundle      = "ca.crt"
)

// taskPlan collects the steps of one task.
type taskPlan struct {
	runner.Task
	build  *imageBuild
	params step.Params
	// sharedMounts are the volume mounts of every step.
	sharedMounts []corev1.VolumeMount
}

func (b *imageBuild) newTaskPlan(tag, mainStep, project string) *taskPlan {
	t := &taskPlan{
		build: b, Placement: b.Placement, MainStep: mainStep, Architecture: b.architecture, App: cmp.Or(b.Template.Labels["app"], b.Function.Name),
	}
	t.params = step.Params{Runtime: b.Template.Runtime, Project: project, Registry: b.options.RegistryAddress, Namespace: b.Function.Namespace, Tag: tag}
	t.addSharedVolume("source", project)
	return t
}

func (t *taskPlan) addSharedVolume(volume, dir string) {
	t.Volumes = append(t.Volumes, corev1.Volume{Name: volume, VolumeSource: newScratchVolume()})
	t.sharedMounts = append(t.sharedMounts, corev1.VolumeMount{Name: volume, MountPath: dir})
}

// newSourceTask returns a task that fetches Origin.Commit and pushes the source to tag.
func (b *imageBuild) newSourceTask(tag string) runner.Task {
	t, source := b.newTaskPlan(tag, step.Fetch, projectDir), b.Template.Source.GitRepository
	pushStep := t.newRegistryStep(step.PushSource)
	t.params.Git = &step.Git{URL: source.URL, Commit: b.Origin.Commit, BaseDir: source.BaseDir, AllowLocal: b.Settings.AllowLocalAddresses}
	fetchStep := t.newContainer(step.Fetch, b.options.Image)
	t.params.Git.CAFile = t.addNetworkConfig(&fetchStep)
	if source.Auth != nil {
		t.params.Git.AuthType, t.params.Git.SecretDir = source.Auth.Type, gitDir
		t.mountSecret(&fetchStep, "git", gitDir, source.Auth.SecretName, nil)
	}
	fetchStep.Command = buildTaskCommand(t.params, step.Fetch)
	return t.buildTask(fetchStep, pushStep)
}

// newDependencyTask returns a task that installs the dependencies of the source at inputTag and pushes them to tag.
func (b *imageBuild) newDependencyTask(tag, inputTag string) runner.Task {
	t, manager := b.newTaskPlan(tag, stepInstall, projectDir), deps.GetManager(b.Template.Runtime)
	t.params.Input = inputTag
	image := b.Settings.Images[b.Template.Runtime].BuildImage
	if b.Template.RuntimeImageOverride != "" {
		image = b.Origin.BaseImage // Native modules must link against the override's libraries.
	}
	t.PullSecretName = b.pullSecretName()
	trustEnv := t.addTrustStore()
	installStep := t.newContainer(stepInstall, image)
	for _, name := range slices.Sorted(maps.Keys(trustEnv)) {
		installStep.Env = append(installStep.Env, corev1.EnvVar{Name: name, Value: trustEnv[name]})
	}
	installStep.Command, installStep.WorkingDir = manager.Command, projectDir
	if file := t.addNetworkConfig(&installStep); file != "" {
		installStep.Env = append(installStep.Env, corev1.EnvVar{Name: manager.CAEnv, Value: file})
	}
	for name, file := range t.mountPackageConfig(&installStep, manager) {
		installStep.Env = append(installStep.Env, corev1.EnvVar{Name: name, Value: file})
	}
	return t.buildTask(t.newStagingStep(step.Stage), installStep, t.newRegistryStep(step.PushDependencies))
}

func (t *taskPlan) buildTask(steps ...corev1.Container) runner.Task {
	t.Steps, t.Name = steps, buildinput.ComputeHash(steps, t.Volumes, t.Architecture, t.build.Environment, t.AssignedIDs)
	return t.Task
}

// newContainer returns a step with sharedMounts and a private /tmp.
func (t *taskPlan) newContainer(name, image string) corev1.Container {
	t.Volumes = append(t.Volumes, corev1.Volume{Name: name, VolumeSource: newScratchVolume()})
	return corev1.Container{
		Name:            name,
		Image:           image,
		Env:             []corev1.EnvVar{{Name: "HOME", Value: "/tmp"}},
		Resources:       t.computeResources(),
		VolumeMounts:    append(slices.Clone(t.sharedMounts), corev1.VolumeMount{Name: name, MountPath: "/tmp"}),
		SecurityContext: podspec.BuildContainerSecurityContext(nil),
	}
}

// computeResources returns the build's size with an ephemeral-storage request, unless the author has set a request
// or a limit. The request is not part of the presets, because those are part of a revision's id.
func (t *taskPlan) computeResources() corev1.ResourceRequirements {
	size := t.Settings.ResolveBuildSize(t.build.Template)
	resources, storage := *size.Resources.DeepCopy(), t.Settings.Build.EphemeralStorage
	_, hasRequest := resources.Requests[corev1.ResourceEphemeralStorage]
	_, hasLimit := resources.Limits[corev1.ResourceEphemeralStorage]
	if hasRequest || hasLimit || storage.IsZero() {
		return resources
	}
	if resources.Requests == nil {
		resources.Requests = corev1.ResourceList{}
	}
	resources.Requests[corev1.ResourceEphemeralStorage] = storage
	return resources
}

func buildTaskCommand(params step.Params, step string) []string {
	return append([]string{"/polyfn", "task"}, params.Args(step)...)
}

func (t *taskPlan) newRegistryStep(name string) corev1.Container {
	container := t.newContainer(name, t.build.options.Image)
	container.Command = buildTaskCommand(t.params, name)
	container.Env = append(container.Env, t.newSecretEnvVar(step.EnvRegistryPassword, keyPassword))
	return container
}

// addNetworkConfig adds the operator's variables and CA bundle to step, and returns the path of the bundle.
func (t *taskPlan) addNetworkConfig(step *corev1.Container) (caFile string) {
	for _, name := range slices.Sorted(maps.Keys(t.build.Environment.Env)) {
		step.Env = append(step.Env, t.newSecretEnvVar(name, computeEnvKey(name)))
	}
	return t.mountCA(step)
}

func (t *taskPlan) mountCA(step *corev1.Container) (file string) {
	if t.build.Environment.CABundle == "" {
		return ""
	}
	t.mountSecret(step, "ca", caDir, t.build.taskSecretName(), map[string]string{keyCABundle: keyCABundle})
	return caDir + "/" + keyCABundle
}

// mountPackageConfig mounts the namespace's configuration files for managers, and returns the variables that point to
// them.
func (t *taskPlan) mountPackageConfig(step *corev1.Container, managers ...deps.Manager) map[string]string {
	files, env := map[string]string{}, map[string]string{}
	for _, manager := range managers {
		if key := manager.ConfigKey; len(t.build.Environment.PackageConfig[key]) > 0 {
			files[key], env[manager.ConfigEnv] = key, packageConfigDir+"/"+key
		}
	}
	if len(files) > 0 {
		t.mountSecret(step, "packages", packageConfigDir, PackageRegistrySecret, files)
	}
	return env
}

func (t *taskPlan) newSecretEnvVar(name, key string) corev1.EnvVar {
	secret := corev1.LocalObjectReference{Name: t.build.taskSecretName()}
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: secret, Key: key}}}
}

// mountSecret mounts a Secret at dir. files maps file names to Secret keys; if it is empty, all keys are mounted.
func (t *taskPlan) mountSecret(step *corev1.Container, volume, dir, secret string, files map[string]string) {
	source := &corev1.SecretVolumeSource{SecretName: secret}
	for _, file := range slices.Sorted(maps.Keys(files)) {
		source.Items = append(source.Items, corev1.KeyToPath{Key: files[file], Path: file})
	}
	if !slices.ContainsFunc(t.Volumes, func(v corev1.Volume) bool { return v.Name == volume }) {
		t.Volumes = append(t.Volumes, corev1.Volume{Name: volume, Secret: source})
	}
	step.VolumeMounts = append(step.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: dir, ReadOnly: true})
}

func newScratchVolume() corev1.VolumeSource {
	return corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{SizeLimit: new(resource.MustParse(scratchLimit))}}
}

// computeEnvKey returns the Secret key for the variable name. It is a hash, because name may contain characters that
// are invalid in a key.
func computeEnvKey(name string) string { return "env-" + buildinput.ComputeHash(name) }

func (b *imageBuild) taskSecretName() string {
	return driver.ChildName(b.Function.Name, "polyfn-build")
}
