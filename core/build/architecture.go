package build

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"

	"github.com/polyfn/polyfn/core/build/internal/buildinput"
	"github.com/polyfn/polyfn/core/build/internal/scheduler"
	"github.com/polyfn/polyfn/core/build/store"
	"github.com/polyfn/polyfn/core/driver"
)

// preferredArchitecture is selected in a cluster whose nodes have several architectures.
const preferredArchitecture = "amd64"

// selectArchitecture returns the architecture to build for. It depends only on p.Settings and recordedArtifact, so
// every controller replica selects the same architecture.
func (k packager) selectArchitecture(p driver.Placement, recordedArtifact driver.Artifact) (string, error) {
	configuredArchitecture, nodeArchitectures := p.Settings.Runtime.Pods.NodeSelector[corev1.LabelArchStable], p.Settings.NodeArchitectures
	switch {
	case configuredArchitecture != "" || !k.pulledByNodes:
		return cmp.Or(configuredArchitecture, k.hostedArchitecture), nil
	case recordedArtifact.Architecture != "":
		return recordedArtifact.Architecture, nil
	case len(nodeArchitectures) == 0:
		return "", driver.InProgress(ReasonBuilding, "waiting for status.nodeArchitectures of the Serverless %s", p.Settings.Name)
	case slices.Contains(nodeArchitectures, preferredArchitecture):
		return preferredArchitecture, nil
	default:
		return nodeArchitectures[0], nil
	}
}

// selectImageArchitecture returns the architecture that the pods of a source.image must select, or "" if the image
// runs on every node. It queries the registry only once, when the revision is created.
func (k packager) selectImageArchitecture(ctx context.Context, p driver.Placement, t driver.Template, recordedArtifact driver.Artifact) (string, error) {
	image, nodeArchitectures := t.Source.Image, p.Settings.NodeArchitectures
	if recordedArtifact.Image != "" || !k.pulledByNodes || len(nodeArchitectures) < 2 {
		return recordedArtifact.Architecture, nil
	}
	reference, err := name.ParseReference(image.Name)
	if err != nil {
		return "", driver.Stalled(ReasonInvalidSource, "source.image: %w", err)
	}
	login, loginErr := k.readPullLogin(ctx, p, image.PullSecretName, reference.Context())
	upstream := store.Upstream{
		Repository: store.Repository{Name: reference.Context(), Login: login, Transport: k.getAuthorTransport(p)},
		Cache:      k.authorCache, Scope: p.Function.Namespace,
	}
	inspectionResult, err := k.sources.Scheduler.EnsureArtifact(p.Function, scheduler.Item{
		Key:            buildinput.ComputeHash(reference.Name(), recordedArtifact.Origin.SourceDigest, nodeArchitectures),
		SupersedeGroup: scheduler.GroupPackage,
		RetryKey:       buildinput.ComputeHash(login, p.Settings.AllowLocalAddresses),
		PendingErr:     driver.InProgress(ReasonFetching, "reading the architectures of %s", image.Name),
		Build: func(ctx context.Context, _ func(error)) (driver.Artifact, error) {
			supportedArchitectures, err := upstream.FilterArchitectures(ctx, recordedArtifact.Origin.SourceDigest, nodeArchitectures)
			_, namedByDigest := reference.(name.Digest)
			switch {
			case err != nil && namedByDigest: // An image referenced by digest may be accessible only to nodes.
				return driver.Artifact{}, nil
			case err != nil:
				return driver.Artifact{}, driver.Blocked(ReasonSourceFailed, "image %s: %w", image.Name, cmp.Or(loginErr, err))
			case len(supportedArchitectures) == 0:
				return driver.Artifact{}, driver.Stalled(ReasonInvalidSource,
					"image %s supports none of the nodes' architectures (%s)", image.Name, strings.Join(nodeArchitectures, ", "))
			case len(supportedArchitectures) == len(nodeArchitectures):
				return driver.Artifact{}, nil
			default:
				return driver.Artifact{Architecture: supportedArchitectures[0]}, nil
			}
		},
	})
	return inspectionResult.Architecture, err
}
