package faults

import (
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/polyfn/polyfn/test/harness"
)

// maxWatchLag is the maximum delay of a watch event.
const maxWatchLag = 300 * time.Millisecond

var namespacePattern = regexp.MustCompile(`/namespaces/([^/]+)/`)

// faultKind is the fault injected into one write request.
type faultKind int

const (
	noFault faultKind = iota
	faultRejectRequest
	// faultDropResponse forwards the write, but returns an error to the controller.
	faultDropResponse
	// faultBlockRequest rejects this and every later write, which simulates a crashed controller.
	faultBlockRequest
)

// faultSchedule selects the fault for each write in a namespace. It rejects write faultIndex, drops the response
// to write faultIndex+1, forwards the next two writes, and blocks all later writes. Consecutive values of
// faultIndex thus inject each faultKind at every write.
type faultSchedule struct {
	faultIndex, writeCount int
}

func (schedule *faultSchedule) selectNextFault() faultKind {
	schedule.writeCount++
	switch offset := schedule.writeCount - schedule.faultIndex; {
	case offset == 0:
		return faultRejectRequest
	case offset == 1:
		return faultDropResponse
	case offset > 3:
		return faultBlockRequest
	default:
		return noFault
	}
}

func (schedule *faultSchedule) isBlocking() bool { return schedule.writeCount-schedule.faultIndex > 3 }

// faultInjector is a reverse proxy between the controller and the API server. It forwards the
// controller's credentials and adds none.
type faultInjector struct {
	proxy *httputil.ReverseProxy

	mu        sync.Mutex
	schedules map[string]*faultSchedule
}

func startFaultInjector(s *harness.TestNamespace) *faultInjector {
	s.T.Helper()
	upstream, err := url.Parse(s.Config.Host)
	require.NoError(s.T, err)
	injector := &faultInjector{proxy: &httputil.ReverseProxy{
		Rewrite:        func(r *httputil.ProxyRequest) { r.SetURL(upstream) },
		ModifyResponse: delayWatchEvents,
		FlushInterval:  -1,
		ErrorHandler:   func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}}
	injector.proxy.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(s.Config))
	require.NoError(s.T, err)

	nodeAddress := harness.RequireNodeAddress(s.T)
	listener, err := new(net.ListenConfig).Listen(s.T.Context(), "tcp", nodeAddress+":0")
	require.NoError(s.T, err)
	server, stateDir := &http.Server{Handler: injector, ReadHeaderTimeout: time.Minute}, filepath.Dir(s.Kubeconfig)
	go func() {
		_ = server.ServeTLS(listener, filepath.Join(stateDir, "tls.crt"), filepath.Join(stateDir, "tls.key"))
	}()
	s.T.Cleanup(func() { _ = server.Close() })

	component{s, "controller"}.patchTemporarily(func(spec *appsv1.DeploymentSpec) {
		container := &spec.Template.Spec.Containers[0]
		spec.Replicas, container.Env = new(int32(1)), append(container.Env,
			corev1.EnvVar{Name: "KUBERNETES_SERVICE_HOST", Value: nodeAddress},
			corev1.EnvVar{Name: "KUBERNETES_SERVICE_PORT", Value: strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)})
	})
	return injector
}

func (injector *faultInjector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch injector.selectFault(r) {
	case noFault:
		injector.proxy.ServeHTTP(w, r)
		return
	case faultDropResponse:
		injector.proxy.ServeHTTP(httptest.NewRecorder(), r)
	case faultRejectRequest, faultBlockRequest:
	}
	http.Error(w, "injected fault", http.StatusInternalServerError)
}

func (injector *faultInjector) selectFault(r *http.Request) faultKind {
	match := namespacePattern.FindStringSubmatch(r.URL.Path)
	if match == nil || r.Method == http.MethodGet || strings.Contains(r.URL.Path, "/events") {
		return noFault
	}
	injector.mu.Lock()
	defer injector.mu.Unlock()
	if schedule := injector.schedules[match[1]]; schedule != nil {
		return schedule.selectNextFault()
	}
	return noFault
}

// setSchedules replaces the fault schedules, which are keyed by namespace.
func (injector *faultInjector) setSchedules(schedules map[string]*faultSchedule) {
	injector.mu.Lock()
	defer injector.mu.Unlock()
	injector.schedules = schedules
}

func (injector *faultInjector) isBlocking(namespace string) bool {
	injector.mu.Lock()
	defer injector.mu.Unlock()
	return injector.schedules[namespace].isBlocking()
}

func delayWatchEvents(response *http.Response) error {
	if response.Request.URL.Query().Has("watch") {
		response.Body = delayedReader{response.Body}
	}
	return nil
}

type delayedReader struct{ io.ReadCloser }

func (l delayedReader) Read(buffer []byte) (int, error) {
	n, err := l.ReadCloser.Read(buffer)
	if n < len(buffer) { // A full read is part of a backlog, which has already been delayed.
		time.Sleep(rand.N(maxWatchLag))
	}
	return n, err
}
