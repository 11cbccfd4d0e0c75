package resolve

import (
	"encoding/json"
	"io/fs"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
)

const byteOrderMark = "\ufeff"

func resolveSource(s *v1alpha2.FunctionSpec, errs *errorCollector) v1alpha2.Source {
	source := s.Source
	if s.Source.Inline != nil {
		source.Inline = resolveInline(*s.Source.Inline, s.Runtime, errs)
	}
	if s.Source.GitRepository != nil {
		source.GitRepository = resolveGit(*s.Source.GitRepository, errs)
	}
	return source
}

func resolveInline(s v1alpha2.InlineSource, runtime v1alpha2.Runtime, errs *errorCollector) *v1alpha2.InlineSource {
	fieldPath := specPath("source", "inline")
	s.Source = strings.TrimPrefix(s.Source, byteOrderMark)
	s.Dependencies = strings.TrimSpace(strings.TrimPrefix(s.Dependencies, byteOrderMark))
	if runtime.IsNodeJS() && s.Dependencies != "" {
		if err := json.Unmarshal([]byte(s.Dependencies), &map[string]any{}); err != nil {
			errs.addInvalid(fieldPath.Child("dependencies"), field.OmitValueType{}, "must be the text of a package.json: "+err.Error())
		}
	}
	reservedFiles := map[string]string{runtime.HandlerFile(): "source", runtime.DependencyFile(): "dependencies"}
	for _, name := range slices.Sorted(maps.Keys(s.Files)) {
		file := fieldPath.Child("files").Key(name)
		if !fs.ValidPath(name) || name == "." || strings.ContainsAny(name, "\\\x00") {
			errs.addInvalid(file, name, "must be a relative path with no empty, . or .. segment")
			continue
		}
		if owningField, ok := reservedFiles[name]; ok {
			errs.add(field.Forbidden(file, "belongs in "+fieldPath.Child(owningField).String()))
		}
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if _, isFile := s.Files[dir]; isFile || reservedFiles[dir] != "" {
				errs.addInvalid(file, name, dir+" is a file, not a directory")
			}
		}
	}
	return &s
}

func resolveGit(s v1alpha2.GitSource, errs *errorCollector) *v1alpha2.GitSource {
	fieldPath := specPath("source", "gitRepository")
	// The URL may contain a password, so errors never include it.
	if strings.HasPrefix(s.URL, "-") || strings.ContainsFunc(s.URL, isBlank) || !strings.Contains(s.URL, ":") {
		errs.addInvalid(fieldPath.Child("url"), field.OmitValueType{}, "must be an HTTPS or SSH address")
	} else if hasPassword(s.URL) {
		errs.add(field.Forbidden(fieldPath.Child("url"), "must hold no credentials; put them in a Secret and name it in auth"))
	}
	if strings.HasPrefix(s.Reference, "-") || strings.ContainsFunc(s.Reference, isBlank) {
		errs.addInvalid(fieldPath.Child("reference"), s.Reference, "must be a branch, a tag or a full commit hash")
	}
	if slices.Contains(strings.Split(s.BaseDir, "/"), "..") {
		errs.addInvalid(fieldPath.Child("baseDir"), s.BaseDir, "must stay inside the repository")
	}
	s.BaseDir = strings.TrimPrefix(path.Clean("/"+s.BaseDir), "/")
	return &s
}

func hasPassword(address string) bool {
	parsedURL, err := url.Parse(address)
	if err != nil {
		return false // The scp-like form cannot contain a password.
	}
	_, isSet := parsedURL.User.Password()
	return isSet
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
