package driver

// Artifact is the output of a build. It is stored with its revision, so its JSON tags never change.
type Artifact struct {
	// Origin is pinned by the first build.
	Origin Origin `json:"origin,omitzero"`

	// Image is the image reference by digest.
	Image string `json:"image,omitempty"`
	// TaggedImage references the same image by tag, for backends that do not accept a digest.
	TaggedImage string `json:"taggedImage,omitempty"`
	// RuntimeImage is Image without CodeLayer and DependencyLayer, for backends that start a container before they
	// know its Function.
	RuntimeImage string `json:"spareImage,omitempty"`
	// Architecture is the image's CPU architecture.
	Architecture string `json:"architecture,omitempty"`
	// InputsDigest is a hash of all build inputs.
	InputsDigest string `json:"inputs,omitempty"`
	// Tags are the registry tags that must be retained while the revision exists.
	Tags []string `json:"tags,omitempty"`
	// PullSecretName names a Secret in the Function's namespace with credentials to pull Image.
	PullSecretName string `json:"pullSecretName,omitempty"`
	// CodeLayer and DependencyLayer are the digests of the Function-specific image layers.
	CodeLayer       string `json:"codeLayer,omitempty"`
	DependencyLayer string `json:"dependencyLayer,omitempty"`

	// Dir is the directory with the code and its dependencies, for backends that run processes instead of images.
	Dir string `json:"dir,omitempty"`
}

// Origin holds the inputs, other than the template, that are needed to rebuild a revision.
type Origin struct {
	// Commit is the git commit.
	Commit string `json:"commit,omitempty"`
	// SourceDigest identifies a source that the template only references: the files under a git baseDir, or an image.
	// It is part of the revision id, so a commit that changes none of those files creates no revision.
	SourceDigest string `json:"sourceDigest,omitempty"`
	// BaseImage is the runtime's image, by digest.
	BaseImage string `json:"baseImage,omitempty"`
	// Lock pins the installed dependency versions.
	Lock string `json:"lock,omitempty"`
}
