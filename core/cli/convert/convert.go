// Package convert converts other platforms' manifests to Functions, and reports the fields that it drops.
package convert

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/polyfn/polyfn/core/cli/manifest"
)

// defaultMaxReplicas is the maximum used for an unbounded replica count, which a Function cannot express.
const defaultMaxReplicas = 10

// Result is a converted object.
type Result struct {
	Function *unstructured.Unstructured
	// DroppedFields lists the paths of the original's fields that have no equivalent in a Function.
	DroppedFields []string
	// Notes describe how the Function's behaviour differs from the original's.
	Notes []string
}

// Convert converts a Zenith Function or a Knative Service to a Function. It returns false for other kinds.
func Convert(object *unstructured.Unstructured) (Result, bool) {
	convertFields, isSupported := map[schema.GroupKind]func(*conversion){
		{Group: "functions.zenith.com", Kind: "Function"}: convertZenith,
		{Group: "serving.knative.dev", Kind: "Service"}:   convertKnative,
	}[object.GroupVersionKind().GroupKind()]
	if !isSupported {
		return Result{}, false
	}

	c := &conversion{remainingFields: object.DeepCopy().Object, spec: map[string]any{}}
	c.Function = manifest.NewFunction(object.GetName())
	c.Function.SetNamespace(object.GetNamespace())
	c.Function.Object["spec"] = map[string]any(c.spec)
	c.remainingFields.popFields("apiVersion", "kind", "metadata.name", "metadata.namespace")
	convertFields(c)
	for _, field := range []string{"labels", "annotations"} {
		if values := c.remainingFields.getObject("metadata." + field).popUserMetadata(); values != nil {
			jsonObject(c.Function.Object).setField("metadata."+field, values)
		}
	}
	c.DroppedFields = listLeafPaths("", map[string]any(c.remainingFields))
	return c.Result, true
}

// conversion moves fields from remainingFields to spec, so that remainingFields finally holds exactly the dropped
// fields.
type conversion struct {
	Result
	remainingFields, spec jsonObject
}

func (c *conversion) addNote(format string, args ...any) {
	c.Notes = append(c.Notes, fmt.Sprintf(format, args...))
}

// setReplicas sets spec.replicas with Knative's semantics: both bounds default to 0, and a maxReplicas of 0 means no
// limit.
func (c *conversion) setReplicas(minReplicas, maxReplicas int64) {
	if maxReplicas == 0 {
		maxReplicas = max(defaultMaxReplicas, minReplicas)
		c.addNote("the original had no limit on replicas; spec.replicas.max is %d", maxReplicas)
	}
	c.spec.setField("replicas", map[string]any{"min": minReplicas, "max": maxReplicas})
}

func (c *conversion) setVisibility(isPublic bool) {
	if isPublic {
		c.spec.setField("http.auth.type", "none")
		c.addNote("like the original it is public and requires no credentials; remove spec.http.auth to require an API key")
	}
	c.addNote("inside the cluster, other namespaces may invoke it only if spec.allowFrom lists them")
}

func (c *conversion) enableDapr(appID, appPort any) {
	c.spec.setField("dapr.enabled", true)
	c.spec.setField("dapr.appID", appID)
	c.spec.setField("dapr.appPort", appPort)
}

// jsonObject is a JSON object whose fields are addressed by dotted paths. A nil jsonObject is empty.
type jsonObject map[string]any

func (n jsonObject) getField(path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(n, strings.Split(path, ".")...)
	return value
}

func (n jsonObject) getObject(path string) jsonObject {
	object, _ := n.getField(path).(map[string]any)
	return object
}

// getObjects returns the items of the list at path. An item that is not an object is nil.
func (n jsonObject) getObjects(path string) []jsonObject {
	list, _ := n.getField(path).([]any)
	objects := make([]jsonObject, len(list))
	for i, item := range list {
		objects[i], _ = item.(map[string]any)
	}
	return objects
}

// setField sets the field at path to value. It ignores a nil value, so that an absent field stays absent.
func (n jsonObject) setField(path string, value any) {
	if value != nil {
		_ = unstructured.SetNestedField(n, value, strings.Split(path, ".")...) // Every parent in path is an object.
	}
}

// popFields removes the fields at paths and returns the value of the last field.
func (n jsonObject) popFields(paths ...string) (value any) {
	for _, path := range paths {
		value = n.getField(path)
		unstructured.RemoveNestedField(n, strings.Split(path, ".")...)
	}
	return value
}

// popTypedField removes the field at path only if it has type T. Otherwise the field remains and is reported in DroppedFields.
func popTypedField[T any](n jsonObject, path string) T {
	value, ok := n.getField(path).(T)
	if ok {
		n.popFields(path)
	}
	return value
}

// dropDefault removes the field at path if it equals value, the original platform's default.
func (n jsonObject) dropDefault(path string, value any) {
	if equality.Semantic.DeepEqual(n.getField(path), value) {
		n.popFields(path)
	}
}

// popUserMetadata removes and returns the labels or annotations that are not Knative settings.
func (n jsonObject) popUserMetadata() any {
	userMetadata := map[string]any{}
	for key, value := range n {
		domain, name, _ := strings.Cut(key, "/")
		switch {
		case !strings.HasSuffix(domain, "knative.dev"):
			userMetadata[key] = value
		case !slices.Contains([]string{"creator", "lastModifier", "updateTimestamp", "user-image", "nonce"}, name):
			continue
		}
		delete(n, key)
	}
	if len(userMetadata) == 0 {
		return nil
	}
	return userMetadata
}

// listLeafPaths returns the path of every scalar in value, prefixed with path.
func listLeafPaths(path string, value any) (paths []string) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			paths = append(paths, listLeafPaths(strings.TrimPrefix(path+"."+key, "."), value[key])...)
		}
	case []any:
		for i, item := range value {
			paths = append(paths, listLeafPaths(fmt.Sprintf("%s[%d]", path, i), item)...)
		}
	default:
		paths = []string{path}
	}
	return paths
}
