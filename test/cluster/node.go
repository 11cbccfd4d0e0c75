package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"embed"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"text/template"

	"k8s.io/client-go/util/cert"

	"github.com/polyfn/polyfn/test/testca"
)

// nodeConfig holds the configuration templates that writeConfig renders into the state directory.
//
//go:embed node
var nodeConfig embed.FS

var bootstrapCommands = []string{
	"etcd --data-dir=/run/etcd",
	"docker-registry serve registry.yaml",
	`kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address=` + nodeAddress + `
		--service-cluster-ip-range=` + serviceNetwork + ` --tls-cert-file=tls.crt --tls-private-key-file=tls.key
		--token-auth-file=tokens.csv --authorization-mode=RBAC --kubelet-preferred-address-types=InternalIP
		--enable-admission-plugins=OwnerReferencesPermissionEnforcement
		--service-account-issuer=https://kubernetes.default.svc --service-account-key-file=tls.key
		--service-account-signing-key-file=tls.key`,
}

var apiClientCommands = []string{
	// The grace period prevents a suspended API server from causing the node to be marked NotReady.
	`kube-controller-manager --kubeconfig=kubeconfig --leader-elect=false --root-ca-file=tls.crt --node-monitor-grace-period=5m
		--service-account-private-key-file=tls.key --flex-volume-plugin-dir=/var/lib/kubelet/volume-plugins`,
	"kube-scheduler --kubeconfig=kubeconfig --leader-elect=false",
	"coredns -conf Corefile",
}

// runNode is the cluster's init process. Its exit terminates every process in the cluster.
func (c *cluster) runNode(ctx context.Context) error {
	return runSteps(
		func() error { return os.Chdir(c.stateDir) },
		c.setEnvironment,
		func() error { return c.isolateNode(ctx, firstNode) },
		func() error { return addPublicAddresses(ctx) },
		c.writeConfig,
		func() error { return c.mountResolverFiles(ctx) },
		c.createCA,
		func() error { return c.startHub(ctx) },
		func() error { return c.startServices(ctx, firstNode, bootstrapCommands) },
		func() error { return retryUntilSuccess(ctx, func() error { return c.pushPause(ctx) }) },
		func() error { return retryCommands(ctx, "kubectl get --raw /readyz") },
		func() error { return c.startServices(ctx, firstNode, apiClientCommands) },
		func() error { return c.startWorker(ctx, firstNode) },
		func() error { return retryCommands(ctx, "kubectl get serviceaccount default") },
		func() error {
			c.handleAddNodeSignal()
			return os.WriteFile("ready", nil, 0o644)
		},
		reapOrphans,
	)
}

// createCA creates the test CA, and sets SSL_CERT_FILE so that the node daemons trust it.
func (c *cluster) createCA() error {
	ca, err := testca.New()
	if err != nil {
		return err
	}
	return errors.Join(ca.WriteFiles(c.getStatePath(caFile)), os.Setenv("SSL_CERT_FILE", c.getStatePath(caFile)))
}

func retryCommands(ctx context.Context, commands ...string) error {
	return retryUntilSuccess(ctx, func() error { return runCommands(ctx, commands...) })
}

func (c *cluster) writeConfig() error {
	addresses := []net.IP{net.ParseIP("10.96.0.1"), net.ParseIP("127.0.0.1")}
	certificate, key, err := cert.GenerateSelfSignedCertKey(nodeAddress, addresses, []string{"kubernetes.default.svc"})
	if err != nil {
		return err
	}
	if err := errors.Join(os.WriteFile("tls.crt", certificate, 0o644), os.WriteFile("tls.key", key, 0o600)); err != nil {
		return err
	}
	if err := c.allowPlainHTTP(registryAddress); err != nil {
		return err
	}
	domain, err := c.readDomain()
	if err != nil {
		return err
	}
	values := map[string]any{
		"Cache": c.cacheDir, "State": c.stateDir, "Node": nodeAddress, "Registry": registryAddress, "Domain": domain, "PublicHosts": publicHosts,
		"Token": rand.Text(), "Certificate": base64.StdEncoding.EncodeToString(certificate),
	}
	return fs.WalkDir(nodeConfig, "node", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := renderTemplate(nodeConfig, path, values)
		if err != nil {
			return err
		}
		return writeFile(strings.TrimPrefix(path, "node/"), content)
	})
}

// allowPlainHTTP configures containerd to pull from registry over plain HTTP.
func (c *cluster) allowPlainHTTP(registry string) error {
	return writeFile(c.getStatePath("certs.d", registry, "hosts.toml"), fmt.Appendf(nil, "[host.%q]\n", "http://"+registry))
}

func writeFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}

func renderTemplate(files fs.FS, path string, values any) ([]byte, error) {
	parsedTemplate, err := template.ParseFS(files, path)
	if err != nil {
		return nil, err
	}
	var content bytes.Buffer
	err = parsedTemplate.Option("missingkey=error").Execute(&content, values)
	return content.Bytes(), err
}

func (c *cluster) startServices(ctx context.Context, n node, commands []string) error {
	for _, command := range commands {
		argv := strings.Fields(command)
		logFile, err := os.Create(c.getStatePath("log", n.name, argv[0]))
		if err != nil {
			return err
		}
		service := exec.CommandContext(ctx, argv[0], argv[1:]...)
		service.Stdout, service.Stderr = logFile, logFile
		if err := errors.Join(service.Start(), logFile.Close()); err != nil {
			return err
		}
	}
	return nil
}

// reapOrphans reaps child processes, as PID 1 must: containerd's shims detach and are reparented to it.
func reapOrphans() error {
	for {
		if _, err := syscall.Wait4(-1, nil, 0, nil); err != nil && !errors.Is(err, syscall.EINTR) {
			return fmt.Errorf("wait for the cluster's processes: %w", err)
		}
	}
}
