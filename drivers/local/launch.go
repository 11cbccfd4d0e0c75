package local

import (
	"maps"
	"os"
	"path/filepath"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/podspec"
	"github.com/polyfn/polyfn/core/protocol/shimenv"
)

// launchConfig is the configuration that all replicas of a revision share.
type launchConfig struct {
	runtime v1alpha2.Runtime
	env     map[string]string
	// resolvedEnv is the user-defined subset of env. It marks the values that came from a Secret, for redaction.
	resolvedEnv map[string]driver.EnvValue
}

func newLaunchConfig(p driver.Placement, r driver.Revision) *launchConfig {
	env := podspec.BuildEnv(p, r)
	// Local processes have no CPU or memory limit.
	delete(env, shimenv.EnvCPUMillis)
	delete(env, shimenv.EnvMemoryBytes)
	env[shimenv.EnvAppDir] = r.Artifact.Dir
	env[shimenv.EnvHost] = "127.0.0.1"
	env[shimenv.EnvAdminPort] = "0"
	env[shimenv.EnvDrainSeconds] = "0.5"
	return &launchConfig{runtime: r.Template.Runtime, env: env, resolvedEnv: r.Env}
}

// buildEnviron returns the complete environment of one process. Nothing is inherited from the parent process.
func (l *launchConfig) buildEnviron(interpreter, tempDir, port string) []string {
	env := map[string]string{
		"PATH":   filepath.Dir(interpreter) + string(os.PathListSeparator) + "/usr/local/bin:/usr/bin:/bin",
		"HOME":   tempDir,
		"TMPDIR": tempDir,
		"LANG":   "C.UTF-8",
	}
	maps.Copy(env, l.env)
	env[shimenv.EnvFuncPort] = port
	env[shimenv.EnvInterpreter] = interpreter
	env[shimenv.EnvTerminationLog] = getTerminationLogPath(tempDir)
	environ := make([]string, 0, len(env))
	for name, value := range env {
		environ = append(environ, name+"="+value)
	}
	return environ
}

func getTerminationLogPath(tempDir string) string { return filepath.Join(tempDir, ".termination-log") }
