package scheduler

import (
	"context"

	"github.com/polyfn/polyfn/core/build/runner"
	"github.com/polyfn/polyfn/core/driver"
)

// These values of Item.SupersedeGroup ensure that only a Function's newest source is fetched, and only its newest
// template is built.
const (
	GroupSource  = "source"
	GroupPackage = "package"
)

// Item describes an artifact and how to build it.
type Item struct {
	// Key is a hash of all inputs that determine the artifact.
	Key string
	// SupersedeGroup, if set, cancels and replaces the Function's earlier items in the same group.
	SupersedeGroup string
	// RetryKey hashes the inputs, such as credentials, that do not affect the artifact. A change retries a failed build
	// immediately.
	RetryKey string
	// Recorded is the artifact stored in the revision, or nil if it must be built.
	Recorded *driver.Artifact
	// PendingErr is returned until Build reports progress or returns.
	PendingErr error
	Build      func(ctx context.Context, report func(error)) (driver.Artifact, error)
}

// NewPackageItem returns the Item for a revision's artifact. It sets Recorded if recordedArtifact.InputsDigest equals
// computeKey(recordedArtifact.Origin), so that no build runs.
func NewPackageItem(recordedArtifact driver.Artifact, computeKey func(driver.Origin) string) Item {
	item := Item{Key: computeKey(recordedArtifact.Origin), PendingErr: driver.InProgress(runner.ReasonBuilding, "building the Function")}
	switch recordedArtifact.InputsDigest {
	case "":
		item.SupersedeGroup = GroupPackage
	case item.Key:
		item.Recorded = &recordedArtifact
	}
	return item
}

// CopyCommit returns result with the commit of recordedArtifact, because commits with identical files share one
// result.
func CopyCommit(result, recordedArtifact driver.Artifact) driver.Artifact {
	result.Origin.Commit = recordedArtifact.Origin.Commit
	return result
}
