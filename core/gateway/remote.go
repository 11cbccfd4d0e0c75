package gateway

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
)

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// newRemoteTransport returns the RoundTripper for a service that does its own load balancing and scaling.
func (g *Gateway) newRemoteTransport(remote routing.RemoteUpstream) http.RoundTripper {
	baseURL, err := url.Parse(remote.URL)
	transport := g.defaultTransport
	if newTransport := g.options.Transports[remote.Transport]; newTransport != nil {
		transport = newTransport(remote)
	} else if remote.Transport != "" {
		err = fmt.Errorf("this gateway has no transport %q", remote.Transport)
	}
	return roundTripFunc(func(request *http.Request) (*http.Response, error) {
		if err != nil {
			return nil, err
		}
		target := request.URL
		target.Scheme, target.Host, target.Opaque = baseURL.Scheme, baseURL.Host, ""
		if remote.Transport == "" {
			request.Host = baseURL.Host
			target.Path = strings.TrimSuffix(baseURL.Path, "/") + target.Path
			target.RawPath = strings.TrimSuffix(baseURL.EscapedPath(), "/") + target.RawPath
		}
		return transport.RoundTrip(request)
	})
}

// roundTripWithTimeout applies timeout to the response's header, but not to its body.
func roundTripWithTimeout(timeout time.Duration, transport http.RoundTripper, request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(request.Context()) // ctx is released when the request's context is canceled.
	timer := time.AfterFunc(timeout, cancel)
	response, err := transport.RoundTrip(request.WithContext(ctx))
	if timer.Stop() {
		return response, err
	}
	if err == nil {
		_ = response.Body.Close()
	}
	return nil, os.ErrDeadlineExceeded
}
