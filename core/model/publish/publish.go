// Package publish defines the values that the Function reconciler and the route publisher exchange.
package publish

import (
	"time"

	"github.com/polyfn/polyfn/core/driver"
)

// Routing assigns a Function's requests to its revisions.
type Routing struct {
	Triggers driver.Triggers
	// Traffic sums to 100 percent, or is empty until the first revision is ready.
	Traffic []Target
	// Candidate is the newest revision while Traffic is empty, so that its route can be created in advance.
	Candidate *Target
	// SecretNames are the Secrets that the Function references. Its endpoint Secret must not overwrite them.
	SecretNames []string
	// Stages has an entry for each stage whose revision exists.
	Stages map[string]Target
}

// Target is a revision that receives requests.
type Target struct {
	Revision     string
	Percent      int32
	State        driver.RevisionState
	Timeout      time.Duration
	MaxBodyBytes int64
}

// Result holds the addresses of a published Function.
type Result struct {
	URL, InternalURL   string
	EndpointSecretName string
	// StageURLs is keyed by stage name.
	StageURLs map[string]string
	// Generation is the generation of the applied FunctionRoute.
	Generation int64
	// Notes are messages about the route for status.notes.
	Notes []string
	// RecheckAfter requests another Publish call, to complete a change that takes several steps.
	RecheckAfter time.Duration
}
