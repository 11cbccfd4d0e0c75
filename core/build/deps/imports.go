package deps

import (
	"io/fs"
	"path"
	"slices"
	"strings"
)

// maxScannedFileBytes excludes bundles and generated files, which include their dependencies.
const maxScannedFileBytes = 2 << 20

// scanImports returns the imports that parseImports extracts from the files in source that have one of extensions. It
// skips tests and vendored packages, whose imports are not dependencies of the handler.
func scanImports(source fs.FS, parseImports func(code string) []string, extensions ...string) ([]string, error) {
	var importNames []string
	err := fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && isExcludedDir(entry.Name()):
			return fs.SkipDir
		case !entry.Type().IsRegular() || !slices.Contains(extensions, path.Ext(name)):
			return nil
		}
		if info, err := entry.Info(); err != nil || info.Size() > maxScannedFileBytes {
			return err
		}
		code, err := readText(source, name)
		importNames = append(importNames, parseImports(string(code))...)
		return err
	})
	slices.Sort(importNames)
	return slices.Compact(importNames), err
}

func isExcludedDir(dir string) bool {
	return strings.HasPrefix(dir, ".") || slices.Contains([]string{"node_modules", "site-packages", "test", "tests"}, dir)
}
