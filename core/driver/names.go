package driver

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/polyfn/polyfn/api/meta"
)

// RevisionSelector returns the labels that select the pods of one revision.
func RevisionSelector(function, revision string) map[string]string {
	return map[string]string{meta.LabelFunction: function, meta.LabelRevision: revision}
}

// ObjectMeta returns the metadata of an object called name that p.Function owns. It merges labels in order.
func (p Placement) ObjectMeta(name string, labels ...map[string]string) metav1.ObjectMeta {
	mergedLabels := map[string]string{}
	for _, set := range labels {
		maps.Copy(mergedLabels, set)
	}
	mergedLabels[meta.LabelManaged] = "true"
	mergedLabels[meta.LabelFunction] = p.Function.Name
	return metav1.ObjectMeta{
		Name:            name,
		Namespace:       p.Function.Namespace,
		Labels:          mergedLabels,
		OwnerReferences: []metav1.OwnerReference{p.Owner},
	}
}

// ChildName returns "<parent>-<suffix>" as a DNS label.
func ChildName(parent, suffix string) string {
	return ChildNameWithin(validation.DNS1123LabelMaxLength, parent, suffix)
}

// ChildNameWithin returns "<parent>-<suffix>" in at most limit characters. If parent is too long, it is truncated
// and a hash is appended, so that different parents produce different names.
func ChildNameWithin(limit int, parent, suffix string) string {
	name := parent + "-" + suffix
	if len(name) <= limit {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	hash := "-" + hex.EncodeToString(sum[:4])
	if prefixLength := limit - len(hash) - len(suffix) - 1; prefixLength > 0 {
		return strings.TrimRight(parent[:prefixLength], "-.") + hash + "-" + suffix
	}
	return strings.TrimRight(name[:limit-len(hash)], "-.") + hash
}
