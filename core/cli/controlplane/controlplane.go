// Package controlplane runs a real etcd and kube-apiserver on loopback, with Polyfn's CRDs, admission
// policy and RBAC. There is no kubelet and no controller manager.
package controlplane

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/core/platform/toolchain"
)

// Options configure a ControlPlane.
type Options struct {
	// DataDir persists the state between runs. If it is empty, the state is temporary.
	DataDir string
	// Log receives the output of both servers.
	Log io.Writer
	// CRDPaths are files or directories with additional CRDs.
	CRDPaths []string
	// SkipInstall omits Polyfn's namespace, CRDs, policy and roles.
	SkipInstall bool
}

// ControlPlane is a running API server.
type ControlPlane struct {
	// Admin and Kubeconfig have cluster-admin permissions.
	Admin      *rest.Config
	Kubeconfig []byte

	env      *envtest.Environment
	watchdog *watchdog
}

// Start starts the servers and installs Polyfn's API. The caller must call Stop.
func Start(ctx context.Context, options Options) (*ControlPlane, error) {
	binaryDir, err := toolchain.FindControlPlane(ctx)
	if err != nil {
		return nil, err
	}
	tempDir, err := os.MkdirTemp("", "polyfn-control-plane")
	if err != nil {
		return nil, err
	}
	c := &ControlPlane{}
	if c.watchdog, err = startWatchdog(tempDir); err != nil {
		return nil, err
	}
	if c.env, err = newEnvironment(ctx, binaryDir, c.watchdog, options); err != nil {
		return nil, errors.Join(err, c.watchdog.stop())
	}
	if c.Admin, err = c.env.Start(); err == nil {
		c.Kubeconfig = c.env.KubeConfig
		if !options.SkipInstall {
			err = installAPI(ctx, c.Admin)
		}
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start the API server: %w", err), c.Stop())
	}
	return c, nil
}

func newEnvironment(ctx context.Context, binaryDir string, monitor *watchdog, options Options) (*envtest.Environment, error) {
	server := &envtest.APIServer{CertDir: monitor.dir, Out: options.Log, Err: options.Log}
	server.Configure().
		Set("service-cluster-ip-range", "10.96.0.0/16").
		Set("advertise-address", "127.0.0.1"). // Without this flag, kube-apiserver requires a default route.
		Set("endpoint-reconciler-type", "none").
		Set("enable-garbage-collector", "false"). // Without this flag, a foreground deletion never completes.
		Set("enable-admission-plugins", "OwnerReferencesPermissionEnforcement").
		Set("shutdown-watch-termination-grace-period", "1s")
	etcd, err := newMutualTLSEtcd(ctx, server, monitor.dir, options)
	if err != nil {
		return nil, err
	}
	if etcd.Path, err = monitor.wrapProgram(filepath.Join(binaryDir, "etcd")); err != nil {
		return nil, err
	}
	if server.Path, err = monitor.wrapProgram(filepath.Join(binaryDir, "kube-apiserver")); err != nil {
		return nil, err
	}
	return &envtest.Environment{
		ControlPlane:             envtest.ControlPlane{Etcd: etcd, APIServer: server},
		BinaryAssetsDirectory:    binaryDir,
		UseExistingCluster:       new(false),
		CRDDirectoryPaths:        options.CRDPaths,
		CRDInstallOptions:        envtest.CRDInstallOptions{MaxTime: time.Minute},
		ErrorIfCRDPathMissing:    true,
		ControlPlaneStartTimeout: 3 * time.Minute,
	}, nil
}

// ConfigFor returns a configuration that impersonates the ServiceAccount account in the system namespace.
func (c *ControlPlane) ConfigFor(account string) *rest.Config {
	config := rest.CopyConfig(c.Admin)
	config.Impersonate.UserName = "system:serviceaccount:" + meta.SystemNamespace + ":" + account
	return config
}

// Stop stops both servers.
func (c *ControlPlane) Stop() error {
	return errors.Join(c.env.Stop(), c.watchdog.stop())
}
