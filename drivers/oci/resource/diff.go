package resource

import (
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/polyfn/polyfn/api/oci/v1beta1"
)

// errUpToDate indicates that no field needs an update.
var errUpToDate = errors.New("up to date")

// diffField returns the value to send for an optional field, or nil if current needs no update. A nil desired
// resets the field to defaultValue, except in a bound resource, where it is left unchanged.
func diffField[T comparable](spec *v1beta1.ResourceSpec, desired *T, defaultValue, current T) *T {
	if desired == nil && !spec.IsBound() {
		desired = &defaultValue
	}
	if desired == nil || *desired == current {
		return nil
	}
	return desired
}

// diffConfig returns the config to send, or nil if current needs no update. An empty non-nil result clears the config.
func diffConfig(spec *v1beta1.ResourceSpec, current map[string]string) map[string]string {
	if spec.Config == nil && spec.IsBound() || maps.Equal(spec.Config, current) {
		return nil
	}
	desired := map[string]string{}
	maps.Copy(desired, spec.Config)
	return desired
}

// diffIDs returns the IDs to send, or nil if current needs no update. An empty non-nil result clears the set.
func diffIDs(spec *v1beta1.ResourceSpec, desired []v1beta1.OCID, current []string) []string {
	if desired == nil && spec.IsBound() || hasSameIDs(desired, current) {
		return nil
	}
	return convertIDsToStrings(desired)
}

func hasSameIDs(desired []v1beta1.OCID, current []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(convertIDsToStrings(desired))), slices.Sorted(slices.Values(current)))
}

func convertIDsToStrings(ids []v1beta1.OCID) []string {
	idStrings := make([]string, len(ids))
	for i, id := range ids {
		idStrings[i] = string(id)
	}
	return idStrings
}

func isZero(details any) bool { return reflect.ValueOf(details).IsZero() }
