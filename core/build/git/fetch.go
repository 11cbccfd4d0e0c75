package git

import (
	"context"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/plumbing/storer"
	"github.com/go-git/go-git/v5/plumbing/transport"
)

// Azure DevOps rejects clients without multi_ack_detailed, which go-git disables because it cannot
// negotiate with it. This package sends no "have" lines, so there is nothing to negotiate. go-git
// has only this global setting.
func init() {
	transport.UnsupportedCapabilities = []capability.Capability{capability.ThinPack}
}

// fetchCommit downloads the git objects for baseDir of commit into objects. If the server supports partial clones, it
// downloads the commit's trees and then only the blobs under baseDir, without history.
func (r Remote) fetchCommit(ctx context.Context, commit plumbing.Hash, baseDir string, objects storer.Storer, maxBytes int64) error {
	isPartialClone := false
	err := r.downloadPack(ctx, objects, maxBytes, func(advertisedRefs *packp.AdvRefs) (*packp.UploadPackRequest, error) {
		request, err := newCommitRequest(commit, advertisedRefs)
		supportsCapability := advertisedRefs.Capabilities.Supports
		if isPartialClone = baseDir != "" && supportsCapability(capability.Filter) && supportsCapability(capability.AllowReachableSHA1InWant); err != nil || !isPartialClone {
			return request, err
		}
		request.Filter = packp.FilterBlobNone()
		return request, request.Capabilities.Set(capability.Filter)
	})
	if err != nil || !isPartialClone {
		return err
	}
	tree, err := findTree(objects, commit.String(), baseDir)
	if err != nil {
		return err
	}
	return r.downloadPack(ctx, objects, maxBytes, func(advertisedRefs *packp.AdvRefs) (*packp.UploadPackRequest, error) {
		return newUploadPackRequest(advertisedRefs, tree.Hash), nil
	})
}

func (r Remote) downloadPack(ctx context.Context, objects storer.Storer, maxBytes int64, buildRequest func(*packp.AdvRefs) (*packp.UploadPackRequest, error)) error {
	return r.runSession(ctx, maxBytes, func(session session, advertisedRefs *packp.AdvRefs) error {
		request, err := buildRequest(advertisedRefs)
		if err != nil {
			return err
		}
		response, err := session.UploadPack(ctx, request)
		if err != nil {
			return err
		}
		defer response.Close()
		var pack io.Reader = response
		if request.Capabilities.Supports(capability.Sideband64k) {
			pack = sideband.NewDemuxer(sideband.Sideband64k, response)
		}
		return packfile.UpdateObjectStorage(objects, pack)
	})
}

func newUploadPackRequest(advertisedRefs *packp.AdvRefs, wants ...plumbing.Hash) *packp.UploadPackRequest {
	request := packp.NewUploadPackRequestFromCapabilities(advertisedRefs.Capabilities)
	request.Capabilities.Delete(capability.Sideband)
	request.Wants = wants
	return request
}

func newCommitRequest(commit plumbing.Hash, advertisedRefs *packp.AdvRefs) (*packp.UploadPackRequest, error) {
	request := newUploadPackRequest(advertisedRefs)
	wantHash, isDirectlyFetchable := selectWant(commit, advertisedRefs)
	if !isDirectlyFetchable {
		// The server accepts only advertised hashes as wants, so fetch the full history of every branch and tag.
		for name, hash := range advertisedRefs.References {
			if ref := plumbing.ReferenceName(name); ref.IsBranch() || ref.IsTag() {
				request.Wants = append(request.Wants, hash)
			}
		}
		return request, nil
	}
	request.Wants = []plumbing.Hash{wantHash}
	if !advertisedRefs.Capabilities.Supports(capability.Shallow) {
		return request, nil
	}
	request.Depth = packp.DepthCommits(1)
	return request, request.Capabilities.Set(capability.Shallow)
}

// selectWant returns the hash for the "want" line, and whether the server can send commit without its history.
func selectWant(commit plumbing.Hash, advertisedRefs *packp.AdvRefs) (plumbing.Hash, bool) {
	for name, hash := range advertisedRefs.References {
		if hash == commit || advertisedRefs.Peeled[name] == commit {
			return hash, true
		}
	}
	return commit, advertisedRefs.Capabilities.Supports(capability.AllowReachableSHA1InWant)
}
