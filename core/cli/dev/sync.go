package dev

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"time"

	"github.com/fsnotify/fsnotify"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/core/cli/manifest"
)

// debounceDelay coalesces the file system events that one file save causes.
const debounceDelay = 10 * time.Millisecond

// fileSyncer applies manifests and sources, and reapplies them when they change.
type fileSyncer struct {
	admin    client.Client
	paths    []string
	stateDir string
	out      io.Writer
	watcher  *fsnotify.Watcher

	// appliedObjects and lastErrors hold the last applied objects and printed errors, so that a file change does not
	// reapply an unchanged object or reprint an error.
	appliedObjects map[string]map[string]any
	lastErrors     map[string]string
}

func newFileSyncer(admin client.Client, paths []string, stateDir string, out io.Writer) (*fileSyncer, error) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, fmt.Errorf("watch files: %w", err)
	}
	return &fileSyncer{
		admin: admin, paths: paths, stateDir: stateDir, out: out, watcher: watcher,
		appliedObjects: map[string]map[string]any{}, lastErrors: map[string]string{},
	}, nil
}

func (f *fileSyncer) close() { _ = f.watcher.Close() }

func (f *fileSyncer) syncOnChange(ctx context.Context) error {
	var debounceTimer <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case event := <-f.watcher.Events:
			if event.Op != fsnotify.Chmod {
				debounceTimer = time.After(debounceDelay)
			}
		case <-f.watcher.Errors: //nolint:errcheck // Events were lost, so anything may have changed.
			debounceTimer = time.After(debounceDelay)
		case <-debounceTimer:
			f.applyPaths(ctx)
		}
	}
}

// applyPaths applies every path in f.paths. It prints errors and continues, since the next file change may fix them.
func (f *fileSyncer) applyPaths(ctx context.Context) {
	for _, path := range f.paths {
		watchErr := f.watchPath(path)
		objects, err := manifest.Load(path)
		for _, obj := range objects {
			if applyErr := f.applyObject(ctx, obj); applyErr != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", obj.Origin, applyErr))
			}
		}
		message := ""
		if err = errors.Join(err, watchErr); err != nil {
			message = err.Error()
		}
		if message != "" && message != f.lastErrors[path] {
			fmt.Fprintln(f.out, "error:", message)
		}
		f.lastErrors[path] = message
	}
}

// watchPath watches the directories of path rather than its files, since editors save by replacing the file.
func (f *fileSyncer) watchPath(path string) error {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		if path = filepath.Dir(path); !manifest.HasHandler(path) {
			return f.watcher.Add(path)
		}
	}
	return filepath.WalkDir(path+string(filepath.Separator), func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return nil //nolint:nilerr // manifest.Load reports unreadable paths.
		}
		absoluteDir, _ := filepath.Abs(dir)
		if absoluteDir == f.stateDir || filepath.Clean(dir) != filepath.Clean(path) && manifest.IsExcluded(entry.Name()) {
			return filepath.SkipDir
		}
		return f.watcher.Add(dir)
	})
}

func (f *fileSyncer) applyObject(ctx context.Context, obj manifest.Object) error {
	isNamespaced, err := f.admin.IsObjectNamespaced(obj.Unstructured)
	if err != nil {
		return err
	}
	if isNamespaced && obj.GetNamespace() == "" {
		obj.SetNamespace(metav1.NamespaceDefault)
		if obj.GetKind() == v1alpha1.ServerlessKind {
			obj.SetNamespace(meta.SystemNamespace)
		}
	}
	key := obj.GetKind() + " " + client.ObjectKeyFromObject(obj).String()
	if reflect.DeepEqual(f.appliedObjects[key], obj.Object) {
		return nil
	}
	if _, wasApplied := f.appliedObjects[key]; isNamespaced && !wasApplied {
		err := f.admin.Create(ctx, &corev1.Namespace{Name: obj.GetNamespace()})
		if client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	if err := f.admin.Apply(ctx, client.ApplyConfigurationFromUnstructured(obj.DeepCopy()), client.FieldOwner("polyfn-dev"), client.ForceOwnership); err != nil {
		return err
	}
	f.appliedObjects[key] = obj.Object
	return nil
}
