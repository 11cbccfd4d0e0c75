package driver

import "time"

// Revision is one immutable version of a Function, ready to run.
type Revision struct {
	// ID is the user-visible revision id, a truncated hash.
	ID       string
	Template Template
	Artifact Artifact
	// Env is the resolved env and envFrom, for backends that cannot follow references. It omits variables from pod
	// fields. It must never be logged or stored.
	Env map[string]EnvValue
	// ConfigDigest changes when a value that the template references changes. It does not reveal the values.
	ConfigDigest string
	// Update restricts the writes that the driver may perform.
	Update UpdatePolicy
}

// UpdatePolicy restricts a driver's writes to a revision's resources. The driver always reports their state.
type UpdatePolicy int

const (
	// UpdateAllowed lets the driver create and update the resources.
	UpdateAllowed UpdatePolicy = iota
	// UpdatePaused lets the driver create missing resources, but not update existing ones. The revision waits for a
	// restart slot, or serves until a move to another Serverless completes.
	UpdatePaused
	// UpdateBlocked forbids both creation and update. A referenced Secret or ConfigMap is missing, so Env is unknown.
	UpdateBlocked
)

// AllowsWrite reports whether the driver may write a resource, given whether it exists.
func (p UpdatePolicy) AllowsWrite(exists bool) bool {
	return p == UpdateAllowed || p == UpdatePaused && !exists
}

// EnvValue is the value of an environment variable.
type EnvValue struct {
	Value string
	// Secret is true if any part of Value comes from a Secret.
	Secret bool
}

// Observed is the current state of a backend.
type Observed struct {
	// Revisions has an entry for each live revision, by id.
	Revisions map[string]RevisionState
	// Notes are messages for status.notes about behavior that differs from the spec.
	Notes []string
	// LogFile is the path of the handler's output, for backends that log to a local file.
	LogFile string
	// RecheckAfter requests another Apply call, for cases in which no watch event follows.
	RecheckAfter time.Duration
}

// RevisionState is the observed state of one revision.
type RevisionState struct {
	// Ready is true if the revision can serve requests: a replica has loaded the handler, now or before the revision
	// scaled to zero. With a fixed replica count of 0, it is true as soon as the revision exists.
	Ready bool
	// RolloutComplete is true if no replica runs with outdated settings, env or images.
	RolloutComplete bool
	// Replicas counts the ready replicas. A Ready revision with 0 Replicas and 0 Desired is scaled to zero.
	Replicas int32
	// Desired is the replica count requested from the backend.
	Desired int32
	// Cause is the classified error that explains why Ready or RolloutComplete is false.
	Cause error
	// FunctionID is the backend's identifier for the revision, if it has one.
	FunctionID string
	Upstream   Upstream
}

// Upstream is the destination of a revision's requests. At most one of PodPort, Addresses and URL is set. The zero
// value means that the revision currently has no address.
type Upstream struct {
	// PodPort is the port of the pods that match RevisionSelector. Only a driver that sets it may put
	// meta.LabelRevision on serving pods, because that label makes a pod a direct endpoint.
	PodPort int32
	// Addresses are host:port pairs.
	Addresses []string
	// URL is the upstream's base URL. Transport, if set, names the gateway transport that sends requests to it.
	URL, Transport string
	// Serverless names the resource whose credentials Transport uses.
	Serverless string
}
