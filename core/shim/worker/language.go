package worker

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/polyfn/polyfn/core/protocol/shimenv"
	"github.com/polyfn/polyfn/core/shim/nodejs"
	"github.com/polyfn/polyfn/core/shim/python"
)

// Language is the language-specific configuration of a worker.
type Language struct {
	// Interpreter is the name of the executable to look up in PATH.
	Interpreter string

	files fs.FS
	flags []string
	// buildEnv returns the environment variables that Kyma's runtime sets for a handler.
	buildEnv func(appDir string) map[string]string
	// startupVariables is a regexp for the names of variables that the interpreter or libc reads only at startup.
	startupVariables string
}

const libcVariablePattern = `LD_|DYLD_|MALLOC_|GLIBC_|LC_|LANG$|SSL_CERT_|OPENSSL_|TZ$`

// GetLanguage returns the language of a runtime such as nodejs26.
func GetLanguage(runtime string) (Language, error) {
	switch {
	case strings.HasPrefix(runtime, "nodejs"):
		return Language{
			Interpreter: "node",
			files:       nodejs.Files,
			buildEnv: func(appDir string) map[string]string {
				return map[string]string{"HANDLER_PATH": filepath.Join(appDir, shimenv.CodeDir, "handler.js")}
			},
			startupVariables: libcVariablePattern + `|NODE_|UV_|HOME$|FORCE_COLOR$`,
		}, nil
	case strings.HasPrefix(runtime, "python"):
		return Language{
			Interpreter: "python3",
			files:       python.Files,
			flags:       []string{"-B", "-s", "-u"}, // No bytecode files, user site or output buffering.
			buildEnv: func(appDir string) map[string]string {
				return map[string]string{
					"MOD_NAME": "handler", "FUNC_HANDLER": "main", "FUNCTION_PATH": filepath.Join(appDir, shimenv.CodeDir),
				}
			},
			startupVariables: libcVariablePattern + `|PYTHON`,
		}, nil
	default:
		return Language{}, fmt.Errorf("%s is %q, which is neither a Node.js nor a Python runtime", shimenv.EnvRuntime, runtime)
	}
}

// Extract writes the worker's files to a new temporary directory, which the caller removes.
// The interpreter runs its subdirectory "worker"; "warmup" is an app whose handler echoes the request data.
func (l Language) Extract() (string, error) {
	dir, err := os.MkdirTemp("", "polyfn-worker-")
	if err != nil {
		return "", fmt.Errorf("extract the worker: %w", err)
	}
	if err := os.CopyFS(dir, l.files); err != nil {
		_ = os.RemoveAll(dir)
		return "", fmt.Errorf("extract the worker: %w", err)
	}
	return dir, nil
}

// diffEnv returns the variables that a running worker must set to change its environment from currentEnv to
// desiredEnv. It returns false if the change requires a new process.
func (l Language) diffEnv(currentEnv, desiredEnv map[string]string) (map[string]string, bool) {
	startupPattern := regexp.MustCompile("^(" + l.startupVariables + ")")
	changes := map[string]string{}
	for name, value := range desiredEnv {
		if currentValue, isSet := currentEnv[name]; isSet && currentValue == value {
			continue
		}
		if startupPattern.MatchString(name) && name != "NODE_ENV" || !utf8.ValidString(value) || strings.Contains(value, "\x00") {
			return nil, false
		}
		changes[name] = value
	}
	return changes, true
}
