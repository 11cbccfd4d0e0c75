package registry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"strconv"
	"syscall"
	"time"
)

// NewProxy returns a handler that forwards requests, with their credentials, to the registry at upstreamAddress.
func NewProxy(upstreamAddress string) http.Handler {
	return &httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			request.Out.URL.Scheme, request.Out.URL.Host = "http", upstreamAddress
		},
		// http.DefaultTransport is not used, because it would send the credentials to an injected HTTP_PROXY.
		Transport: &http.Transport{
			DialContext:           (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
			DisableCompression:    true,
			IdleConnTimeout:       time.Minute,
			ResponseHeaderTimeout: time.Minute,
		},
		ErrorHandler: func(w http.ResponseWriter, request *http.Request, err error) {
			slog.WarnContext(request.Context(), "The registry is unreachable", "address", upstreamAddress, "error", err)
			http.Error(w, fmt.Sprintf("the registry at %s is unreachable: %v", upstreamAddress, err), http.StatusBadGateway)
		},
	}
}

// ListenLoopback listens on port at 127.0.0.1, and at ::1 if the host has that address.
func ListenLoopback(ctx context.Context, port int) ([]net.Listener, error) {
	var config net.ListenConfig
	ipv4, err := config.Listen(ctx, "tcp4", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return nil, err
	}
	ipv6, err := config.Listen(ctx, "tcp6", net.JoinHostPort("::1", strconv.Itoa(port)))
	switch {
	case errors.Is(err, syscall.EADDRNOTAVAIL), errors.Is(err, syscall.EAFNOSUPPORT):
		return []net.Listener{ipv4}, nil
	case err != nil:
		// Another process on [::1]:port would receive the node's pulls.
		return nil, errors.Join(err, ipv4.Close())
	default:
		return []net.Listener{ipv4, ipv6}, nil
	}
}
