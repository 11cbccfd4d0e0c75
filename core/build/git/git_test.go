package git_test

import (
	"crypto/rand"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/core/build/git"
	"github.com/polyfn/polyfn/core/platform/netguard"
	"github.com/polyfn/polyfn/test/gitserver"
	"github.com/polyfn/polyfn/test/mirror"
	"github.com/polyfn/polyfn/test/testutil"
)

const loopback = "127.0.0.1"

func newHTTPSRemote(s *gitserver.Server) git.Remote {
	credentials := git.Credentials{Username: gitserver.Username, Password: gitserver.Password}
	return git.Remote{URL: s.HTTPS, Credentials: credentials, CABundle: s.CABundle, AllowLocal: true}
}

func newSSHRemote(s *gitserver.Server) git.Remote {
	return git.Remote{URL: s.SSH, Credentials: git.Credentials{PrivateKey: s.Key, KnownHosts: s.KnownHosts}, AllowLocal: true}
}

func TestCheckout_SupportsEveryReferenceKind(t *testing.T) {
	t.Parallel()
	server := gitserver.Start(t, loopback)
	untaggedCommit := server.Commit(map[string]string{"fn/.version": "untagged", "other/file": "x"})
	server.Commit(map[string]string{"fn/.version": "annotated"})
	server.Git("tag", "--annotate", "--message=Release", "v1")
	server.Commit(map[string]string{"fn/.version": "light"})
	server.Git("tag", "v2")
	server.Git("branch", "release/old")
	server.Commit(map[string]string{"fn/.version": "tip"})

	for name, remote := range map[string]git.Remote{"HTTPS": newHTTPSRemote(server), "SSH": newSSHRemote(server), "file": {URL: server.Dir, AllowLocal: true}} {
		t.Run(name, func(t *testing.T) {
			refs, err := remote.List(t.Context())
			require.NoError(t, err)
			for reference, expected := range map[string]string{
				"": "tip", "main": "tip", "refs/heads/main": "tip", "release/old": "light", "v2": "light", "v1": "annotated",
				strings.ToUpper(untaggedCommit): "untagged",
			} {
				commit, ok := git.ParseCommit(reference)
				if !ok {
					commit, err = refs.ResolveCommit(reference)
					require.NoError(t, err)
				}
				dir := t.TempDir()
				tree, err := remote.Checkout(t.Context(), commit, "fn", dir, git.DefaultLimits())
				require.NoError(t, err, reference)
				assert.Equal(t, server.Git("rev-parse", commit+":fn"), tree)
				actual, err := os.ReadFile(filepath.Join(dir, ".version"))
				require.NoError(t, err)
				assert.Equal(t, expected, string(actual))
				assert.NoDirExists(t, filepath.Join(dir, "other"))
			}
		})
	}
}

func TestReadCredentials_AcceptsSecretFormats(t *testing.T) {
	t.Parallel()
	server := gitserver.Start(t, loopback)
	server.Commit(nil)
	knownHosts := []byte(server.KnownHosts)
	for name, data := range map[string]map[string][]byte{
		"ssh-auth":     {"ssh-privatekey": []byte(server.Key), "known_hosts": knownHosts},
		"Kyma":         {"key": []byte(server.EncryptedKey), "password": []byte(gitserver.Passphrase + "\n"), "known_hosts": knownHosts},
		"from Windows": {"key": []byte("\ufeff" + strings.ReplaceAll(server.Key, "\n", "\r\n")), "known_hosts": []byte(server.KnownHosts + "\r\n")},
	} {
		credentials, err := git.ReadCredentials("key", data)
		require.NoError(t, err, name)
		_, err = git.Remote{URL: server.SSH, Credentials: credentials, AllowLocal: true}.List(t.Context())
		require.NoError(t, err, name)
	}
	_, err := git.ReadCredentials("key", map[string][]byte{"id_rsa": []byte(server.Key)})
	require.ErrorContains(t, err, "ssh-privatekey")
	_, err = git.ReadCredentials("basic", map[string][]byte{"token": []byte("x")})
	require.ErrorContains(t, err, "password")
}

