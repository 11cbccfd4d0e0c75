package resource

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/oci/v1beta1"
	"github.com/polyfn/polyfn/core/driver"
)

// ownerTag marks managed resources. Its value omits the UID, which a restore changes.
const ownerTag = "polyfn-owner"

const maxTagValueLength = 256

var tagKeyPattern = regexp.MustCompile(`^[!-\-/-~]{1,100}$`) // Printable ASCII except space and dot.

// tagSet holds the freeform and defined tags of a resource, in the SDK's types.
type tagSet struct {
	freeform map[string]string
	defined  map[string]map[string]any
}

func computeOwnerTag(installID string, obj client.Object) string {
	owner := installID + "/" + obj.GetNamespace() + "/" + obj.GetName()
	if len(owner) <= maxTagValueLength {
		return owner
	}
	sum := sha256.Sum256([]byte(owner))
	digest := hex.EncodeToString(sum[:16])
	return owner[:maxTagValueLength-len(digest)] + digest
}

// listTagNames lists the tags of spec in the format of status.managedTags. Keys contain no dot, so names are
// unambiguous.
func listTagNames(spec *v1beta1.ResourceSpec) []string {
	names := slices.Collect(maps.Keys(spec.FreeformTags))
	for namespace, values := range spec.DefinedTags {
		for key := range values {
			names = append(names, namespace+"."+key)
		}
	}
	slices.Sort(names)
	return names
}

func validateTags(spec *v1beta1.ResourceSpec) error {
	keys := slices.Collect(maps.Keys(spec.FreeformTags))
	for namespace, values := range spec.DefinedTags {
		keys = slices.AppendSeq(append(keys, namespace), maps.Keys(values))
	}
	slices.Sort(keys)
	for _, key := range keys {
		if !tagKeyPattern.MatchString(key) {
			return driver.Stalled("InvalidTag", "tag key %q: OCI allows up to 100 printable ASCII characters, with no dot or space", key)
		}
		if strings.EqualFold(key, ownerTag) {
			return driver.Stalled("InvalidTag", "tag key %q is reserved", key)
		}
	}
	return nil
}

// mergeSpec returns a copy of t with the tags of spec set, and with ownerTag set if owner is not empty. It removes the
// tags in managedNames that spec no longer has. Unmanaged tags are preserved, because OCI replaces each map as a whole.
func (t tagSet) mergeSpec(spec *v1beta1.ResourceSpec, owner string, managedNames []string) tagSet {
	mergedTags := tagSet{freeform: map[string]string{}, defined: map[string]map[string]any{}}
	maps.Copy(mergedTags.freeform, t.freeform)
	for namespace, values := range t.defined {
		mergedTags.defined[namespace] = maps.Clone(values)
	}

	desiredNames := listTagNames(spec)
	for _, name := range managedNames {
		if slices.ContainsFunc(desiredNames, func(desiredName string) bool { return strings.EqualFold(desiredName, name) }) {
			continue
		}
		if namespace, key, isDefinedTag := strings.Cut(name, "."); isDefinedTag {
			values := mergedTags.defined[findKeyIgnoringCase(mergedTags.defined, namespace)]
			delete(values, findKeyIgnoringCase(values, key))
		} else {
			delete(mergedTags.freeform, findKeyIgnoringCase(mergedTags.freeform, name))
		}
	}

	for _, key := range slices.Sorted(maps.Keys(spec.FreeformTags)) {
		mergedTags.freeform[findKeyIgnoringCase(mergedTags.freeform, key)] = spec.FreeformTags[key]
	}
	if owner != "" {
		mergedTags.freeform[ownerTag] = owner
	}
	for _, namespace := range slices.Sorted(maps.Keys(spec.DefinedTags)) {
		values := spec.DefinedTags[namespace]
		namespace = findKeyIgnoringCase(mergedTags.defined, namespace)
		if mergedTags.defined[namespace] == nil {
			mergedTags.defined[namespace] = map[string]any{}
		}
		for _, key := range slices.Sorted(maps.Keys(values)) {
			mergedTags.defined[namespace][findKeyIgnoringCase(mergedTags.defined[namespace], key)] = values[key]
		}
	}
	maps.DeleteFunc(mergedTags.defined, func(_ string, values map[string]any) bool { return len(values) == 0 })
	return mergedTags
}

// findKeyIgnoringCase returns the key of values that equals key ignoring case, or else key. OCI tag keys are
// case-insensitive.
func findKeyIgnoringCase[V any](values map[string]V, key string) string {
	for existingKey := range values {
		if strings.EqualFold(existingKey, key) {
			return existingKey
		}
	}
	return key
}

// omitUnchanged returns t with each map set to nil if it equals the corresponding map of currentTags. An update request
// omits a nil map.
func (t tagSet) omitUnchanged(currentTags tagSet) tagSet {
	currentTags = currentTags.mergeSpec(&v1beta1.ResourceSpec{}, "", nil) // Normalizes nil and empty maps.
	if maps.Equal(t.freeform, currentTags.freeform) {
		t.freeform = nil
	}
	if reflect.DeepEqual(t.defined, currentTags.defined) {
		t.defined = nil
	}
	return t
}
