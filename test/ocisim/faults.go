package ocisim

import (
	"maps"
	"net/http"
	"slices"
)

// Operation is the name of an operation in OCI's API reference, such as CreateFunction.
type Operation string

const invokeFunction Operation = "InvokeFunction"

// Fault is a failure to inject into the requests for one operation.
type Fault struct {
	Operation Operation
	// Times is the number of requests to affect. Zero means all.
	Times int
	// Before runs before the operation, to delay it or to race with it.
	Before func()
	// Status and Code, if set, are returned as an error instead of executing the operation.
	Status int
	Code   string
	// DropResponse executes the operation and then closes the connection.
	DropResponse bool
}

// Inject adds a fault, and returns a function that removes it.
func (s *Simulator) Inject(fault Fault) (remove func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = append(s.faults, &fault)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.faults = slices.DeleteFunc(s.faults, func(f *Fault) bool { return f == &fault })
	}
}

// Deny makes requests for the resources or compartments in ids return 404, as an IAM policy would, until
// allow is called. Their children cannot be listed, but they still appear in the list of an allowed parent.
func (s *Simulator) Deny(ids ...string) (allow func()) {
	setDenied := func(denied bool) {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, id := range ids {
			s.deniedIDs[id] = denied
		}
	}
	setDenied(true)
	return func() { setDenied(false) }
}

// CountRequests returns the number of requests received for each operation, including rejected ones.
func (s *Simulator) CountRequests() map[Operation]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.requestCounts)
}

// CountThrottled returns the number of requests that the rate limit rejected for each operation.
func (s *Simulator) CountThrottled() map[Operation]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.throttledCounts)
}

func (s *Simulator) admitRequest(operation Operation) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	isAdmitted := s.limiter.Allow()
	if !isAdmitted {
		s.throttledCounts[operation]++
	}
	return isAdmitted
}

// recordRequest counts a request, and returns the Fault to inject into it, or the zero value.
func (s *Simulator) recordRequest(operation Operation) Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requestCounts[operation]++
	i := slices.IndexFunc(s.faults, func(f *Fault) bool { return f.Operation == operation })
	if i < 0 {
		return Fault{}
	}
	fault := s.faults[i]
	if fault.Times--; fault.Times == 0 {
		s.faults = slices.Delete(s.faults, i, i+1)
	}
	return *fault
}

func (f Fault) applyTo(operation func() apiResponse) apiResponse {
	if f.Before != nil {
		f.Before()
	}
	if f.Status != 0 {
		return newErrorResponse(f.Status, f.Code, "Simulated fault")
	}
	result := operation()
	if f.DropResponse {
		panic(http.ErrAbortHandler)
	}
	return result
}