func TestList_ErrorIncludesCause(t *testing.T) {
	t.Parallel()
	server, otherServer := gitserver.Start(t, loopback), gitserver.Start(t, loopback)
	server.Commit(nil)
	nonGitURL := mirror.Serve(t, loopback, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte("a page that is not for the status"))
	}))
	modifyRemote := func(remote git.Remote, mutate func(*git.Remote)) git.Remote {
		mutate(&remote)
		return remote
	}
	host, _, _ := strings.Cut(server.KnownHosts, " ")
	_, otherKey, _ := strings.Cut(otherServer.KnownHosts, " ")
	for expected, remote := range map[string]git.Remote{
		"authentication failed":   modifyRemote(newHTTPSRemote(server), func(r *git.Remote) { r.Credentials.Password = "wrong" }),
		"repository not found":    modifyRemote(newHTTPSRemote(server), func(r *git.Remote) { r.URL += "-typo" }),
		"unknown authority":       modifyRemote(newHTTPSRemote(server), func(r *git.Remote) { r.CABundle = "" }),
		"is empty":                newHTTPSRemote(otherServer),
		"not respond as a git":    {URL: nonGitURL, AllowLocal: true},
		"unable to authenticate":  modifyRemote(newSSHRemote(server), func(r *git.Remote) { r.Credentials.PrivateKey = otherServer.Key }),
		"passphrase":              modifyRemote(newSSHRemote(server), func(r *git.Remote) { r.Credentials.PrivateKey = server.EncryptedKey }),
		"not appear to be a git":  modifyRemote(newSSHRemote(server), func(r *git.Remote) { r.URL += "-typo" }),
		server.KnownHosts:         modifyRemote(newSSHRemote(server), func(r *git.Remote) { r.Credentials.KnownHosts = "" }),
		"differs from the one in": modifyRemote(newSSHRemote(server), func(r *git.Remote) { r.Credentials.KnownHosts = host + " " + otherKey }),
		"read known_hosts":        modifyRemote(newSSHRemote(server), func(r *git.Remote) { r.Credentials.KnownHosts = "nonsense" }),
	} {
		_, err := remote.List(t.Context())
		require.ErrorContains(t, err, expected)
		assert.NotContains(t, err.Error(), "not for the status")
		_, secondErr := remote.List(t.Context())
		assert.EqualError(t, secondErr, err.Error(), "a message that changes would be written at every poll")
	}
}

