package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// DefaultCABundleName is the default of build.caBundleConfigMapName. The ConfigMap need not exist.
const DefaultCABundleName = "polyfn-ca-bundle"

// RuntimeImages are the images of one runtime.
type RuntimeImages struct {
	// Image is the base of function images.
	Image string `json:"image,omitempty"`
	// BuildImage installs dependencies. It has compilers, and the same C library as image.
	BuildImage string `json:"buildImage,omitempty"`
}

// Build configures builds.
type Build struct {
	// Env sets environment variables, such as proxies and mirrors, in the fetch and install steps.
	// +listType=atomic
	Env []corev1.EnvVar `json:"env,omitempty"`
	// CABundleConfigMapName is a ConfigMap in the Serverless's namespace whose values are PEM certificates, trusted in addition
	// to the public roots for git, packages, registries, JWT issuers, telemetry and event publishing.
	// It defaults to polyfn-ca-bundle, if that exists.
	CABundleConfigMapName string `json:"caBundleConfigMapName,omitempty"`
	// BuilderImage is the Cloud Native Buildpacks builder.
	BuilderImage string `json:"builderImage,omitempty"`
	// BaseImagePullSecretName is a Secret of type dockerconfigjson, in the namespace of the Serverless, with credentials
	// for the base, build and builder images. Build pods receive a copy, so the credentials must be read-only.
	BaseImagePullSecretName string `json:"baseImagePullSecretName,omitempty"`
	// EphemeralStorage is the ephemeral-storage request of a build pod, and 0 omits the request. It defaults
	// to 4Gi, or to an eighth of the largest node's allocatable storage if that is less.
	EphemeralStorage *resource.Quantity `json:"ephemeralStorage,omitempty"`
	// GitPollSeconds is the interval between listings of a repository's references. It defaults to 30.
	// +kubebuilder:validation:Minimum=1
	GitPollSeconds *int32 `json:"gitPollSeconds,omitempty"`
}

// DockerRegistry configures the registry that stores function images.
type DockerRegistry struct {
	// EnableInternal stores images in the internal registry. It defaults to true unless a Secret is named.
	EnableInternal *bool `json:"enableInternal,omitempty"`
	// ExternalDockerRegistrySecretName is a Secret in the Serverless's namespace with an external registry's address and credentials.
	ExternalDockerRegistrySecretName string `json:"externalDockerRegistrySecretName,omitempty"`
	// SecretName is an alias of externalDockerRegistrySecretName.
	SecretName string `json:"secretName,omitempty"`
	// Gateway is an Istio Gateway, as namespace/name, through which nodes reach the internal registry.
	// +kubebuilder:validation:Pattern=`^[a-z0-9][-a-z0-9]*/[a-z0-9][-a-z0-9.]*$`
	Gateway string `json:"gateway,omitempty"`
}
