package git

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
)

const (
	listTimeout  = 30 * time.Second
	maxListBytes = 64 << 20
)

// Refs maps the full names of a repository's references, and HEAD, to commits.
type Refs map[string]string

// List returns the server's references. It downloads no objects.
func (r Remote) List(ctx context.Context) (Refs, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, listTimeout, fmt.Errorf("the git server did not respond within %s", listTimeout))
	defer cancel()
	refs := Refs{}
	return refs, r.runSession(ctx, maxListBytes, func(_ session, advertisedRefs *packp.AdvRefs) error {
		for name, hash := range advertisedRefs.References {
			if commit, isAnnotatedTag := advertisedRefs.Peeled[name]; isAnnotatedTag {
				hash = commit
			}
			refs[name] = hash.String()
		}
		if advertisedRefs.Head != nil {
			refs["HEAD"] = advertisedRefs.Head.String()
		}
		return nil
	})
}

// ResolveCommit returns the commit of a branch, a tag or a full reference. An empty reference means the default
// branch.
func (refs Refs) ResolveCommit(reference string) (string, error) {
	if reference == "" {
		reference = "HEAD"
	}
	for _, prefix := range []string{"", "refs/heads/", "refs/tags/"} {
		if commit, ok := refs[prefix+reference]; ok {
			return commit, nil
		}
	}
	return "", fmt.Errorf("the repository has no branch or tag %q (a commit needs all 40 digits)", reference)
}

// ParseCommit returns reference in lower case, and whether it is a full commit hash.
func ParseCommit(reference string) (string, bool) {
	return strings.ToLower(reference), plumbing.IsHash(reference)
}
