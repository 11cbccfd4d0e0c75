// Package ocisim simulates OCI Functions for the real SDK: the management API with its work requests,
// limits and failures, and the invoke API backed by real containers.
//
// It shares no code or types with the SDK, so that a bug in one cannot mask a bug in the other.
package ocisim

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	basePath = "/20260325"
	// maxPayload is OCI's size limit for a request or response body.
	maxPayload = 6 << 20
)

// Options configure a Simulator. The zero value has no latency, the default tenancy limits, and no
// registry or container runtime.
type Options struct {
	// Registry is the region's registry, the only one in which images are resolved.
	Registry Registry
	// Runtime runs the containers of functions. If it is nil, every invocation fails.
	Runtime Runtime
	// Latency delays every management request.
	Latency time.Duration
	// RateLimit is the number of management requests allowed per second, and the burst size. Zero disables it.
	RateLimit int
	// MaxApplications and MaxFunctions replace the tenancy's limits of 20 and 500.
	MaxApplications, MaxFunctions int
	// DefaultTags are added to every new resource along with Oracle-Tags, like a compartment's tag defaults.
	DefaultTags map[string]map[string]string
}

// Simulator is one region of one tenancy. Close it to stop its containers.
type Simulator struct {
	options    Options
	mux        *http.ServeMux
	limiter    *rate.Limiter
	containers *containerManager

	mu              sync.Mutex
	keys            map[string]*rsa.PublicKey
	resources       map[string]*resource
	deniedIDs       map[string]bool
	workRequests    map[string]*workRequest
	pendingWork     []*workRequest
	workBehavior    WorkRequestBehavior
	faults          []*Fault
	requestCounts   map[Operation]int
	throttledCounts map[Operation]int
}

// New returns a simulator that trusts no key yet.
func New(options Options) *Simulator {
	s := &Simulator{
		options:         options,
		mux:             http.NewServeMux(),
		limiter:         rate.NewLimiter(rate.Inf, 0),
		containers:      newContainerManager(options.Runtime),
		keys:            map[string]*rsa.PublicKey{},
		resources:       map[string]*resource{},
		deniedIDs:       map[string]bool{},
		workRequests:    map[string]*workRequest{},
		requestCounts:   map[Operation]int{},
		throttledCounts: map[Operation]int{},
	}
	if options.RateLimit > 0 {
		s.limiter = rate.NewLimiter(rate.Limit(options.RateLimit), options.RateLimit)
	}
	for _, k := range []*kind{applications, functions} {
		e := endpoint{s, k}
		s.registerOperation("POST", k.path, "Create"+k.name, e.createResource)
		s.registerOperation("GET", k.path, "List"+k.name+"s", e.listResources)
		s.registerOperation("GET", k.path+"/{id}", "Get"+k.name, e.getResource)
		s.registerOperation("PUT", k.path+"/{id}", "Update"+k.name, e.updateResource)
		s.registerOperation("DELETE", k.path+"/{id}", "Delete"+k.name, e.deleteResource)
	}
	s.registerOperation("POST", "/applications/{id}/actions/changeCompartment", "ChangeApplicationCompartment", s.changeCompartment)
	s.registerOperation("GET", "/workRequests/{id}", "GetWorkRequest", s.getWorkRequest)
	s.registerOperation("GET", "/workRequests/{id}/errors", "ListWorkRequestErrors", s.listWorkRequestErrors)
	s.registerOperation("POST", "/functions/{id}/actions/invoke", string(invokeFunction), s.invokeContainer)
	return s
}

// ServeHTTP serves both the management and the invoke API.
func (s *Simulator) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

// Close stops all containers and waits for them to exit.
func (s *Simulator) Close() { s.containers.close() }

// apiRequest is an HTTP request with its buffered body.
type apiRequest struct {
	*http.Request
	body []byte
}

type apiResponse struct {
	status int
	header http.Header
	body   []byte
}

func (s *Simulator) registerOperation(method, path, name string, handler func(apiRequest) apiResponse) {
	s.mux.HandleFunc(method+" "+basePath+path, func(w http.ResponseWriter, r *http.Request) {
		result := s.handleRequest(Operation(name), r, handler)
		maps.Copy(w.Header(), result.header)
		w.Header().Set("Opc-Request-Id", rand.Text())
		w.WriteHeader(result.status)
		_, _ = w.Write(result.body) // The client may have disconnected.
	})
}

func (s *Simulator) handleRequest(operation Operation, r *http.Request, handler func(apiRequest) apiResponse) apiResponse {
	body, err := io.ReadAll(io.LimitReader(r.Body, maxPayload+1))
	switch {
	case err != nil:
		return newInvalidParameterResponse("reading the body: %v", err)
	case len(body) > maxPayload:
		return newErrorResponse(http.StatusRequestEntityTooLarge, "FunctionInvokeRequestContentTooLarge", "Request content too large")
	}
	c := apiRequest{r, body}
	fault := s.recordRequest(operation)
	if operation != invokeFunction {
		isAdmitted := s.admitRequest(operation)
		time.Sleep(s.options.Latency)
		if !isAdmitted {
			return newErrorResponse(http.StatusTooManyRequests, "TooManyRequests", "Too many requests for the tenancy")
		}
	}
	if err := s.verifySignature(c); err != nil {
		return newErrorResponse(http.StatusUnauthorized, "NotAuthenticated", "The request could not be authenticated: %v", err)
	}
	s.finishDueWork()
	return fault.applyTo(func() apiResponse { return handler(c) })
}

func newJSONResponse(status int, value any) apiResponse {
	body, err := json.Marshal(value)
	if err != nil {
		panic(err) // Responses contain only JSON-compatible values.
	}
	return apiResponse{status, http.Header{"Content-Type": {"application/json"}}, body}
}

func newEmptyResponse(status int) apiResponse {
	return apiResponse{status: status, header: http.Header{}}
}

func (r apiResponse) withHeader(header, value string) apiResponse {
	r.header.Set(header, value)
	return r
}

func newErrorResponse(status int, code, format string, args ...any) apiResponse {
	return newJSONResponse(status, map[string]string{"code": code, "message": fmt.Sprintf(format, args...)})
}

func newInvalidParameterResponse(format string, args ...any) apiResponse {
	return newErrorResponse(http.StatusBadRequest, "InvalidParameter", format, args...)
}

func newNotFoundResponse() apiResponse {
	return newErrorResponse(http.StatusNotFound, "NotAuthorizedOrNotFound", "Authorization failed or requested resource not found.")
}

func newID(kind string) string { return "ocid1." + kind + ".oc1.sim." + strings.ToLower(rand.Text()) }

func formatCurrentTime() string { return time.Now().UTC().Format("2006-01-02T15:04:05.000Z") }
