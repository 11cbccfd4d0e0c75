// Package manifest loads Kubernetes objects from disk: from YAML or JSON manifests, source files and source
// directories.
package manifest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
)

// FunctionKind is the group, version and kind of a Function.
var FunctionKind = v1alpha2.GroupVersion.WithKind(v1alpha2.FunctionKind)

// Object is a Kubernetes object and its origin.
type Object struct {
	*unstructured.Unstructured
	// Origin is the file name, followed by the document's line number unless that is 1.
	Origin string
	// SourceOnly is true for a Function created from source code alone, without a manifest.
	SourceOnly bool
}

// IsFunction reports whether the object is a Polyfn Function, of any version.
func (o Object) IsFunction() bool {
	return o.GroupVersionKind().GroupKind() == FunctionKind.GroupKind()
}

// Load reads the objects at path, which is one of:
//
//   - a manifest;
//   - a source file, which becomes a Function;
//   - a directory with a handler, which becomes a Function with the settings of its function.yaml;
//   - any other directory, whose manifests and whose subdirectories with a handler are read.
//
// Objects keep their metadata.namespace, which may be empty. Every error includes the file name.
func Load(path string) ([]Object, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, wrapFileError(path, err)
	}
	dir := filepath.Dir(path)
	switch {
	case info.IsDir() && HasHandler(path):
		return loadSourceDirectory(path)
	case info.IsDir():
		return loadDirectory(path)
	case isDirectoryEntryPoint(path):
		return loadSourceDirectory(dir)
	case detectLanguage(path) != nil:
		return loadSourceFile(path)
	default:
		return ReadFile(path)
	}
}

// ReadFile reads the objects of one manifest.
func ReadFile(path string) ([]Object, error) {
	file, err := os.Open(filepath.Clean(path))
	if err != nil {
		return nil, wrapFileError(path, err)
	}
	defer func() { _ = file.Close() }()
	return Decode(path, file)
}

// isDirectoryEntryPoint reports whether path is the handler or the function.yaml of a directory that has both.
// Loading only one of them would drop the code or the settings.
func isDirectoryEntryPoint(path string) bool {
	dir, base := filepath.Dir(path), filepath.Base(path)
	return (base == SettingsFile || isHandler(base)) && HasHandler(dir) && pathExists(filepath.Join(dir, SettingsFile))
}

func loadDirectory(dir string) ([]Object, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, wrapFileError(dir, err)
	}
	var objects []Object
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if IsExcluded(entry.Name()) || !isManifestName(entry.Name()) && !HasHandler(path) {
			continue
		}
		entryObjects, err := Load(path)
		if err != nil {
			return nil, err
		}
		objects = append(objects, entryObjects...)
	}
	if len(objects) == 0 {
		return nil, fmt.Errorf("%s: no handler.js, handler.py or manifest in this directory; `polyfn init` creates one", dir)
	}
	return objects, nil
}

func isManifestName(name string) bool {
	toolFiles := []string{"kustomization.yaml", "kustomization.yml", "package.json", "package-lock.json", "jsconfig.json", "tsconfig.json"}
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))) &&
		!slices.Contains(toolFiles, name)
}

func pathExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// wrapFileError prefixes err with path and drops the name of the system call.
func wrapFileError(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}
