package apply

import (
	"hash/fnv"
	"io"
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
)

// This file detects drift by comparing the desired state with the cached object. fluxcd/pkg/ssa detects it
// with a server-side dry run, which costs one API request per object in every reconciliation.

// annotationFields is a hash of the names of the applied fields, without their values. Comparing with the live object
// detects a changed value; only this hash detects a field that was removed from the desired state.
const annotationFields = "polyfn.io/fields"

// buildDesiredState returns the apply configuration for obj.
func buildDesiredState(obj client.Object, gvk schema.GroupVersionKind) (*unstructured.Unstructured, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj.DeepCopyObject())
	if err != nil {
		return nil, err
	}
	delete(content, "status")
	unstructured.RemoveNestedField(content, "metadata", "resourceVersion")
	desired := &unstructured.Unstructured{Object: content}
	desired.SetGroupVersionKind(gvk)
	desired.SetLabels(copyWithEntry(desired.GetLabels(), meta.LabelManaged, "true"))
	hash := fnv.New64a()
	writeFieldNames(hash, content)
	desired.SetAnnotations(copyWithEntry(desired.GetAnnotations(), annotationFields, strconv.FormatUint(hash.Sum64(), 36)))
	return desired, nil
}

func copyWithEntry(entries map[string]string, key, value string) map[string]string {
	result := map[string]string{}
	maps.Copy(result, entries)
	result[key] = value
	return result
}

func writeFieldNames(hash io.Writer, value any) {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			_, _ = io.WriteString(hash, key+"{")
			writeFieldNames(hash, value[key])
		}
	case []any:
		for _, item := range value {
			writeFieldNames(hash, item)
		}
	}
	_, _ = io.WriteString(hash, "}")
}

// isUpToDate reports whether applying desired would leave existing unchanged.
func isUpToDate(existing client.Object, desired *unstructured.Unstructured) bool {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(existing)
	if err != nil {
		return false
	}
	content["apiVersion"], content["kind"] = desired.GetAPIVersion(), desired.GetKind()
	return containsDesired(content, desired.Object)
}

// containsDesired ignores additional map keys in liveValue, which server defaults or other field managers set. An apply
// replaces lists and selectors atomically, so their sizes must be equal.
func containsDesired(liveValue, desired any) bool {
	switch desired := desired.(type) {
	case nil:
		return true
	case map[string]any:
		actual, _ := liveValue.(map[string]any)
		for key, value := range desired {
			if !containsDesired(actual[key], value) || key == "selector" && countEntries(actual[key]) != countEntries(value) {
				return false
			}
		}
		return true
	case []any:
		actual, _ := liveValue.([]any)
		return slices.EqualFunc(actual, desired, containsDesired)
	default:
		return liveValue == desired
	}
}

func countEntries(value any) int {
	entries, _ := value.(map[string]any)
	return len(entries)
}
