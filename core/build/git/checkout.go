package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

// Limits holds the size limits of one checkout.
type Limits struct {
	// Download is the maximum number of bytes received. It applies to the whole commit unless the server supports
	// partial clones.
	Download int64
	// Bytes and Files limit the total size and the entry count of baseDir. Subdirectories count toward Files.
	Bytes int64
	Files int
}

// DefaultLimits returns the documented limits.
func DefaultLimits() Limits { return Limits{Download: 1 << 30, Bytes: 256 << 20, Files: 50_000} }

const (
	objectCacheBytes = 16 * cache.MiByte
	// Objects larger than largeObjectBytes are streamed rather than read into memory.
	largeObjectBytes = 4 << 20
	maxLinkLength    = 4096
)

// Checkout writes the directory baseDir of commit into the existing directory targetDir. It returns the tree hash of
// baseDir, which is unchanged by commits that modify only other directories.
func (r Remote) Checkout(ctx context.Context, commit, baseDir, targetDir string, limits Limits) (string, error) {
	tempDir, err := os.MkdirTemp("", "polyfn-git")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(tempDir)
	objects := filesystem.NewStorageWithOptions(osfs.New(tempDir), cache.NewObjectLRU(objectCacheBytes),
		filesystem.Options{KeepDescriptors: true, LargeObjectThreshold: largeObjectBytes})
	defer objects.Close()

	if err := r.fetchCommit(ctx, plumbing.NewHash(commit), baseDir, objects, limits.Download); err != nil {
		return "", fmt.Errorf("fetch commit %s: %w", commit, err)
	}
	tree, err := findTree(objects, commit, baseDir)
	if err != nil {
		return "", err
	}
	root, err := os.OpenRoot(targetDir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	c := checkout{objects: objects, limits: limits}
	if err := c.listEntries(tree, "."); err != nil {
		return "", err
	}
	return tree.Hash.String(), c.writeEntries(root)
}

func findTree(objects storer.EncodedObjectStorer, hash, baseDir string) (*object.Tree, error) {
	commit, err := object.GetCommit(objects, plumbing.NewHash(hash))
	if err != nil {
		return nil, fmt.Errorf("the repository has no commit %s: %w", hash, err)
	}
	tree, err := commit.Tree()
	if err != nil || baseDir == "" {
		return tree, err
	}
	if tree, err = tree.Tree(baseDir); err != nil {
		return nil, newInvalidSourceError("baseDir %q is not a directory in commit %s", baseDir, hash)
	}
	return tree, nil
}

// checkout lists all entries before writing any, so that an invalid source is rejected early.
type checkout struct {
	objects *filesystem.Storage
	limits  Limits

	entries    []object.TreeEntry // Name is the path relative to baseDir. A directory precedes its children.
	totalBytes int64
}

func (c *checkout) listEntries(tree *object.Tree, dir string) error {
	for _, entry := range tree.Entries {
		if !fs.ValidPath(entry.Name) || entry.Name == "." || strings.Contains(entry.Name, "/") || strings.EqualFold(entry.Name, ".git") {
			return newInvalidSourceError("the source has a file with the forbidden name %q", entry.Name)
		}
		entry.Name = path.Join(dir, entry.Name)
		if c.entries = append(c.entries, entry); len(c.entries) > c.limits.Files {
			return newInvalidSourceError("the source has more than %d files: choose a narrower baseDir", c.limits.Files)
		}
		if err := c.measureEntry(entry); err != nil {
			return err
		}
	}
	return nil
}

func (c *checkout) measureEntry(entry object.TreeEntry) error {
	switch entry.Mode {
	case filemode.Submodule:
		return nil
	case filemode.Dir:
		tree, err := object.GetTree(c.objects, entry.Hash)
		if err != nil {
			return err
		}
		return c.listEntries(tree, entry.Name)
	default:
		size, err := c.objects.EncodedObjectSize(entry.Hash)
		if c.totalBytes += size; c.totalBytes > c.limits.Bytes {
			return newInvalidSourceError("the source is larger than %d MiB: choose a narrower baseDir", c.limits.Bytes>>20)
		}
		return err
	}
}

func (c *checkout) writeEntries(root *os.Root) error {
	for _, entry := range c.entries {
		if err := c.writeEntry(root, entry); err != nil {
			return fmt.Errorf("check out %s: %w", entry.Name, err)
		}
	}
	// Symlinks are validated after all entries are written, because a chain of symlinks may escape root.
	for _, entry := range c.entries {
		if entry.Mode != filemode.Symlink {
			continue
		}
		if _, err := root.Stat(entry.Name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return newInvalidSourceError("the symbolic link %s does not stay inside baseDir", entry.Name)
		}
	}
	return nil
}

func (c *checkout) writeEntry(root *os.Root, entry object.TreeEntry) error {
	if entry.Mode == filemode.Dir || entry.Mode == filemode.Submodule {
		return root.Mkdir(entry.Name, 0o755)
	}
	blob, err := object.GetBlob(c.objects, entry.Hash)
	if err != nil {
		return err
	}
	content, err := blob.Reader()
	if err != nil {
		return err
	}
	defer content.Close()
	if entry.Mode == filemode.Symlink {
		target, err := io.ReadAll(io.LimitReader(content, maxLinkLength))
		if err != nil {
			return err
		}
		return root.Symlink(string(target), entry.Name)
	}
	mode, err := entry.Mode.ToOSFileMode()
	if err != nil {
		return err
	}
	file, err := root.OpenFile(entry.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode.Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