func TestValidate_RejectsInvalidURLs(t *testing.T) {
	t.Parallel()
	for url, expected := range map[string]string{
		"https://me:hunter2@git.example.com/repo": "contains a password",
		"https://me:hunter2@git example/repo":     "malformed",
		"git@git.example.com:team/repo.git":       "needs auth of type key",
		"git://git.example.com/repo":              "must be HTTPS or SSH",
		"file:///srv/repo":                        netguard.ErrLocal.Error(),
		"git.example.com/repo":                    "neither HTTPS nor SSH",
	} {
		err := git.Remote{URL: url}.Validate()
		require.ErrorContains(t, err, expected)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestCheckout_RejectsInvalidTrees(t *testing.T) {
	t.Parallel()
	server := gitserver.Start(t, loopback)
	server.Commit(map[string]string{
		"inside/lib/a.js": "a", "out/a": "", "absolute/a": "", "chained/a": "", "many/a": "", "many/b": "", "many/c/d": "", "many/e": "",
		"large/zeros": strings.Repeat("0", 2<<20),
	})
	for link, target := range map[string]string{
		"inside/b.js": "lib/a.js", "out/link": "../inside", "absolute/link": "/nowhere", "chained/here": ".", "chained/link": "here/..",
	} {
		require.NoError(t, os.Symlink(target, filepath.Join(server.Dir, link)))
	}
	commit, limits := server.Commit(nil), git.Limits{Download: 1 << 20, Bytes: 1 << 20, Files: 4}

	_, err := newHTTPSRemote(server).Checkout(t.Context(), commit, "inside", t.TempDir(), limits)
	require.NoError(t, err)
	for baseDir, expected := range map[string]string{
		"out": "does not stay inside", "absolute": "does not stay inside", "chained": "does not stay inside",
		"many": "more than 4 files", "large": "larger than 1 MiB", "missing": "is not a directory", "many/a": "is not a directory",
	} {
		_, err := newHTTPSRemote(server).Checkout(t.Context(), commit, baseDir, t.TempDir(), limits)
		require.ErrorContains(t, err, expected, baseDir)
		assert.ErrorAs(t, err, new(git.InvalidSourceError))
	}

	_, err = newHTTPSRemote(server).Checkout(t.Context(), strings.Repeat("ab", 20), "", t.TempDir(), limits)
	require.ErrorContains(t, err, "has no commit")

	randomBytes := make([]byte, 4<<20)
	_, _ = rand.Read(randomBytes)
	commit = server.Commit(map[string]string{"noise": string(randomBytes)})
	for _, remote := range []git.Remote{newHTTPSRemote(server), newSSHRemote(server)} {
		_, err = remote.Checkout(t.Context(), commit, "inside", t.TempDir(), limits)
		require.ErrorContains(t, err, "too large", remote.URL)
		assert.ErrorAs(t, err, new(git.InvalidSourceError))
	}
}

func TestCheckout_PartialCloneDownloadsOnlyBaseDir(t *testing.T) {
	t.Parallel()
	server, randomBytes := gitserver.Start(t, loopback), make([]byte, 4<<20)
	server.AllowPartialClones()
	_, _ = rand.Read(randomBytes)
	commit := server.Commit(map[string]string{"assets/noise": string(randomBytes), "apps/fn/lib/a.js": "old"})
	server.Commit(map[string]string{"apps/fn/lib/a.js": "new"})
	limits := git.DefaultLimits()
	limits.Download = 1 << 20

	for _, remote := range []git.Remote{newHTTPSRemote(server), newSSHRemote(server)} {
		dir := t.TempDir()
		_, err := remote.Checkout(t.Context(), commit, "apps/fn", dir, limits)
		require.NoError(t, err, remote.URL)
		actual, err := os.ReadFile(filepath.Join(dir, "lib", "a.js"))
		require.NoError(t, err)
		assert.Equal(t, "old", string(actual))
		for baseDir, expected := range map[string]string{"assets": "too large", "": "too large", "missing": "is not a directory"} {
			_, err = remote.Checkout(t.Context(), commit, baseDir, t.TempDir(), limits)
			require.ErrorContains(t, err, expected)
			assert.ErrorAs(t, err, new(git.InvalidSourceError))
		}
	}
}

func TestPoller_SharesPollWithoutDownloading(t *testing.T) {
	t.Parallel()
	server := gitserver.Start(t, loopback)
	firstCommit := server.Commit(nil)
	server.Git("branch", "stable")
	const subscriberCount = 50
	var notifyCounts [subscriberCount]atomic.Int32
	poller := git.NewPoller(t.Context(), func(id int) { notifyCounts[id].Add(1) })
	getReference := func(id int) string { return []string{"stable", "main"}[min(id, 1)] }
	newResolvedCondition := func(stableCommit, mainCommit string) func() bool {
		return func() bool {
			allResolved := true
			for id := range subscriberCount {
				commit, _ := poller.ResolveCommit(id, git.PollRequest{Remote: newHTTPSRemote(server), Reference: getReference(id), Interval: time.Second})
				allResolved = allResolved && commit == map[string]string{"stable": stableCommit, "main": mainCommit}[getReference(id)] && notifyCounts[id].Load() > 0
			}
			return allResolved
		}
	}
	testutil.WaitUntilTrue(t, newResolvedCondition(firstCommit, firstCommit))
	testutil.WaitUntilTrue(t, newResolvedCondition(firstCommit, server.Commit(nil)))

	assert.Less(t, server.Listings.Load(), int32(subscriberCount/2))
	assert.Zero(t, server.Downloads.Load())
	assert.EqualValues(t, 1, notifyCounts[0].Load(), "a subscriber to an unchanged branch must be notified only once")
}

func TestPoller_UnresponsiveServerDoesNotBlockOthers(t *testing.T) {
	t.Parallel()
	server := gitserver.Start(t, loopback)
	expected := server.Commit(nil)
	unresponsiveURL := mirror.Serve(t, loopback, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	poller := git.NewPoller(t.Context(), func(string) {})
	require.Eventually(t, func() bool {
		_, err := poller.ResolveCommit("stuck", git.PollRequest{Remote: git.Remote{URL: unresponsiveURL, AllowLocal: true}, Interval: time.Hour})
		commit, _ := poller.ResolveCommit("fine", git.PollRequest{Remote: newHTTPSRemote(server), Interval: time.Hour})
		return errors.Is(err, git.ErrPending) && commit == expected
	}, 25*time.Second, 10*time.Millisecond)
}
