package resource

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"github.com/polyfn/polyfn/api/oci/v1beta1"
	"github.com/polyfn/polyfn/test/testutil"
)

func TestMergeSpec_IsIdempotentAndPreservesUnmanagedTags(t *testing.T) {
	tagMaps := rapid.MapOfN(rapid.SampledFrom([]string{"a", "A", "b", "c"}), rapid.SampledFrom([]string{"1", "2"}), 0, 3)
	specs := rapid.Custom(func(t *rapid.T) *v1beta1.ResourceSpec {
		return &v1beta1.ResourceSpec{
			FreeformTags: tagMaps.Draw(t, "freeform"),
			DefinedTags:  rapid.MapOfN(rapid.SampledFrom([]string{"x", "X", "y"}), tagMaps, 0, 3).Draw(t, "defined"),
		}
	})
	testutil.CheckProperty(t, func(t *rapid.T) {
		unmanagedTags := tagSet{map[string]string{"external": "1"}, map[string]map[string]any{"x": {"external": "1"}}}
		firstSpec, secondSpec := specs.Draw(t, "first"), specs.Draw(t, "second")
		mergedTags := unmanagedTags.mergeSpec(firstSpec, "owner", nil).mergeSpec(secondSpec, "owner", listTagNames(firstSpec))
		assert.Zero(t, mergedTags.mergeSpec(secondSpec, "owner", append(listTagNames(firstSpec), listTagNames(secondSpec)...)).omitUnchanged(mergedTags))
		assert.Equal(t, unmanagedTags, mergedTags.mergeSpec(&v1beta1.ResourceSpec{}, "", append(listTagNames(secondSpec), ownerTag)))
	})
}

func TestOwnerTag_LongNamesAreDistinctAndWithinLimit(t *testing.T) {
	computeOwner := func(suffix string) string {
		return computeOwnerTag("install", &v1beta1.FunctionsFunction{Namespace: "ns", Name: strings.Repeat("n", 252) + suffix})
	}
	assert.Len(t, computeOwner("a"), maxTagValueLength)
	assert.NotEqual(t, computeOwner("a"), computeOwner("b"))
}
