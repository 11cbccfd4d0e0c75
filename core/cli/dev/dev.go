// Package dev runs all of Polyfn on one machine, on loopback and without root.
package dev

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/polyfn/polyfn/core/cli/controlplane"
	"github.com/polyfn/polyfn/core/kube/scheme"
)

// Options configure Run.
type Options struct {
	// Dir is the state directory, which persists across restarts.
	Dir string
	// Listen is the gateway's address, on loopback.
	Listen string
	// Paths are applied at startup and whenever their files change.
	Paths []string
	// Out receives status messages and must be safe for concurrent writes.
	Out io.Writer
	// NewManager returns the controller and the gateway, not yet started.
	NewManager func(context.Context, Environment) (manager.Manager, error)
}

// Environment holds the values that Run passes to Options.NewManager.
type Environment struct {
	// Config has the RBAC permissions of the installed controller.
	Config   *rest.Config
	Listener net.Listener
	// Dir is Options.Dir as an absolute path.
	Dir string
	// Log receives the controller and gateway logs, separately from the handlers' output.
	Log io.Writer
}

// Run serves until ctx is cancelled, and then stops all child processes.
func Run(ctx context.Context, options Options) (err error) {
	for _, path := range options.Paths {
		if _, err := os.Stat(path); err != nil {
			return err
		}
	}
	dir, lock, err := lockStateDirectory(options.Dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	listener, err := listenOnLoopback(ctx, options.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	logFile, err := os.Create(filepath.Join(dir, "polyfn.log"))
	if err != nil {
		return err
	}
	defer logFile.Close()

	fmt.Fprintln(options.Out, "starting etcd and kube-apiserver; logs are in", logFile.Name())
	controlPlane, err := controlplane.Start(ctx, controlplane.Options{DataDir: filepath.Join(dir, "etcd"), Log: logFile})
	if err == nil {
		defer func() { err = errors.Join(err, controlPlane.Stop()) }()
		err = runComponents(ctx, controlPlane, Environment{Config: controlPlane.ConfigFor("polyfn-controller"), Listener: listener, Dir: dir, Log: logFile}, options)
	}
	if ctx.Err() != nil {
		return nil // Errors caused by the requested shutdown are not failures.
	}
	return err
}

func runComponents(ctx context.Context, controlPlane *controlplane.ControlPlane, env Environment, options Options) error {
	kubeconfig := filepath.Join(env.Dir, "kubeconfig")
	if err := os.WriteFile(kubeconfig, controlPlane.Kubeconfig, 0o600); err != nil {
		return err
	}
	mgr, err := options.NewManager(ctx, env)
	if err != nil {
		return err
	}
	admin, err := client.New(controlPlane.Admin, client.Options{Scheme: scheme.New()})
	if err != nil {
		return err
	}
	syncer, err := newFileSyncer(admin, options.Paths, env.Dir, options.Out)
	if err != nil {
		return err
	}
	defer syncer.close()
	if err := errors.Join(prepareCluster(ctx, admin), addCollectors(mgr, admin), watchStatus(ctx, mgr, options.Out)); err != nil {
		return err
	}
	syncer.applyPaths(ctx)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return mgr.Start(ctx) })
	group.Go(func() error { return syncer.syncOnChange(ctx) })
	group.Go(func() error { return printWhenReady(ctx, admin, env.Listener.Addr(), kubeconfig, options.Out) })
	return group.Wait()
}

// lockStateDirectory creates the directory at path and locks it against a second polyfn dev.
func lockStateDirectory(path string) (string, io.Closer, error) {
	dir, err := filepath.Abs(path)
	if err != nil {
		return "", nil, err
	}
	if _, err := os.Stat(dir); errors.Is(err, os.ErrNotExist) {
		// The directory will contain Secrets and an administrator's key, and is often inside a git repository.
		if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o600)); err != nil {
			return "", nil, err
		}
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if locked, err := lock.TryLock(); err != nil {
		return "", nil, err
	} else if !locked {
		return "", nil, fmt.Errorf("another polyfn dev is using %s; stop it, or choose another directory with --dir", dir)
	}
	return dir, lock, nil
}

func listenOnLoopback(ctx context.Context, address string) (net.Listener, error) {
	tcpAddress, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	if !tcpAddress.IP.IsLoopback() {
		return nil, fmt.Errorf("--listen %s: Functions are served on this address without authentication, so the address must be on loopback, such as 127.0.0.1:%d", address, tcpAddress.Port)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", tcpAddress.String())
	if err != nil {
		return nil, fmt.Errorf("%w; choose another port with --listen", err)
	}
	return listener, nil
}
