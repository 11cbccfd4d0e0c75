// Package gitserver serves one repository over HTTPS and SSH, using the git executable as the backend.
package gitserver

import (
	"crypto/ed25519"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	sshd "github.com/gliderlabs/ssh"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/polyfn/polyfn/test/mirror"
)

// Username and Password are the credentials of the HTTPS server. Passphrase decrypts EncryptedKey.
const (
	Username   = "reader"
	Password   = "git-token-1234"
	Passphrase = "open sesame"
)

// Server is a repository whose default branch is main.
type Server struct {
	// Dir is the working tree.
	Dir string
	// HTTPS is the URL for HTTPS clients, which must send Username and Password and trust CABundle.
	HTTPS, CABundle string
	// SSH is the URL for SSH clients, which authenticate with Key. EncryptedKey is Key encrypted with Passphrase.
	SSH, Key, EncryptedKey, KnownHosts string
	// Listings counts the HTTPS requests for refs, and Downloads counts the HTTPS requests for objects.
	Listings, Downloads atomic.Int32

	t testing.TB
}

// Start serves an empty repository on the address host until the test ends.
func Start(t testing.TB, host string) *Server {
	t.Helper()
	s := &Server{t: t, Dir: filepath.Join(t.TempDir(), "repo")}
	require.NoError(t, os.Mkdir(s.Dir, 0o755))
	s.Git("init", "--initial-branch=main")
	s.serveHTTPS(host)
	s.serveSSH(host)
	return s
}

// Git runs git in the working tree and returns its output.
func (s *Server) Git(args ...string) string {
	s.t.Helper()
	command := exec.CommandContext(s.t.Context(), "git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	command.Dir = s.Dir
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	output, err := command.CombinedOutput()
	require.NoError(s.t, err, "%s", output)
	return strings.TrimSpace(string(output))
}

// AllowPartialClones enables object filters and fetching by commit hash, as GitHub and GitLab do.
func (s *Server) AllowPartialClones() {
	s.Git("config", "uploadpack.allowFilter", "true")
	s.Git("config", "uploadpack.allowReachableSHA1InWant", "true")
}

// Commit writes files, commits the whole working tree and returns the commit hash.
func (s *Server) Commit(files map[string]string) string {
	s.t.Helper()
	for name, content := range files {
		path := filepath.Join(s.Dir, name)
		require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(s.t, os.WriteFile(path, []byte(content), 0o644))
	}
	s.Git("add", "--all")
	s.Git("commit", "--allow-empty", "--message=Change")
	return s.Git("rev-parse", "HEAD")
}

func (s *Server) serveHTTPS(host string) {
	git, err := exec.LookPath("git")
	require.NoError(s.t, err)
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + filepath.Dir(s.Dir), "GIT_HTTP_EXPORT_ALL=1"}}
	url, certificate := mirror.ServeWithClusterCA(s.t, host, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != Username || password != Password {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			http.Error(w, "a page that is not for the status", http.StatusUnauthorized)
			return
		}
		if r.Method == http.MethodPost {
			s.Downloads.Add(1)
		} else {
			s.Listings.Add(1)
		}
		backend.ServeHTTP(w, r)
	}))
	s.HTTPS, s.CABundle = url+"/repo", certificate
}

func (s *Server) serveSSH(host string) {
	hostKey, _ := s.newKey()
	userKey, privateKey := s.newKey()
	unencryptedPEM, err := ssh.MarshalPrivateKey(privateKey, "")
	require.NoError(s.t, err)
	encryptedPEM, err := ssh.MarshalPrivateKeyWithPassphrase(privateKey, "", []byte(Passphrase))
	require.NoError(s.t, err)
	listener, err := new(net.ListenConfig).Listen(s.t.Context(), "tcp", net.JoinHostPort(host, "0"))
	require.NoError(s.t, err)

	server := &sshd.Server{
		HostSigners: []sshd.Signer{hostKey},
		Handler:     s.uploadPack,
		PublicKeyHandler: func(ctx sshd.Context, key sshd.PublicKey) bool {
			return ctx.User() == "git" && sshd.KeysEqual(key, userKey.PublicKey())
		},
	}
	go func() { _ = server.Serve(listener) }()
	s.t.Cleanup(func() { _ = server.Close() })
	s.SSH = "ssh://git@" + listener.Addr().String() + "/repo"
	s.Key, s.EncryptedKey = string(pem.EncodeToMemory(unencryptedPEM)), string(pem.EncodeToMemory(encryptedPEM))
	s.KnownHosts = knownhosts.Line([]string{listener.Addr().String()}, hostKey.PublicKey())
}

func (s *Server) uploadPack(session sshd.Session) {
	args := session.Command()
	if len(args) != 2 || args[0] != "git-upload-pack" {
		_ = session.Exit(1)
		return
	}
	command := exec.CommandContext(session.Context(), "git", "upload-pack", "./"+filepath.Base(args[1]))
	command.Dir = filepath.Dir(s.Dir)
	command.Stdout, command.Stderr = session, session.Stderr()
	if stdin, err := command.StdinPipe(); err == nil {
		go func() { _, _ = io.Copy(stdin, session) }()
	}
	_ = command.Run()
	_ = session.Exit(command.ProcessState.ExitCode())
}

func (s *Server) newKey() (ssh.Signer, ed25519.PrivateKey) {
	_, privateKey, err := ed25519.GenerateKey(nil)
	require.NoError(s.t, err)
	signer, err := ssh.NewSignerFromKey(privateKey)
	require.NoError(s.t, err)
	return signer, privateKey
}
