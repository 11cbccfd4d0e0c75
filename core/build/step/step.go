// Package step implements the build steps that run in a pod, each as one `polyfn task` process. The steps of a pod
// share only the project directory, and each receives only the credentials that it needs.
package step

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/build/git"
)

// These constants are the step names. A source task runs Fetch and PushSource. A dependency task runs Stage, the
// package manager and PushDependencies. A buildpacks task runs StageApp, the lifecycle phases and PushCache.
const (
	Fetch            = "fetch"
	PushSource       = "push-source"
	Stage            = "stage"
	PushDependencies = "push-dependencies"
	StageApp         = "stage-app"
	PushCache        = "push-cache"
)

// EnvRegistryPassword is the environment variable that holds the password of Params.Namespace at Params.Registry.
const EnvRegistryPassword = "POLYFN_REGISTRY_PASSWORD"

// ExitInvalidSource is the exit status of a non-retryable failure.
const ExitInvalidSource = 3

// Params is the input of a step. It holds no credential.
type Params struct {
	Runtime v1alpha2.Runtime `json:"runtime"`
	// Project is the directory that the steps share.
	Project string `json:"project"`

	Git        *Git        `json:"git,omitempty"`
	Buildpacks *Buildpacks `json:"buildpacks,omitempty"`
	// TrustStore, if set, is written before the step runs.
	TrustStore *TrustStore `json:"trustStore,omitempty"`
	// Input is the registry tag of the input artifact: the source and, optionally, the lock file of the build to
	// reproduce.
	Input string `json:"input,omitempty"`

	Registry  string `json:"registry"`
	Namespace string `json:"namespace"`
	// Tag is the tag of the part that the task builds.
	Tag string `json:"tag"`
}

// Git identifies the source that Fetch checks out.
type Git struct {
	URL        string `json:"url"`
	Commit     string `json:"commit"`
	BaseDir    string `json:"baseDir,omitempty"`
	AllowLocal bool   `json:"allowLocal,omitempty"`
	// AuthType selects the format of the Secret that is mounted at SecretDir.
	AuthType  string `json:"authType,omitempty"`
	SecretDir string `json:"secretDir,omitempty"`
	CAFile    string `json:"caFile,omitempty"`
}

// Args returns the arguments of `polyfn task` for a step.
func (p Params) Args(stepName string) []string {
	encodedParams, _ := json.Marshal(p) //nolint:errchkjson // Params is always JSON-encodable.
	// The kubelet would expand $(NAME) in a user-supplied URL or directory.
	return []string{stepName, strings.ReplaceAll(string(encodedParams), "$", `\u0024`)}
}

// Run runs the step encoded by [Params.Args] and returns its exit status. On failure it writes only the error to log.
func Run(ctx context.Context, stepName, params string, getenv func(string) string, log io.Writer) int {
	stepRunner := runner{password: getenv(EnvRegistryPassword)}
	steps := map[string]func(runner, context.Context) (string, error){
		Fetch: runner.fetchSource, PushSource: runner.pushSource, Stage: runner.stageDependencies, PushDependencies: runner.pushDependencies,
		StageApp: runner.stageApp, PushCache: runner.pushCache,
	}
	summary, err := "", json.Unmarshal([]byte(params), &stepRunner.Params)
	if steps[stepName] == nil {
		err = fmt.Errorf("there is no step %q", stepName)
	}
	if err == nil && stepRunner.TrustStore != nil {
		err = stepRunner.TrustStore.writeFile()
	}
	if err == nil {
		summary, err = steps[stepName](stepRunner, ctx)
	}
	if err == nil {
		_, _ = fmt.Fprintln(log, summary)
		return 0
	}
	_, _ = fmt.Fprintln(log, err)
	if errors.As(err, new(git.InvalidSourceError)) || errors.As(err, new(invalidSourceError)) {
		return ExitInvalidSource
	}
	return 1
}

type invalidSourceError struct{ error }

// ReadMount returns the data of a Secret that is mounted at dir.
func ReadMount(dir string) (map[string][]byte, error) {
	entries, err := os.ReadDir(dir)
	data := map[string][]byte{}
	for _, entry := range entries {
		if err == nil && !strings.HasPrefix(entry.Name(), "..") { // Skip the kubelet's internal entries, such as ..data.
			data[entry.Name()], err = fs.ReadFile(os.DirFS(dir), entry.Name())
		}
	}
	return data, err
}
