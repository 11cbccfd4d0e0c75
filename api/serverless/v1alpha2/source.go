package v1alpha2

import "strings"

// Runtime is a language and its version.
//
// +kubebuilder:validation:Enum=nodejs20;nodejs22;nodejs24;nodejs26;python312;buildpacks
type Runtime string

// The runtimes.
const (
	NodeJS20   Runtime = "nodejs20"
	NodeJS22   Runtime = "nodejs22"
	NodeJS24   Runtime = "nodejs24"
	NodeJS26   Runtime = "nodejs26"
	Python312  Runtime = "python312"
	Buildpacks Runtime = "buildpacks"
)

// HandlerRuntimes lists the runtimes that run a handler behind the shim.
func HandlerRuntimes() []Runtime { return []Runtime{NodeJS20, NodeJS22, NodeJS24, NodeJS26, Python312} }

// IsNodeJS reports whether r is a version of Node.js.
func (r Runtime) IsNodeJS() bool { return strings.HasPrefix(string(r), "nodejs") }

// IsPython reports whether r is a version of Python.
func (r Runtime) IsPython() bool { return strings.HasPrefix(string(r), "python") }

// HandlerFile is the name of the file that defines main.
func (r Runtime) HandlerFile() string {
	if r.IsPython() {
		return "handler.py"
	}
	return "handler.js"
}

// DependencyFile is the name of the file that lists dependencies.
func (r Runtime) DependencyFile() string {
	if r.IsPython() {
		return "requirements.txt"
	}
	return "package.json"
}

// Source is the location of a Function's code.
//
// +kubebuilder:validation:XValidation:rule="[has(self.inline), has(self.gitRepository), has(self.image)].filter(set, set).size() == 1",message="set exactly one of inline, gitRepository and image"
type Source struct {
	// Inline holds the code in the manifest.
	Inline *InlineSource `json:"inline,omitempty"`
	// GitRepository fetches the code from git, and tracks its reference.
	GitRepository *GitSource `json:"gitRepository,omitempty"`
	// Image runs a prebuilt program that listens on $PORT.
	Image *ImageSource `json:"image,omitempty"`
}

// InlineSource is code embedded in the manifest.
type InlineSource struct {
	// Source is the text of handler.js or handler.py. It provides main(event, context).
	// +kubebuilder:validation:MinLength=1
	Source string `json:"source"`
	// Dependencies is the text of package.json or requirements.txt.
	Dependencies string `json:"dependencies,omitempty"`
	// Files are additional text files in the handler's directory, by relative path.
	// +mapType=atomic
	// +kubebuilder:validation:MaxProperties=1000
	Files map[string]string `json:"files,omitempty"`
}

// GitSource is a directory of a git repository.
type GitSource struct {
	// URL is the repository's HTTPS or SSH address.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=2048
	URL string `json:"url"`
	// BaseDir is the directory that contains the handler. It defaults to the root.
	BaseDir string `json:"baseDir,omitempty"`
	// Reference is a branch, a tag or a full commit hash. It defaults to the repository's default branch.
	Reference string `json:"reference,omitempty"`
	// Auth references the credentials of a private repository.
	Auth *GitAuth `json:"auth,omitempty"`
}

// The kinds of git credentials.
const (
	GitAuthBasic = "basic"
	GitAuthKey   = "key"
)

// GitAuth names the credentials of a repository.
type GitAuth struct {
	// Type is basic (keys username and password) or key (ssh-privatekey or key, and known_hosts).
	// +kubebuilder:validation:Enum=basic;key
	Type string `json:"type"`
	// SecretName is a Secret in the Function's namespace.
	// +kubebuilder:validation:MinLength=1
	SecretName string `json:"secretName"`
}

// ImageSource is a container image.
type ImageSource struct {
	// Name is the image's reference.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// PullSecretName is a dockerconfigjson Secret in the Function's namespace.
	PullSecretName string `json:"pullSecretName,omitempty"`
}
