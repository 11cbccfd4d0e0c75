package ocisim

import (
	"net/http"
	"slices"
	"strings"
	"time"
)

// WorkRequestBehavior configures work requests. With the zero value, a write is applied before its response.
type WorkRequestBehavior struct {
	Duration time.Duration
	// Failure, if set, is the error message of every work request. A failed create leaves a FAILED resource.
	Failure string
}

// SetWorkRequestBehavior applies behavior to all work requests, including those in progress.
func (s *Simulator) SetWorkRequestBehavior(behavior WorkRequestBehavior) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.workBehavior = behavior
}

// action is a kind of write, and the resource's lifecycle state while it is in progress.
type action struct{ verb, state string }

var (
	creation = action{"CREATE", "CREATING"}
	update   = action{"UPDATE", "UPDATING"}
	deletion = action{"DELETE", "DELETING"}
)

type workRequest struct {
	action   action
	resource *resource
	// stateOnFailure is the resource's lifecycle state if the work request fails.
	stateOnFailure string
	applyEffect    func()
	acceptedAt     time.Time
	status         string
	failure        string
}

// startWorkRequest starts a work request for r and returns its OCID. s.mu must be held.
func (s *Simulator) startWorkRequest(r *resource, a action, applyEffect func()) string {
	work := &workRequest{action: a, resource: r, stateOnFailure: r.state(), applyEffect: applyEffect, acceptedAt: time.Now(), status: "IN_PROGRESS"}
	if a == creation {
		work.stateOnFailure = "FAILED"
	}
	r.applyChanges(document{"lifecycleState": a.state})
	id := newID("fnworkrequest")
	s.workRequests[id] = work
	if !work.finishIfDue(s.workBehavior) {
		s.pendingWork = append(s.pendingWork, work)
	}
	return id
}

// finishDueWork runs before each request, which to a client is equivalent to background processing.
func (s *Simulator) finishDueWork() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pendingWork = slices.DeleteFunc(s.pendingWork, func(work *workRequest) bool { return work.finishIfDue(s.workBehavior) })
}

func (w *workRequest) finishIfDue(behavior WorkRequestBehavior) bool {
	if time.Since(w.acceptedAt) < behavior.Duration {
		return false
	}
	if behavior.Failure != "" {
		w.status, w.failure = "FAILED", behavior.Failure
		w.resource.applyChanges(document{"lifecycleState": w.stateOnFailure})
		return true
	}
	w.status = "SUCCEEDED"
	w.applyEffect()
	w.resource.applyChanges(document{"lifecycleState": "ACTIVE"})
	return true
}

func (s *Simulator) getWorkRequest(c apiRequest) apiResponse {
	return s.describeWorkRequest(c, func(w *workRequest) document {
		percent, outcome := 100, w.status
		switch w.status {
		case "IN_PROGRESS":
			percent = 0
		case "SUCCEEDED":
			outcome = w.action.verb + "D"
		}
		entity := w.resource.kind.name
		return document{
			"id": c.PathValue("id"), "status": w.status, "percentComplete": percent,
			"operationType": w.action.verb + "_" + strings.ToUpper(entity),
			"compartmentId": w.resource.getString("compartmentId"),
			"timeAccepted":  w.acceptedAt.UTC().Format(time.RFC3339),
			"resources":     []document{{"entityType": strings.ToLower(entity), "actionType": outcome, "identifier": w.resource.id()}},
		}
	})
}

func (s *Simulator) listWorkRequestErrors(c apiRequest) apiResponse {
	return s.describeWorkRequest(c, func(w *workRequest) document {
		items := []document{}
		if w.failure != "" {
			items = append(items, document{"code": "InternalError", "message": w.failure, "timestamp": formatCurrentTime()})
		}
		return document{"items": items}
	})
}

func (s *Simulator) describeWorkRequest(c apiRequest, buildDocument func(*workRequest) document) apiResponse {
	s.mu.Lock()
	defer s.mu.Unlock()
	work := s.workRequests[c.PathValue("id")]
	if work == nil {
		return newNotFoundResponse()
	}
	return newJSONResponse(http.StatusOK, buildDocument(work))
}
