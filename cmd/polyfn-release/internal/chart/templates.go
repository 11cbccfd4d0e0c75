package chart

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/core/cli/install"
)

// These placeholders substitute for chart values during rendering. formatObject replaces them with template actions.
const (
	imagePlaceholder          = "placeholder-image"
	caBundlePlaceholder       = "placeholder-ca-bundle"
	storageClassPlaceholder   = "placeholder-storage-class"
	registrySecretPlaceholder = "placeholder-registry-secret"
	replicasPlaceholder       = "placeholder-replicas"
)

// chartOption is a chart value that changes the rendered objects when it is set.
type chartOption struct {
	// condition is a Helm template expression that is true if the value is set.
	condition string
	enable    func(*install.Options)
}

func listChartOptions() ([]chartOption, error) {
	// install.Render validates CABundle, so its placeholder must be a valid certificate.
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return []chartOption{
		{".Values.caBundle", func(o *install.Options) {
			o.CABundle = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
		}},
		{".Values.storageClass", func(o *install.Options) { o.StorageClass = storageClassPlaceholder }},
		{".Values.ephemeralRegistry", func(o *install.Options) { o.EphemeralRegistry = true }},
		{".Values.noRegistryProxy", func(o *install.Options) { o.NoRegistryProxy = true }},
		{".Values.registrySecret", func(o *install.Options) { o.RegistrySecret = registrySecretPlaceholder }},
		{`(or .Values.openShift (.Capabilities.APIVersions.Has "` + install.OpenShiftAPIGroup + `/v1"))`, func(o *install.Options) { o.OpenShift = true }},
	}, nil
}

// templateGenerator caches the output of install.Render for sets of options. Bit i of a mask enables options[i].
type templateGenerator struct {
	options []chartOption
	// objectKeys lists all objects rendered so far, in the order of their first occurrence.
	objectKeys    []string
	objectsByMask map[int]map[string]*unstructured.Unstructured
}

func generateTemplates() (map[string][]byte, error) {
	options, err := listChartOptions()
	if err != nil {
		return nil, err
	}
	g := templateGenerator{options: options, objectsByMask: map[int]map[string]*unstructured.Unstructured{}}
	defaultObjects, err := g.renderObjects(0)
	if err != nil {
		return nil, err
	}
	relevantMasks := map[string]int{}
	for index := range options {
		objects, err := g.renderObjects(1 << index)
		if err != nil {
			return nil, err
		}
		for _, key := range g.objectKeys {
			if !reflect.DeepEqual(defaultObjects[key], objects[key]) {
				relevantMasks[key] |= 1 << index
			}
		}
	}
	templates := map[string][]byte{}
	for index, key := range g.objectKeys {
		template, err := g.formatBranches(key, relevantMasks[key])
		if err != nil {
			return nil, fmt.Errorf("generate the template %s: %w", key, err)
		}
		// Helm applies the objects of one kind in the order of their file names.
		templates[fmt.Sprintf("templates/%02d-%s.yaml", index, key)] = []byte(template)
	}
	return templates, nil
}

func (g *templateGenerator) renderObjects(mask int) (map[string]*unstructured.Unstructured, error) {
	if objects, found := g.objectsByMask[mask]; found {
		return objects, nil
	}
	installOptions := install.Options{Image: imagePlaceholder}
	for index, option := range g.options {
		if mask&(1<<index) != 0 {
			option.enable(&installOptions)
		}
	}
	renderedObjects, err := install.Render(installOptions)
	if err != nil {
		return nil, err
	}
	objects := map[string]*unstructured.Unstructured{}
	for _, object := range renderedObjects {
		key := strings.ToLower(object.GetKind()) + "-" + object.GetName()
		if objects[key] != nil {
			return nil, fmt.Errorf("two objects have the template name %s", key)
		}
		objects[key] = object
		if !slices.Contains(g.objectKeys, key) {
			g.objectKeys = append(g.objectKeys, key)
		}
	}
	g.objectsByMask[mask] = objects
	return objects, nil
}

// formatBranches returns the template of one object, with a branch for each subset of relevantMask in which it exists.
func (g *templateGenerator) formatBranches(key string, relevantMask int) (string, error) {
	var branches strings.Builder
	for mask := range relevantMask + 1 {
		if mask&^relevantMask != 0 {
			continue
		}
		objects, err := g.renderObjects(mask)
		if err != nil {
			return "", err
		}
		if objects[key] == nil {
			continue
		}
		var conditions []string
		for index, option := range g.options {
			if mask&(1<<index) != 0 {
				conditions = append(conditions, option.condition)
			} else if relevantMask&(1<<index) != 0 {
				conditions = append(conditions, "(not "+option.condition+")")
			}
		}
		branch, err := formatObject(objects[key].DeepCopy(), conditions)
		if err != nil {
			return "", err
		}
		branches.WriteString(branch)
	}
	return branches.String(), nil
}

// formatObject modifies object for Helm, and returns a template that emits it if all conditions hold.
func formatObject(object *unstructured.Unstructured, conditions []string) (string, error) {
	annotations := map[string]string{}
	maps.Copy(annotations, object.GetAnnotations())
	if install.IsRetained(object) {
		annotations["helm.sh/resource-policy"] = "keep"
	}
	var replicasAction string
	var err error
	switch kind := object.GetKind(); {
	case kind == "Namespace" && object.GetName() == meta.SystemNamespace:
		conditions = append(conditions, `(include "polyfn.ownsNamespace" .)`)
	case kind == v1alpha1.ServerlessKind:
		// The CRDs are templates, so that helm upgrade updates them. Only a hook can use them in the same release.
		annotations["helm.sh/hook"] = "post-install,post-upgrade"
		// The default policy, before-hook-creation, would delete an existing Serverless.
		annotations["helm.sh/hook-delete-policy"] = "hook-failed"
		conditions = append(conditions, `(include "polyfn.createsServerless" .)`)
	case kind == "ConfigMap" && slices.Contains(conditions, ".Values.caBundle"):
		err = unstructured.SetNestedField(object.Object, caBundlePlaceholder, "data", "ca.crt")
	case kind == "Deployment":
		// An upgrade keeps the current replica count, as polyfn install does.
		replicas, _, _ := unstructured.NestedInt64(object.Object, "spec", "replicas")
		replicasAction = fmt.Sprintf(`{{ lookup "apps/v1" "Deployment" %q %q | dig "spec" "replicas" 0 | default %d }}`, object.GetNamespace(), object.GetName(), replicas)
		err = unstructured.SetNestedField(object.Object, replicasPlaceholder, "spec", "replicas")
	}
	if err != nil {
		return "", err
	}
	if len(annotations) > 0 {
		object.SetAnnotations(annotations)
	}
	manifest, err := yaml.Marshal(object.Object)
	if err != nil {
		return "", err
	}
	template := strings.NewReplacer(
		"{{", `{{ "{{" }}`,
		imagePlaceholder, "{{ toJson .Values.image }}",
		caBundlePlaceholder, `{{ include "polyfn.caBundle" . }}`,
		storageClassPlaceholder, "{{ toJson .Values.storageClass }}",
		registrySecretPlaceholder, "{{ toJson .Values.registrySecret }}",
		replicasPlaceholder, replicasAction,
	).Replace(string(manifest))
	if len(conditions) == 0 {
		return template, nil
	}
	return "{{- if and " + strings.Join(conditions, " ") + " }}\n" + template + "{{- end }}\n", nil
}
