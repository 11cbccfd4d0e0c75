// Package driver defines the contract between the core and a backend: the interfaces that a driver implements, the
// values that it receives and returns, and the error classes that control retries.
package driver

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Driver runs revisions on one backend. Calls for the same Function never overlap; calls for different Functions
// do.
type Driver interface {
	// Apply converges the backend to exactly liveRevisions and returns their current state. It never waits, and
	// writes nothing if nothing differs. A single revision's failure belongs in Observed, not in the error.
	Apply(ctx context.Context, p Placement, liveRevisions []Revision) (Observed, error)
	// Delete is called until it returns true, and lets in-flight requests complete. Only p.Function and p.Owner are
	// guaranteed to be set. It is used for moves: a deleted Function's objects are garbage-collected by owner
	// reference, and its in-memory state is dropped through StateCleaner.
	Delete(ctx context.Context, p Placement) (deleted bool, err error)
}

// Scaler is a Driver whose replica counts the autoscaler sets. Apply starts a new autoscaled revision with
// max(Min, 1) replicas, to verify that its handler loads, and does not change the count afterwards.
type Scaler interface {
	// Scale sets the replica count of revision to replicas. It may run concurrently with any other call.
	Scale(ctx context.Context, function types.NamespacedName, revision string, replicas int32) error
}

// Packager builds a source into an Artifact. Its methods do not block on a build or a server: they return an
// InProgress error until the operation completes, and are cheap to repeat.
type Packager interface {
	// ResolveSource resolves the source of t to a commit or digest. lastOrigin is the recorded result for the same
	// template, if any; it remains valid until the source is known to have changed.
	ResolveSource(ctx context.Context, p Placement, t Template, lastOrigin Origin) (Origin, error)
	// Package returns the artifact for t. built is the revision's recorded artifact, or holds only a pinned Origin. A
	// recorded artifact changes only if the shim, base image or registry has changed, or the image is missing from the
	// registry.
	Package(ctx context.Context, p Placement, t Template, built Artifact) (Artifact, error)
	StateCleaner
}

// StateCleaner is a component that keeps per-Function state in memory. A Driver may implement it.
type StateCleaner interface {
	// DeleteState drops the state of a deleted Function.
	DeleteState(function types.NamespacedName)
}

// EnqueueFunc enqueues a reconcile of function. It never blocks.
type EnqueueFunc func(function types.NamespacedName)

// Placement holds the identity of a Function and the settings of the Serverless that runs it.
type Placement struct {
	Function types.NamespacedName
	// Owner is the controller reference for every object that is created for the Function.
	Owner metav1.OwnerReference
	// Labels are the Function's own metadata.labels.
	Labels   map[string]string
	Scale    Scale
	Settings Settings
	// AssignedIDs is nil unless the Function's namespace restricts the IDs of its pods.
	AssignedIDs *AssignedIDs
}

// AssignedIDs are the user and group that a platform such as OpenShift assigns to the pods of a namespace.
type AssignedIDs struct {
	UserID, GroupID int64
}
