// Package install installs and uninstalls Polyfn, using the kustomize base in config.
package install

import (
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/pkg/util"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/polyfn/polyfn/config"
)

// imagePlaceholder is the name of Polyfn's image in the kustomize base.
const imagePlaceholder = "polyfn"

const (
	storageClassPatch = `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: polyfn-registry, namespace: polyfn-system}
spec: {storageClassName: %q}
`
	registrySecretPatch = `
apiVersion: operator.kyma-project.io/v1alpha1
kind: Serverless
metadata: {name: default, namespace: polyfn-system}
spec: {dockerRegistry: {externalDockerRegistrySecretName: %q}}
`
)

// Options are the installation settings that need no custom kustomize overlay.
type Options struct {
	// Image is Polyfn's image.
	Image string
	// CABundle holds PEM certificates to trust in addition to the public roots. Nil keeps the installed bundle.
	CABundle []byte
	// StorageClass is the class of the registry's volume. Empty selects the cluster's default.
	StorageClass string
	// EphemeralRegistry keeps images in the registry's pod. They are rebuilt when it is replaced.
	EphemeralRegistry bool
	// NoRegistryProxy omits the DaemonSet through which nodes pull from the internal registry.
	NoRegistryProxy bool
	// RegistrySecret names the Secret of an external registry for the default Serverless.
	RegistrySecret string
	// OpenShift omits fixed user and group ids. Apply sets it if the cluster serves OpenShift's security API.
	OpenShift bool
}

// Render returns the manifests of an installation, in the order in which they can be applied.
func Render(options Options) ([]*unstructured.Unstructured, error) {
	overlay, err := buildOverlay(options)
	if err != nil {
		return nil, err
	}
	files, err := buildOverlayFileSystem(overlay)
	if err != nil {
		return nil, err
	}
	resourceMap, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, "/")
	if err != nil {
		return nil, fmt.Errorf("build the manifests: %w", err)
	}
	var objects []*unstructured.Unstructured
	for _, resource := range resourceMap.Resources() {
		content, err := resource.MarshalJSON()
		if err != nil {
			return nil, err
		}
		object := &unstructured.Unstructured{}
		if err := object.UnmarshalJSON(content); err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	if options.CABundle == nil {
		return objects, nil
	}
	bundle, err := buildCABundleConfigMap(options.CABundle)
	if err != nil {
		return nil, fmt.Errorf("--ca-bundle: %w", err)
	}
	// Insert bundle at index 1, after its Namespace, so that it exists before the controller's first TLS connection.
	return slices.Insert(objects, 1, bundle), nil
}

// WriteManifests writes objects as a YAML stream.
func WriteManifests(out io.Writer, objects []*unstructured.Unstructured) error {
	var printer printers.YAMLPrinter
	for _, object := range objects {
		if err := printer.PrintObj(object, out); err != nil {
			return err
		}
	}
	return nil
}

func validateImage(image string) error {
	if _, err := name.ParseReference(image); err != nil {
		return fmt.Errorf("%q is not an image reference; `make image IMAGE=...` pushes one and prints it", image)
	}
	return nil
}

func buildOverlay(options Options) (types.Kustomization, error) {
	overlay := types.Kustomization{Resources: []string{"base"}}
	if err := validateImage(options.Image); err != nil {
		return overlay, err
	}
	repository, tag, digest := util.SplitImageName(options.Image)
	overlay.Images = []types.Image{{Name: imagePlaceholder, NewName: repository, NewTag: tag, Digest: digest}}
	if options.EphemeralRegistry {
		overlay.Components = append(overlay.Components, "base/components/ephemeral-registry")
	} else if options.StorageClass != "" {
		overlay.Patches = append(overlay.Patches, types.Patch{Patch: fmt.Sprintf(storageClassPatch, options.StorageClass)})
	}
	if options.NoRegistryProxy {
		overlay.Components = append(overlay.Components, "base/components/no-registry-proxy")
	}
	if options.OpenShift {
		overlay.Components = append(overlay.Components, "base/components/openshift")
	}
	if options.RegistrySecret != "" {
		if problems := validation.IsDNS1123Subdomain(options.RegistrySecret); len(problems) > 0 {
			return overlay, fmt.Errorf("--registry-secret %q is not a Secret name: %s", options.RegistrySecret, problems[0])
		}
		overlay.Patches = append(overlay.Patches, types.Patch{Patch: fmt.Sprintf(registrySecretPatch, options.RegistrySecret)})
	}
	return overlay, nil
}

func buildOverlayFileSystem(overlay types.Kustomization) (filesys.FileSystem, error) {
	files := filesys.MakeFsInMemory()
	content, err := yaml.Marshal(overlay)
	if err != nil {
		return nil, err
	}
	if err := files.WriteFile("/kustomization.yaml", content); err != nil {
		return nil, err
	}
	return files, fs.WalkDir(config.FS, ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := config.FS.ReadFile(file)
		if err != nil {
			return err
		}
		return files.WriteFile(path.Join("/base", file), content)
	})
}
