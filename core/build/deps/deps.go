// Package deps computes a handler's dependencies and the command that installs them. Build pods and developer
// machines use the same plan and command.
package deps

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
)

// Manager is a language's package manager.
type Manager struct {
	// OutputDir is the directory that Command creates in the project directory. All other files are discarded.
	OutputDir string
	// Interpreter is the program on PATH that runs the language.
	Interpreter string
	// Command installs the project in the working directory.
	Command []string
	// ConfigKey is the key of the manager's configuration file in the package-registry Secret. ConfigEnv is the
	// environment variable that holds the file's path.
	ConfigKey, ConfigEnv string
	// CAEnv is the environment variable that holds the path of a CA bundle, which Command trusts in addition to the
	// default roots.
	CAEnv string

	handlerFiles []string
	computePlan  func(source fs.FS) (Plan, error)
	// lockFile is the file from which Command reads pinned versions. readInstalledVersions returns its content after an
	// install.
	lockFile              string
	readInstalledVersions func(project fs.FS) ([]byte, error)
}

// GetManager returns the package manager of a handler runtime.
func GetManager(runtime v1alpha2.Runtime) Manager {
	if runtime.IsPython() {
		return newPipManager()
	}
	return newNPMManager()
}

// Plan is the input of one install. The zero Plan installs nothing.
type Plan struct {
	files map[string][]byte
	// readsSource indicates that the install needs the whole source, because it has local packages or scripts.
	readsSource bool
}

// NewPlan computes the plan for source. An error means that the source is invalid.
func (m Manager) NewPlan(source fs.FS) (Plan, error) {
	if !slices.ContainsFunc(m.handlerFiles, func(name string) bool { return fileExists(source, name) }) {
		return Plan{}, fmt.Errorf("the source has no %s: check baseDir and runtime", m.handlerFiles[0])
	}
	return m.computePlan(source)
}

// Key returns a hash that is equal for equivalent plans, and empty for a plan that installs nothing. sourceID must
// change whenever the source does; it is hashed only if the install reads the source.
func (p Plan) Key(sourceID string) string {
	if len(p.files) == 0 {
		return ""
	}
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(p.files)) {
		_, _ = fmt.Fprintf(hash, "%q %q\n", name, p.files[name])
	}
	if p.readsSource {
		_, _ = fmt.Fprint(hash, sourceID)
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// Stage writes the input files of Command to the empty directory projectDir. If lock is a result of
// [Manager.ReadLock], Command installs the same versions again.
func (m Manager) Stage(projectDir string, source fs.FS, lock string) error {
	plan, err := m.NewPlan(source)
	if err != nil {
		return err
	}
	if plan.readsSource {
		if err := os.CopyFS(projectDir, source); err != nil {
			return err
		}
	}
	if lock != "" {
		if plan.files[m.lockFile], err = decodeLock(lock); err != nil {
			return err
		}
	}
	root, err := os.OpenRoot(projectDir)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, content := range plan.files {
		if err := root.WriteFile(name, content, 0o644); err != nil {
			return err
		}
	}
	return root.MkdirAll(m.OutputDir, 0o755)
}

// maxDependencyFileBytes limits the size of a file that is read into memory. The largest lock files are a few
// megabytes.
const maxDependencyFileBytes = 32 << 20

// readText returns a dependency file as UTF-8 with LF line endings, or nil if it does not exist.
func readText(source fs.FS, name string) ([]byte, error) {
	info, err := fs.Stat(source, name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular() || info.Size() > maxDependencyFileBytes:
		return nil, fmt.Errorf("%s must be a file of at most %d MiB", name, maxDependencyFileBytes>>20)
	}
	rawContent, err := fs.ReadFile(source, name)
	text, _, decodeErr := transform.Bytes(unicode.BOMOverride(transform.Nop), rawContent)
	return bytes.TrimSpace(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))), cmp.Or(err, decodeErr)
}

func fileExists(source fs.FS, name string) bool {
	_, err := fs.Stat(source, name)
	return err == nil
}
