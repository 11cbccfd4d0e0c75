package manifest

import (
	"errors"
	"net/url"
	"path"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
)

var gitURLPattern = regexp.MustCompile(`^((https?|ssh|git)://|[\w.-]+@[\w.-]+:)`)

// IsGitURL reports whether text is a repository URL rather than a local path.
func IsGitURL(text string) bool { return gitURLPattern.MatchString(text) }

// GitAuthType returns the credential type that the repository URL address requires.
func GitAuthType(address string) string {
	if strings.HasPrefix(address, "http://") || strings.HasPrefix(address, "https://") {
		return v1alpha2.GitAuthBasic
	}
	return v1alpha2.GitAuthKey
}

// FromGit returns a Function with git as its source, named after git.BaseDir or the repository. Its runtime is unset.
func FromGit(git v1alpha2.GitSource) (Object, error) {
	if address, err := url.Parse(git.URL); err == nil {
		if _, hasPassword := address.User.Password(); hasPassword {
			return Object{}, errors.New("a password in the URL would be stored in the Function in plain text; put it in a Secret and use --git-secret")
		}
	}
	source, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&v1alpha2.Source{GitRepository: &git})
	if err != nil {
		return Object{}, err
	}
	repository := strings.TrimSuffix(path.Clean(strings.ReplaceAll(git.URL, ":", "/")), ".git")
	function := NewFunction(DeriveName(path.Base(path.Join(repository, git.BaseDir))))
	function.Object["spec"] = map[string]any{"source": source}
	return Object{Unstructured: function, Origin: git.URL, SourceOnly: true}, nil
}
