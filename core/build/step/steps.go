package step

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/build/deps"
	"github.com/polyfn/polyfn/core/build/git"
	"github.com/polyfn/polyfn/core/build/layer"
	"github.com/polyfn/polyfn/core/build/store"
	"github.com/polyfn/polyfn/core/model/registryauth"
	"github.com/polyfn/polyfn/core/protocol/shimenv"
)

// metadataFile is the file in which Fetch stores the source's metadata for PushSource.
const metadataFile = "facts.json"

type runner struct {
	Params
	password string
}

func (r runner) fetchSource(ctx context.Context) (string, error) {
	remote, err := r.newRemote()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(r.Project, shimenv.CodeDir)
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}
	treeHash, err := remote.Checkout(ctx, r.Git.Commit, r.Git.BaseDir, dir, git.DefaultLimits())
	if err != nil {
		return "", err
	}
	var plan deps.Plan
	if r.Runtime != v1alpha2.Buildpacks {
		if plan, err = deps.GetManager(r.Runtime).NewPlan(os.DirFS(dir)); err != nil {
			return "", invalidSourceError{err}
		}
	}
	metadata, err := json.Marshal(store.Metadata{SourceDigest: treeHash, PlanKey: plan.Key(treeHash)})
	if err != nil {
		return "", err
	}
	return "fetched commit " + r.Git.Commit, os.WriteFile(filepath.Join(r.Project, metadataFile), metadata, 0o600)
}

func (r runner) newRemote() (git.Remote, error) {
	remote := git.Remote{URL: r.Git.URL, AllowLocal: r.Git.AllowLocal}
	if r.Git.CAFile != "" {
		bundle, err := os.ReadFile(r.Git.CAFile)
		if err != nil {
			return remote, err
		}
		remote.CABundle = string(bundle)
	}
	if r.Git.AuthType == "" {
		return remote, nil
	}
	data, err := ReadMount(r.Git.SecretDir)
	if err == nil {
		remote.Credentials, err = git.ReadCredentials(r.Git.AuthType, data)
	}
	return remote, err
}

func (r runner) pushSource(ctx context.Context) (string, error) {
	return r.pushPart(ctx, shimenv.CodeDir, func(project fs.FS) (metadata store.Metadata, err error) {
		text, err := fs.ReadFile(project, metadataFile)
		if err == nil {
			err = json.Unmarshal(text, &metadata)
		}
		return metadata, err
	})
}

func (r runner) stageDependencies(ctx context.Context) (string, error) {
	dir, err := os.MkdirTemp("", "polyfn-source")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	metadata, err := r.pullPart(ctx, r.Input, store.CodeDir, dir)
	if err != nil {
		return "", err
	}
	return "staged the dependency files", deps.GetManager(r.Runtime).Stage(r.Project, os.DirFS(dir), metadata.Lock)
}

// pullPart unpacks the image directory sourceDir of a part into targetDir.
func (r runner) pullPart(ctx context.Context, tag, sourceDir, targetDir string) (store.Metadata, error) {
	repository, err := r.openRepository()
	if err != nil {
		return store.Metadata{}, err
	}
	part, err := repository.FindPart(ctx, tag)
	if part == nil || err != nil {
		return store.Metadata{}, cmp.Or(err, fmt.Errorf("the registry has lost %s", tag))
	}
	content, err := part.Layer.Compressed()
	if err != nil {
		return store.Metadata{}, err
	}
	defer content.Close()
	root, err := os.OpenRoot(targetDir)
	if err != nil {
		return store.Metadata{}, err
	}
	defer root.Close()
	return part.Metadata, layer.Unpack(content, sourceDir, root)
}

func (r runner) pushDependencies(ctx context.Context) (string, error) {
	manager := deps.GetManager(r.Runtime)
	return r.pushPart(ctx, manager.OutputDir, func(project fs.FS) (store.Metadata, error) {
		lock, err := manager.ReadLock(project)
		return store.Metadata{Lock: lock}, err
	})
}

// pushPart pushes the subdirectory dir of Project to Tag. Untrusted install scripts may have modified Project, so it
// is read through an os.Root, which no symlink can escape.
func (r runner) pushPart(ctx context.Context, dir string, readMetadata func(project fs.FS) (store.Metadata, error)) (string, error) {
	project, err := os.OpenRoot(r.Project)
	if err != nil {
		return "", err
	}
	defer project.Close()
	var part store.Part
	if part.Metadata, err = readMetadata(project.FS()); err != nil {
		return "", err
	}
	files, err := fs.Sub(project.FS(), dir)
	if err != nil {
		return "", err
	}
	layerFile, err := os.CreateTemp("", "polyfn-layer")
	if err != nil {
		return "", err
	}
	defer os.Remove(layerFile.Name())
	if err := errors.Join(layer.Pack(layerFile, files, path.Join(shimenv.DefaultAppDir, dir)), layerFile.Close()); err != nil {
		return "", err
	}
	if part.Layer, err = tarball.LayerFromFile(layerFile.Name()); err != nil {
		return "", err
	}
	repository, err := r.openRepository()
	if err != nil {
		return "", err
	}
	return "pushed " + r.Tag, repository.PushPart(ctx, r.Tag, part)
}

func (r runner) openRepository() (store.Repository, error) {
	return store.NewInternalRepository(r.Registry, r.Namespace, registryauth.Login{Username: r.Namespace, Password: r.password}, &http.Transport{})
}
