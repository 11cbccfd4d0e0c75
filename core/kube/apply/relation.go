package apply

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polyfn/polyfn/api/meta"
)

const (
	foreignRecheckInterval     = 10 * time.Second
	terminatingRecheckInterval = time.Second / 4
)

// ownership is the relation of an existing object to the owner of the desired object with the same name.
type ownership int

const (
	ownershipForeign ownership = iota
	ownershipOwned
	// ownershipOrphaned marks an object of a deleted owner of the same name. Adoption would expose that owner's keys and
	// code.
	ownershipOrphaned
)

func classifyOwnership(existing, desired metav1.Object) ownership {
	existingOwner, desiredOwner := metav1.GetControllerOfNoCopy(existing), metav1.GetControllerOfNoCopy(desired)
	labels := existing.GetLabels()
	hasManagedLabels := labels[meta.LabelManaged] == "true" && labels[meta.LabelFunction] == desired.GetLabels()[meta.LabelFunction]
	switch {
	case existingOwner == nil && hasManagedLabels:
		return ownershipOwned
	case existingOwner == nil || desiredOwner == nil:
		return ownershipForeign
	case existingOwner.UID == desiredOwner.UID:
		return ownershipOwned
	case hasManagedLabels && existingOwner.Kind == desiredOwner.Kind && existingOwner.Name == desiredOwner.Name:
		return ownershipOrphaned
	default:
		return ownershipForeign
	}
}
