package build

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/polyfn/polyfn/core/build/step"
)

const (
	trustStoreDir  = "/etc/polyfn/trust-store"
	trustStoreFile = trustStoreDir + "/ca-certificates.crt"
)

// addTrustStore adds a shared volume for a file with the public roots and the CA bundle, if there is a bundle, and
// returns the variables that point to it. git and OpenSSL use one CA file instead of their default, so the bundle
// alone is insufficient. Call it before creating the steps; newStagingStep writes the file.
func (t *taskPlan) addTrustStore() map[string]string {
	env := map[string]string{}
	if t.build.Environment.CABundle == "" {
		return env
	}
	t.addSharedVolume("trust-store", trustStoreDir)
	for _, name := range []string{"GIT_SSL_CAINFO", "SSL_CERT_FILE"} {
		if _, isOverridden := t.build.Environment.Env[name]; !isOverridden {
			env[name] = trustStoreFile
		}
	}
	return env
}

// newStagingStep returns the first step of a task, which also writes trustStoreFile if there is a CA bundle. The
// caller must call addTrustStore first.
func (t *taskPlan) newStagingStep(name string) corev1.Container {
	container := t.newRegistryStep(name)
	if caFile := t.mountCA(&container); caFile != "" {
		params := t.params
		params.TrustStore = &step.TrustStore{CAFile: caFile, OutputFile: trustStoreFile}
		container.Command = buildTaskCommand(params, name)
	}
	return container
}
