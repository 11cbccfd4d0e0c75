package manifest

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const excludeHint = "list it in .gitignore or " + IgnoreFile + ", or deploy from git"

// IsExcluded reports whether a file or directory with this name is never uploaded: hidden files, which often contain
// credentials, environment files, installed packages and editor backups.
func IsExcluded(name string) bool {
	name = strings.ToLower(name)
	return strings.HasPrefix(name, ".") || strings.HasSuffix(name, ".env") || strings.HasSuffix(name, "~") ||
		slices.Contains([]string{"node_modules", "__pycache__", "thumbs.db", "desktop.ini"}, name)
}

// fileCollector collects the files of one source directory.
type fileCollector struct {
	files        map[string]any
	skippedPaths []string
	totalBytes   int
}

// collectFiles returns the contents of the files under dir, keyed by slash-separated relative path. It omits ignored
// files and skippedPaths.
func collectFiles(dir string, skippedPaths ...string) (map[string]any, error) {
	rules, err := loadInheritedRules(dir)
	if err != nil {
		return nil, err
	}
	c := fileCollector{files: map[string]any{}, skippedPaths: skippedPaths}
	if err := c.addDirectory(dir, "", rules); err != nil {
		return nil, err
	}
	return c.files, nil
}

func (c *fileCollector) addDirectory(dir, prefix string, rules ignoreRules) error {
	rules, err := rules.appendDirectoryRules(dir)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return wrapFileError(dir, err)
	}
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(dir, entry.Name())
		switch {
		case IsExcluded(name) || slices.Contains(c.skippedPaths, prefix+name) || rules.isIgnored(name, entry.IsDir()):
		case entry.IsDir() && pathExists(filepath.Join(path, "pyvenv.cfg")): // Skip a Python virtual environment.
		case entry.IsDir():
			err = c.addDirectory(path, prefix+name+"/", rules.enterDirectory(name))
		case entry.Type()&fs.ModeSymlink != 0:
			err = fmt.Errorf("%s: links are not followed, since their targets may be files that must not be uploaded; copy the file, or %s", path, excludeHint)
		case entry.Type().IsRegular():
			err = c.addFile(path, prefix+name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *fileCollector) addFile(path, key string) error {
	readContent := readData
	if detectLanguage(path) != nil || filepath.Ext(path) == ".json" {
		readContent = readCode
	}
	content, err := readContent(path)
	if err != nil {
		return err
	}
	if c.totalBytes += len(key) + len(content); c.totalBytes > MaxSourceBytes {
		return newSourceTooLargeError(path)
	}
	c.files[key] = content
	return nil
}

// readData reads a file without normalizing it, so that the handler receives identical bytes.
func readData(path string) (string, error) {
	raw, err := readSource(path)
	if err != nil {
		return "", err
	}
	if checkText(raw) != nil {
		return "", fmt.Errorf("%s: inline source supports only UTF-8 text; %s", path, excludeHint)
	}
	return string(raw), nil
}
