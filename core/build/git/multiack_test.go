package git_test

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"testing"

	sshd "github.com/gliderlabs/ssh"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/polyfn/polyfn/core/build/git"
	"github.com/polyfn/polyfn/core/platform/trust"
	"github.com/polyfn/polyfn/test/gitserver"
	"github.com/polyfn/polyfn/test/mirror"
)

// checkMultiACK returns the whole upload-pack request, and whether its first line selects
// multi_ack_detailed, as Azure DevOps requires.
func checkMultiACK(request io.Reader) (replayReader io.Reader, isSelected bool) {
	var consumedBytes bytes.Buffer
	scanner := pktline.NewScanner(io.TeeReader(request, &consumedBytes))
	isSelected = scanner.Scan() && bytes.Contains(scanner.Bytes(), []byte(" multi_ack_detailed"))
	return io.MultiReader(&consumedBytes, request), isSelected
}

func serveStrictHTTPS(t *testing.T, server *gitserver.Server) git.Remote {
	t.Helper()
	backend, err := url.Parse(server.HTTPS)
	require.NoError(t, err)
	proxy := &httputil.ReverseProxy{
		Rewrite:   func(request *httputil.ProxyRequest) { request.SetURL(backend) },
		Transport: trust.NewTransport(&http.Transport{DisableKeepAlives: true}, server.CABundle),
	}
	remote := newHTTPSRemote(server)
	remote.URL, remote.CABundle = mirror.ServeTLS(t, loopback, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			replayReader, isSelected := checkMultiACK(r.Body)
			if !isSelected {
				http.Error(w, "clients must support multi-ack", http.StatusBadRequest)
				return
			}
			r.Body = io.NopCloser(replayReader)
		}
		proxy.ServeHTTP(w, r)
	}))
	return remote
}

func serveStrictSSH(t *testing.T, server *gitserver.Server) git.Remote {
	t.Helper()
	key, err := ssh.ParsePrivateKey([]byte(server.Key))
	require.NoError(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", net.JoinHostPort(loopback, "0"))
	require.NoError(t, err)
	sshServer := &sshd.Server{
		HostSigners:      []sshd.Signer{key},
		PublicKeyHandler: func(_ sshd.Context, clientKey sshd.PublicKey) bool { return sshd.KeysEqual(clientKey, key.PublicKey()) },
		Handler: func(session sshd.Session) {
			command := exec.CommandContext(session.Context(), "git", "upload-pack", ".")
			command.Dir, command.Stdout = server.Dir, session
			stdin, err := command.StdinPipe()
			if err != nil {
				return
			}
			go func() {
				defer stdin.Close()
				if replayReader, isSelected := checkMultiACK(session); isSelected {
					_, _ = io.Copy(stdin, replayReader)
				}
			}()
			_ = command.Run()
		},
	}
	go func() { _ = sshServer.Serve(listener) }()
	t.Cleanup(func() { _ = sshServer.Close() })
	address := listener.Addr().String()
	remote := newSSHRemote(server)
	remote.URL, remote.Credentials.KnownHosts = "ssh://git@"+address+"/repo", knownhosts.Line([]string{address}, key.PublicKey())
	return remote
}

func TestCheckout_ServerRequiresMultiACKDetailed(t *testing.T) {
	t.Parallel()
	server := gitserver.Start(t, loopback)
	ancestor := server.Commit(map[string]string{"fn/handler.js": "first"})
	head := server.Commit(map[string]string{"fn/handler.js": "second"})
	remotes := map[string]git.Remote{"HTTPS": serveStrictHTTPS(t, server), "SSH": serveStrictSSH(t, server)}

	for _, partialClones := range []bool{false, true} {
		if partialClones {
			server.AllowPartialClones()
		}
		for protocol, remote := range remotes {
			for _, commit := range []string{head, ancestor} {
				tree, err := remote.Checkout(t.Context(), commit, "fn", t.TempDir(), git.DefaultLimits())
				if assert.NoError(t, err, "%s, partialClones=%t", protocol, partialClones) {
					assert.Equal(t, server.Git("rev-parse", commit+":fn"), tree)
				}
			}
		}
	}
}
