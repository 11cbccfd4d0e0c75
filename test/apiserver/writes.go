package apiserver

import (
	"net/http"
	"slices"
	"sync"

	"k8s.io/client-go/rest"
)

// Writes records a client's requests whose method is not GET.
type Writes struct {
	mu       sync.Mutex
	requests []string
}

// CountWrites returns a copy of config whose writes are recorded.
func CountWrites(config *rest.Config) (*rest.Config, *Writes) {
	recordingConfig, writes := rest.CopyConfig(config), &Writes{}
	recordingConfig.Wrap(func(next http.RoundTripper) http.RoundTripper { return recordingTransport{writes, next} })
	return recordingConfig, writes
}

// All returns each recorded write as "METHOD path".
func (w *Writes) All() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.requests)
}

type recordingTransport struct {
	writes *Writes
	next   http.RoundTripper
}

func (r recordingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		r.writes.mu.Lock()
		r.writes.requests = append(r.writes.requests, request.Method+" "+request.URL.Path)
		r.writes.mu.Unlock()
	}
	return r.next.RoundTrip(request)
}
