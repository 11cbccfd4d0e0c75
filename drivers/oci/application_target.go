package oci

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/polyfn/polyfn/api/oci/v1beta1"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/drivers/oci/resource"
)

// applicationTarget identifies the application in which a revision runs.
type applicationTarget struct {
	// id hashes the install ID and the settings that OCI cannot update in place. It is part of every resource name, so
	// a change creates new resources and keeps the old ones, and two installations can share a compartment or an
	// application.
	id      string
	shape   string
	subnets []v1beta1.OCID
}

func resolveApplicationTarget(installID string, p driver.Placement, r driver.Revision) applicationTarget {
	settings := p.Settings.Spec.OCI
	target := applicationTarget{shape: "GENERIC_X86"}
	if r.Artifact.Architecture == "arm64" {
		target.shape = "GENERIC_ARM"
	}
	for _, subnet := range slices.Compact(slices.Sorted(slices.Values(settings.SubnetIDs))) {
		target.subnets = append(target.subnets, v1beta1.OCID(subnet))
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %s %s %s %s", installID, p.Settings.Name, settings.Region, settings.ApplicationID, target.shape, target.subnets))
	target.id = hex.EncodeToString(sum[:4])
	return target
}

func (target applicationTarget) buildFunctionName(p driver.Placement, r driver.Revision) string {
	return driver.ChildName(p.Function.Name, r.ID+"-"+target.id)
}

// buildApplication returns the application that the Functions of a namespace share, or nil if the Serverless sets
// oci.applicationId.
func (target applicationTarget) buildApplication(p driver.Placement) *v1beta1.FunctionsApplication {
	if p.Settings.Spec.OCI.ApplicationID != "" {
		return nil
	}
	return &v1beta1.FunctionsApplication{
		Namespace: p.Function.Namespace, Name: "polyfn-" + target.id, Labels: map[string]string{resource.LabelShared: "true"},
		Spec: v1beta1.FunctionsApplicationSpec{
			ResourceSpec:  v1beta1.ResourceSpec{DisplayName: "polyfn-" + p.Function.Namespace + "-" + target.id, ServerlessName: p.Settings.Name},
			CompartmentID: v1beta1.OCID(p.Settings.Spec.OCI.CompartmentID),
			SubnetIDs:     target.subnets,
			Shape:         target.shape,
		},
	}
}

// buildFunction returns the FunctionsFunction for revision r, or an error if OCI cannot run it.
func (target applicationTarget) buildFunction(p driver.Placement, r driver.Revision) (*v1beta1.FunctionsFunction, error) {
	spec, err := buildFunctionSpec(p, r)
	if err != nil {
		return nil, err
	}
	name := target.buildFunctionName(p, r)
	spec.DisplayName = p.Function.Namespace + "_" + name // The separator is unambiguous: Kubernetes names cannot contain an underscore.
	spec.ServerlessName = p.Settings.Name
	spec.ApplicationID = v1beta1.OCID(p.Settings.Spec.OCI.ApplicationID)
	if application := target.buildApplication(p); application != nil {
		spec.ApplicationRef = &v1beta1.ApplicationRef{Name: application.Name}
	}
	return &v1beta1.FunctionsFunction{ObjectMeta: p.ObjectMeta(name, driver.RevisionSelector(p.Function.Name, r.ID)), Spec: spec}, nil
}
