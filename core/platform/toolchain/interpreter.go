package toolchain

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sync/singleflight"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
)

// Interpreter is the program that runs a runtime's handlers.
type Interpreter struct {
	Path string
	// Version is the interpreter's full version, such as 22.1.0.
	Version string
	// Exact indicates that Version matches the runtime's version.
	Exact bool
}

// Interpreters caches the results of FindInterpreter. Its zero value is ready for use.
type Interpreters struct {
	lookups   singleflight.Group
	byRuntime sync.Map
}

// Find calls FindInterpreter, and caches a successful result for each runtime.
func (i *Interpreters) Find(ctx context.Context, runtime v1alpha2.Runtime) (Interpreter, error) {
	result, err, _ := i.lookups.Do(string(runtime), func() (any, error) {
		if cachedInterpreter, ok := i.byRuntime.Load(runtime); ok {
			return cachedInterpreter, nil
		}
		interpreter, err := FindInterpreter(ctx, runtime)
		if err == nil {
			i.byRuntime.Store(runtime, interpreter)
		}
		return interpreter, err
	})
	interpreter, _ := result.(Interpreter)
	return interpreter, err
}

// FindInterpreter returns an interpreter of runtime's version from PATH, or else installs it from conda-forge. Without
// micromamba it falls back to any version on PATH.
func FindInterpreter(ctx context.Context, runtime v1alpha2.Runtime) (Interpreter, error) {
	program, version := "node", strings.TrimPrefix(string(runtime), "nodejs")
	packages := []string{"nodejs=" + version}
	if runtime.IsPython() {
		program, version = "python3", "3."+strings.TrimPrefix(string(runtime), "python3")
		packages = []string{"python=" + version, "pip"}
	}
	pathInterpreter, pathErr := probeInterpreter(ctx, program, version)
	if pathInterpreter.Exact {
		return pathInterpreter, nil
	}
	binDir, err := installFromConda(ctx, string(runtime), packages...)
	switch {
	case errors.Is(err, errNoMicromamba):
		return pathInterpreter, pathErr
	case err != nil:
		return Interpreter{}, err
	}
	return probeInterpreter(ctx, filepath.Join(binDir, program), version)
}

func probeInterpreter(ctx context.Context, program, version string) (Interpreter, error) {
	// A version manager's launcher needs the user's environment, which handlers do not inherit, so resolve the real
	// binary.
	probeArgs := []string{"-p", "process.execPath + '\\n' + process.versions.node"}
	if filepath.Base(program) != "node" {
		probeArgs = []string{"-c", "import os, platform, sys; print(os.path.realpath(sys.executable)); print(platform.python_version())"}
	}
	out, err := exec.CommandContext(ctx, program, probeArgs...).Output()
	if err != nil {
		return Interpreter{}, fmt.Errorf("install %s %s: %w", filepath.Base(program), version, err)
	}
	path, actualVersion, _ := strings.Cut(strings.TrimSpace(string(out)), "\n")
	return Interpreter{Path: path, Version: actualVersion, Exact: strings.HasPrefix(actualVersion, version+".")}, nil
}
