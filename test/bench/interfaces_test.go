package bench

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/test/gitserver"
	"github.com/polyfn/polyfn/test/harness"
	"github.com/polyfn/polyfn/test/issuer"
)

// startDev starts polyfn dev, sets KUBECONFIG to its kubeconfig and returns a new namespace.
func startDev(b *testing.B) *harness.TestNamespace {
	b.Helper()
	dev, err := harness.StartDev(b.TempDir())
	require.NoError(b, err)
	b.Cleanup(func() { assert.NoError(b, dev.Stop()) })
	b.Setenv("KUBECONFIG", dev.Kubeconfig)
	b.Setenv("KUBECACHEDIR", b.TempDir())
	return dev.NewNamespace(b)
}

// measureMedians runs actions alternately, roundCount times after one warm-up round, and returns each median duration
// in milliseconds.
func measureMedians(roundCount int, actions ...func(round int)) []float64 {
	samples := make([][]time.Duration, len(actions))
	for round := range roundCount + 1 {
		for i, action := range actions {
			start := time.Now()
			action(round)
			samples[i] = append(samples[i], time.Since(start))
		}
	}
	results := make([]float64, len(actions))
	for i := range actions {
		results[i] = Millis(Percentile(samples[i][1:], 50))
	}
	return results
}

func writeTempFile(b *testing.B, name, content string) string {
	b.Helper()
	file := filepath.Join(b.TempDir(), name)
	require.NoError(b, os.WriteFile(file, []byte(content), 0o600))
	return file
}

// BenchmarkInterfaces runs the same operations through kubectl or curl, the command line and MCP.
func BenchmarkInterfaces(b *testing.B) {
	s, polyfn := startDev(b), Build(b, "cmd/polyfn")
	session, err := mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil).
		Connect(b.Context(), &mcp.CommandTransport{Command: exec.Command(polyfn, "mcp", "--namespace", s.Namespace)}, nil)
	require.NoError(b, err)
	defer session.Close()
	callTool := func(name string, arguments map[string]any) {
		result, err := session.CallTool(b.Context(), &mcp.CallToolParams{Name: name, Arguments: arguments})
		require.NoError(b, err)
		require.False(b, result.IsError, "%v", result.Content)
	}
	writeManifest := func(name string) string {
		fn := harness.NewNodeFunction(name, "return 'ok'")
		fn.SetGroupVersionKind(v1alpha2.GroupVersion.WithKind(v1alpha2.FunctionKind))
		text, err := json.Marshal(fn)
		require.NoError(b, err)
		return writeTempFile(b, "function.json", string(text))
	}

	deployMillis := measureMedians(7, func(n int) {
		s.Kubectl("apply", "-f", writeManifest(fmt.Sprint("kubectl-", n)))
		s.Kubectl("wait", "--for=condition=Ready", fmt.Sprint("function/kubectl-", n))
	}, func(n int) {
		Run(b, polyfn, "deploy", "--namespace", s.Namespace, writeManifest(fmt.Sprint("cli-", n)))
	}, func(n int) {
		callTool("create_function", map[string]any{"name": fmt.Sprint("mcp-", n), "spec": harness.NewNodeFunction("", "return 'ok'").Spec})
	})
	rows := []Row{
		{Measure: "polyfn deploy, vs. kubectl apply and wait", Polyfn: deployMillis[1], Peer: deployMillis[0]},
		{Measure: "MCP create_function, vs. the same", Polyfn: deployMillis[2], Peer: deployMillis[0]},
	}

	url := s.Deploy(harness.NewNodeFunction("sink", "return event.rawBody?.length ?? 0")).Status.URL
	for _, size := range []int{0, 10_000, 10_000_000} {
		body := strings.Repeat("b", size)
		file := "@" + writeTempFile(b, "body", body)
		invocationMillis := measureMedians(9,
			func(int) {
				Run(b, "curl", "--fail", "--header", "Content-Type: text/plain", "--header", "Expect:", "--data-binary", file, url)
			},
			func(int) { Run(b, polyfn, "invoke", "--namespace", s.Namespace, "sink", "--data", file) },
			func(int) { callTool("invoke_function", map[string]any{"name": "sink", "data": body}) })
		rows = append(rows,
			Row{Measure: fmt.Sprintf("polyfn invoke with %d bytes, vs. curl", size), Polyfn: invocationMillis[1], Peer: invocationMillis[0]},
			Row{Measure: "MCP invoke_function, the same", Polyfn: invocationMillis[2], Peer: invocationMillis[0]})
	}
	Report("Interfaces under polyfn dev, median ms", rows...)
}

