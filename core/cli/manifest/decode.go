package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	kyaml "k8s.io/apimachinery/pkg/util/yaml"
)

const maxManifestBytes = 64 << 20

// Decode reads every object of a YAML or JSON manifest; name is used in errors and origins. It flattens lists, skips
// empty documents and strips server-set fields, so that exported objects can be applied to any cluster.
func Decode(name string, r io.Reader) ([]Object, error) {
	raw, err := io.ReadAll(io.LimitReader(r, maxManifestBytes+1))
	if err != nil {
		return nil, wrapFileError(name, err)
	}
	if len(raw) > maxManifestBytes {
		return nil, fmt.Errorf("%s: the manifest exceeds the limit of %d MiB", name, maxManifestBytes>>20)
	}
	text, err := normalizeText(raw)
	if err != nil {
		return nil, wrapFileError(name, err)
	}

	var objects []Object
	documents := kyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for line := 1; ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err != nil {
			return nil, wrapFileError(name, err)
		}
		if err := checkSyntax(document, line); err != nil {
			return nil, wrapFileError(name, err)
		}
		origin := name
		if line > 1 {
			origin = fmt.Sprintf("%s:%d", name, line)
		}
		documentObjects, err := decodeDocument(origin, document)
		if err != nil {
			return nil, wrapFileError(origin, err)
		}
		objects = append(objects, documentObjects...)
		line += bytes.Count(document, []byte("\n")) + 1 // The extra line is the "---" separator.
	}
}

// checkSyntax reports YAML errors with their line number in the file; document starts at firstLine. Unlike the
// Kubernetes decoder it rejects duplicate keys, so that a missing "---" does not silently drop an object.
func checkSyntax(document []byte, firstLine int) error {
	if kyaml.IsJSONBuffer(document) || parseYAML(document) == nil {
		return nil
	}
	err := parseYAML(append(bytes.Repeat([]byte("\n"), firstLine-1), document...))
	if typeErr, ok := errors.AsType[*yaml.TypeError](err); ok {
		return fmt.Errorf("%s; a key may appear once, and a line with --- separates objects", typeErr.Errors[0])
	}
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if bytes.Contains(document, []byte("\n\t")) {
		message += "; indent YAML with spaces, not tabs"
	}
	return errors.New(message)
}

// parseYAML parses all of document. The Kubernetes decoder ignores everything after a "..." line.
func parseYAML(document []byte) error {
	for decoder := yaml.NewDecoder(bytes.NewReader(document)); ; {
		if err := decoder.Decode(new(any)); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// decodeDocument decodes one YAML document or a sequence of JSON values, as kubectl does.
func decodeDocument(origin string, document []byte) ([]Object, error) {
	var objects []Object
	decoder := kyaml.NewYAMLOrJSONDecoder(bytes.NewReader(document), len(document))
	for {
		var raw runtime.RawExtension
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if len(raw.Raw) == 0 {
			continue
		}
		var value any
		if err := json.Unmarshal(raw.Raw, &value); err != nil {
			return nil, err
		}
		decodedObjects, err := flattenLists(origin, value)
		if err != nil {
			return nil, err
		}
		objects = append(objects, decodedObjects...)
	}
}

func flattenLists(origin string, value any) ([]Object, error) {
	switch value := value.(type) {
	case nil:
		return nil, nil
	case []any:
		var objects []Object
		for i, item := range value {
			itemObjects, err := flattenLists(origin, item)
			if err != nil {
				return nil, fmt.Errorf("item %d: %w", i+1, err)
			}
			objects = append(objects, itemObjects...)
		}
		return objects, nil
	case map[string]any:
		object := &unstructured.Unstructured{Object: value}
		if items, ok := value["items"]; ok && strings.HasSuffix(object.GetKind(), "List") {
			return flattenLists(origin, items)
		}
		if err := checkIdentity(object); err != nil {
			return nil, err
		}
		StripServerFields(object)
		return []Object{{Unstructured: object, Origin: origin}}, nil
	default:
		return nil, errors.New("not a manifest: expected an object with apiVersion, kind and metadata")
	}
}

func checkIdentity(object *unstructured.Unstructured) error {
	for _, path := range [][]string{{"apiVersion"}, {"kind"}, {"metadata", "name"}} {
		if value, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...); value == nil || value == "" {
			return fmt.Errorf("%s is missing; every object needs apiVersion, kind and metadata.name", strings.Join(path, "."))
		}
	}
	// The accessors of Unstructured return "" for a non-string value, which would put an object with `namespace:
	// 2024` into the default namespace.
	for _, path := range [][]string{{"apiVersion"}, {"kind"}, {"metadata", "name"}, {"metadata", "namespace"}} {
		value, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
		if _, isString := value.(string); value != nil && !isString {
			return fmt.Errorf("%s must be a string, but is parsed as %v; put it in quotes", strings.Join(path, "."), value)
		}
	}
	return nil
}

// StripServerFields removes the fields of object that the API server and controllers set.
func StripServerFields(object *unstructured.Unstructured) {
	if object.GetUID() != "" {
		// In an exported object, owner references and finalizers refer to objects and controllers of the source
		// cluster.
		object.SetOwnerReferences(nil)
		object.SetFinalizers(nil)
	}
	delete(object.Object, "status")
	for _, field := range []string{
		"uid", "resourceVersion", "generation", "selfLink", "managedFields",
		"creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
	} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	unstructured.RemoveNestedField(object.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	if annotations, found, _ := unstructured.NestedMap(object.Object, "metadata", "annotations"); found && len(annotations) == 0 {
		object.SetAnnotations(nil)
	}
}
