// Package git reads Function sources from git servers. It polls by listing references, which is cheap for any
// repository size, and downloads objects only to check out one directory of one commit.
package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/plumbing/transport/file"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	"golang.org/x/net/http/httpproxy"

	"github.com/polyfn/polyfn/core/platform/netguard"
	"github.com/polyfn/polyfn/core/platform/trust"
)

// Remote is a repository and its connection settings. Equal remotes share one poll.
type Remote struct {
	URL         string
	Credentials Credentials
	// CABundle holds PEM certificates that are trusted in addition to the system roots.
	CABundle string
	// Proxy, if not empty, overrides the proxy environment variables of this process.
	Proxy httpproxy.Config
	// AllowLocal permits local files and addresses.
	AllowLocal bool
}

// InvalidSourceError is a non-retryable error: the URL or the commit must change.
type InvalidSourceError struct{ error }

func (r InvalidSourceError) Unwrap() error { return r.error }

func newInvalidSourceError(format string, args ...any) error {
	return InvalidSourceError{fmt.Errorf(format, args...)}
}

// session is the client side of the git-upload-pack protocol.
type session interface {
	AdvertisedReferencesContext(context.Context) (*packp.AdvRefs, error)
	UploadPack(context.Context, *packp.UploadPackRequest) (*packp.UploadPackResponse, error)
	io.Closer
}

type dialFunc func(address string) (net.Conn, error)

// Validate rejects an invalid URL, or credentials that do not match its protocol. It opens no connection.
func (r Remote) Validate() error {
	_, err := r.parseEndpoint()
	return err
}

func (r Remote) parseEndpoint() (*transport.Endpoint, error) {
	endpoint, err := transport.NewEndpoint(r.URL)
	switch {
	case err != nil:
		return nil, newInvalidSourceError("the git URL is malformed") // err may quote a password from the URL.
	case endpoint.Password != "":
		return nil, newInvalidSourceError("the git URL contains a password: move it to a Secret and name that in auth")
	}
	switch endpoint.Protocol {
	case "https", "http":
		if r.Credentials.PrivateKey != "" {
			return nil, newInvalidSourceError("auth type key needs an SSH URL, such as git@host:team/repo.git")
		}
	case "ssh":
		if r.Credentials.PrivateKey == "" {
			return nil, newInvalidSourceError("an SSH URL needs auth of type key")
		}
	case "file":
		if !r.AllowLocal {
			return nil, newInvalidSourceError("the git URL is neither HTTPS nor SSH, so it names a file: %w", netguard.ErrLocal)
		}
	default:
		return nil, newInvalidSourceError("the git URL must be HTTPS or SSH, not %s", endpoint.Protocol)
	}
	return endpoint, nil
}

// runSession calls callback with a session that is bound to ctx and receives at most maxBytes.
func (r Remote) runSession(ctx context.Context, maxBytes int64, callback func(session, *packp.AdvRefs) error) (err error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer func() {
		if err != nil { // The transports report an abort as a broken connection.
			err = cmp.Or(context.Cause(ctx), sanitizeError(err))
		}
		abort(nil)
	}()
	dialAddress := func(address string) (net.Conn, error) {
		conn, err := netguard.NewDialer(r.AllowLocal).DialContext(ctx, "tcp", address)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		return &limitedConn{Conn: conn, maxBytes: maxBytes, abort: abort}, nil
	}
	activeSession, err := r.openSession(dialAddress)
	if err != nil {
		return err
	}
	defer activeSession.Close()
	advertisedRefs, err := activeSession.AdvertisedReferencesContext(ctx)
	if err != nil {
		return err
	}
	return callback(activeSession, advertisedRefs)
}

func (r Remote) openSession(dialAddress dialFunc) (session, error) {
	endpoint, err := r.parseEndpoint()
	if err != nil {
		return nil, err
	}
	switch endpoint.Protocol {
	case "ssh":
		return openSSH(dialAddress, endpoint, r.Credentials)
	case "file":
		return file.DefaultClient.NewUploadPackSession(endpoint, nil)
	default:
		return r.openHTTP(dialAddress, endpoint)
	}
}

func (r Remote) openHTTP(dialAddress dialFunc, endpoint *transport.Endpoint) (session, error) {
	client := netguard.NewTransport(r.AllowLocal)
	client.DialContext = func(_ context.Context, _, address string) (net.Conn, error) { return dialAddress(address) }
	if r.Proxy != (httpproxy.Config{}) {
		selectProxy := r.Proxy.ProxyFunc()
		client.Proxy = func(request *http.Request) (*url.URL, error) { return selectProxy(request.URL) }
		if !r.AllowLocal {
			client.Proxy = netguard.WrapProxy(client.Proxy)
		}
	}
	var auth transport.AuthMethod
	if r.Credentials.Password != "" {
		auth = &githttp.BasicAuth{Username: r.Credentials.Username, Password: r.Credentials.Password}
	}
	return githttp.NewClient(&http.Client{Transport: trust.NewTransport(client, r.CABundle)}).NewUploadPackSession(endpoint, auth)
}

// sanitizeError removes the response bodies that go-git quotes: the server may not be a git server, and its content
// must not appear in the Function's status.
func sanitizeError(err error) error {
	switch {
	case errors.Is(err, transport.ErrAuthenticationRequired):
		return errors.New("authentication failed: the repository is private or missing, or the credentials are wrong")
	case errors.Is(err, transport.ErrAuthorizationFailed):
		return errors.New("the credentials may not read the repository")
	case errors.Is(err, transport.ErrRepositoryNotFound):
		return transport.ErrRepositoryNotFound
	}
	if _, ok := errors.AsType[*packp.ErrUnexpectedData](err); ok || errors.Is(err, pktline.ErrInvalidPktLen) {
		return errors.New("the server does not respond as a git server")
	}
	return err
}

type limitedConn struct {
	net.Conn
	maxBytes, receivedBytes int64
	abort                   context.CancelCauseFunc
}

func (c *limitedConn) Read(p []byte) (int, error) {
	if c.receivedBytes > c.maxBytes {
		c.abort(newInvalidSourceError("the repository is too large: the download passed %d MiB", c.maxBytes>>20))
		return 0, net.ErrClosed
	}
	n, err := c.Conn.Read(p)
	c.receivedBytes += int64(n)
	return n, err
}