func BenchmarkAuth(b *testing.B) {
	s, tokenIssuer := startDev(b), issuer.Start(b, "127.0.0.1")
	s.TrustCA(tokenIssuer.CABundle)
	s.ApplySecret("users", map[string]string{"ann": "correct horse"})
	deployWithAuth := func(name string, auth v1alpha2.Auth, credential string) Load {
		fn := s.Deploy(harness.NewNodeFunction(name, "return 'ok'", func(spec *v1alpha2.FunctionSpec) { spec.HTTP.Auth = &auth }))
		return Load{URL: fn.Status.URL, Seconds: 2, Headers: []string{"Authorization: " + credential}}
	}
	results := Compare(b, 3,
		deployWithAuth("open", v1alpha2.Auth{Type: v1alpha2.AuthNone}, "none"),
		deployWithAuth("key", v1alpha2.Auth{Type: v1alpha2.AuthAPIKey, SecretName: "users"}, "Bearer correct horse"),
		deployWithAuth("basic", v1alpha2.Auth{Type: v1alpha2.AuthBasic, SecretName: "users"}, "Basic "+base64.StdEncoding.EncodeToString([]byte("ann:correct horse"))),
		deployWithAuth("jwt", v1alpha2.Auth{Type: v1alpha2.AuthJWT, Issuer: tokenIssuer.URL, Audiences: []string{"shop"}}, "Bearer "+tokenIssuer.SignToken(map[string]any{"aud": "shop", "sub": "ann"})))
	var rows []Row
	for i, name := range []string{"API key", "basic", "JWT"} {
		rows = append(rows, Row{Measure: name, Polyfn: results[i+1].PerSecond, Peer: results[0].PerSecond})
	}
	Report("Auth under polyfn dev, requests/s, vs. none", rows...)
}

// BenchmarkLargeRepository deploys one small directory of a repository with 200 MB of incompressible data.
func BenchmarkLargeRepository(b *testing.B) {
	s, server := startDev(b), gitserver.Start(b, "127.0.0.1")
	files := map[string]string{"fn/handler.js": "exports.main = () => 'ok'"}
	for n := range 2000 {
		content := make([]byte, 100_000)
		_, _ = rand.Read(content)
		files[fmt.Sprintf("assets/%d/%d", n%50, n)] = string(content)
	}
	server.Commit(files)
	server.Git("repack", "-adq")
	s.ApplySecret("git", map[string]string{"username": gitserver.Username, "password": gitserver.Password})
	s.CreateInSystemNamespace(&corev1.ConfigMap{Data: map[string]string{"ca.crt": server.CABundle}})
	s.CreateServerless(func(spec *v1alpha1.ServerlessSpec) { spec.Build = &v1alpha1.Build{CABundleConfigMapName: s.Namespace} })
	b.Setenv("GIT_SSL_CAINFO", writeTempFile(b, "ca.crt", server.CABundle))

	var commit string
	actions := []func(int){func(int) {
		commit = server.Commit(map[string]string{"fn/round": rand.Text()})
	}, func(int) {
		s.Deploy(harness.NewNodeFunction("fn-"+commit[:8], "", func(spec *v1alpha2.FunctionSpec) {
			spec.Source = v1alpha2.Source{GitRepository: &v1alpha2.GitSource{
				URL: server.HTTPS, Reference: commit, BaseDir: "fn", Auth: &v1alpha2.GitAuth{Type: v1alpha2.GitAuthBasic, SecretName: "git"},
			}}
		}))
	}, func(int) {
		Run(b, "git", "clone", "--quiet", "--depth=1", strings.Replace(server.HTTPS, "//", "//"+gitserver.Username+":"+gitserver.Password+"@", 1), b.TempDir())
	}}
	fullCloneMillis := measureMedians(3, actions...)
	server.AllowPartialClones()
	partialCloneMillis := measureMedians(3, actions...)
	Report("A repository of 200 MB, apply to Ready, ms, vs. git clone --depth=1",
		Row{Measure: "from a server that allows partial clones", Polyfn: partialCloneMillis[1], Peer: partialCloneMillis[2]},
		Row{Measure: "from one that does not", Polyfn: fullCloneMillis[1], Peer: fullCloneMillis[2]})
}
