package manifest

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// IgnoreFile lists, in .gitignore syntax, files that git tracks but a Function does not need.
const IgnoreFile = ".polyfnignore"

// ignoreRule is one line of an ignore file. Like git, and unlike go-git, it matches an entry's own path and not its
// ancestors, so that "!*/" does not re-include every file in every directory.
type ignoreRule struct {
	// base is the directory of the ignore file, as a path prefix.
	base                     string
	glob                     string
	negated, directoriesOnly bool
}

func parseRule(base, line string) ignoreRule {
	rule := ignoreRule{base: base}
	if !strings.HasSuffix(line, `\ `) {
		line = strings.TrimRight(line, " ")
	}
	line, rule.negated = strings.CutPrefix(line, "!")
	line, rule.directoriesOnly = strings.CutSuffix(line, "/")
	if !strings.Contains(line, "/") {
		line = "**/" + line
	} else if strings.HasSuffix(line, "/**") {
		line += "/*" // Match the directory's contents, not the directory.
	}
	rule.glob = strings.NewReplacer("{", `\{`, "}", `\}`).Replace(strings.TrimPrefix(line, "/"))
	return rule
}

// ignoreRules are the rules that apply in one directory, in ascending precedence.
type ignoreRules struct {
	rules []ignoreRule
	// directory is the path from the repository root, with a slash after each segment.
	directory string
}

// loadInheritedRules reads the rules that dir inherits from the enclosing repository, if any. It does not apply them
// to dir itself, so that an ignored directory such as dist/ can be deployed explicitly.
func loadInheritedRules(dir string) (ignoreRules, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return ignoreRules{}, err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return ignoreRules{}, err
	}
	var segments []string
	for !pathExists(filepath.Join(dir, ".git")) {
		if dir == filepath.Dir(dir) {
			return ignoreRules{}, nil
		}
		segments = slices.Insert(segments, 0, filepath.Base(dir))
		dir = filepath.Dir(dir)
	}

	var rules ignoreRules
	if excludePath := filepath.Join(dir, ".git", "info", "exclude"); pathExists(excludePath) {
		if rules, err = rules.appendFileRules(excludePath); err != nil {
			return rules, err
		}
	}
	for _, segment := range segments {
		if rules, err = rules.appendDirectoryRules(dir); err != nil {
			return rules, err
		}
		rules, dir = rules.enterDirectory(segment), filepath.Join(dir, segment)
	}
	return rules, nil
}

func (r ignoreRules) appendDirectoryRules(dir string) (ignoreRules, error) {
	r, err := r.appendFileRules(filepath.Join(dir, ".gitignore"))
	if err != nil {
		return r, err
	}
	return r.appendFileRules(filepath.Join(dir, IgnoreFile))
}

func (r ignoreRules) appendFileRules(path string) (ignoreRules, error) {
	text, err := readCode(path)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	r.rules = slices.Clone(r.rules)
	for line := range strings.SplitSeq(text, "\n") {
		if strings.TrimSpace(line) != "" && !strings.HasPrefix(line, "#") {
			r.rules = append(r.rules, parseRule(r.directory, line))
		}
	}
	return r, err
}

func (r ignoreRules) enterDirectory(name string) ignoreRules {
	r.directory += name + "/"
	return r
}

func (r ignoreRules) isIgnored(name string, isDir bool) bool {
	for _, rule := range slices.Backward(r.rules) {
		if (isDir || !rule.directoriesOnly) && doublestar.MatchUnvalidated(rule.glob, strings.TrimPrefix(r.directory+name, rule.base)) {
			return !rule.negated
		}
	}
	return false
}
