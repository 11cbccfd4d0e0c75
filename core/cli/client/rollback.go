package client

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/model/revision"
)

// Rollback writes the code and settings of the revision target back into the spec and removes any traffic split, so
// that the revision receives all requests until the next deploy. An empty target means the last revision that served
// before the current spec. It returns the revision's id.
func (c *Client) Rollback(ctx context.Context, key types.NamespacedName, target string) (Change, string, error) {
	var record revision.Record
	change, err := c.editSpec(ctx, key, deployManager, func(function *Function) error {
		history, err := c.loadHistory(ctx, function)
		if err != nil {
			return err
		}
		if record, err = selectRollbackTarget(function, history, target); err != nil {
			return err
		}
		restoreSpec(&function.Spec, record)
		function.Spec.Traffic = nil
		return nil
	})
	return change, record.ID, err
}

func selectRollbackTarget(function *Function, history revision.History, target string) (revision.Record, error) {
	if target != "" {
		return findRevision(function, history, target)
	}
	// A spec that was rejected, or whose build failed, has no revision. The target is then the serving revision.
	currentRevisionID := function.Status.Revision
	if function.Status.ObservedGeneration < function.Generation {
		currentRevisionID = ""
	}
	record, found := findLastServed(history, currentRevisionID)
	if !found {
		return record, fmt.Errorf("%s has no earlier revision that worked", function.Name)
	}
	return record, nil
}

// restoreSpec is the inverse of resolving a spec into a template. It pins a git reference or image tag to record's
// commit or digest.
func restoreSpec(spec *v1alpha2.FunctionSpec, record revision.Record) {
	template, origin := record.Template, record.Artifact.Origin
	spec.Runtime, spec.RuntimeImageOverride = template.Runtime, template.RuntimeImageOverride
	spec.Env, spec.EnvFrom, spec.SecretMounts = template.Env, template.EnvFrom, template.SecretMounts
	spec.Labels, spec.Annotations = template.Labels, template.Annotations
	spec.PodSecurityContext, spec.ContainerSecurityContext = template.PodSecurityContext, template.ContainerSecurityContext
	spec.ServiceAccountName, spec.Dapr = template.ServiceAccountName, template.Dapr

	spec.TimeoutSeconds = nil
	if template.TimeoutSeconds != 0 {
		spec.TimeoutSeconds = &template.TimeoutSeconds
	}

	spec.ResourceProfile, spec.Resources, spec.ResourceConfiguration = "", nil, nil
	if size := convertSize(template.Size); size != nil {
		spec.ResourceProfile, spec.Resources = size.Profile, size.Resources
	}
	if size := convertSize(template.BuildSize); size != nil {
		spec.ResourceConfiguration = &v1alpha2.ResourceConfiguration{Build: size}
	}

	source := template.Source.DeepCopy()
	if git := source.GitRepository; git != nil {
		git.Reference = origin.Commit
		if currentGit := spec.Source.GitRepository; currentGit != nil && currentGit.URL == git.URL {
			git.Auth = currentGit.Auth // The old credential may have been revoked.
		}
	}
	if image := source.Image; image != nil && !strings.Contains(image.Name, "@") && origin.SourceDigest != "" {
		image.Name += "@" + origin.SourceDigest
	}
	spec.Source = *source
}

func convertSize(size driver.Size) *v1alpha2.Size {
	switch size.Profile {
	case "":
		return nil
	case driver.CustomProfile:
		return &v1alpha2.Size{Resources: &size.Resources}
	default:
		return &v1alpha2.Size{Profile: size.Profile}
	}
}
