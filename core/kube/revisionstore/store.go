// Package revisionstore stores the revision history of each Function as ControllerRevisions.
package revisionstore

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/apply"
	"github.com/polyfn/polyfn/core/model/revision"
)

// +kubebuilder:rbac:groups=apps,resources=controllerrevisions,verbs=get;list;watch;create;update;delete

// Store reads and writes the revision histories of Functions.
type Store struct {
	client client.Client
	writer *apply.Writer
}

// New returns a Store that writes with c, and uses writer to find the revisions that a Function owns.
func New(c client.Client, writer *apply.Writer) *Store { return &Store{client: c, writer: writer} }

// Load returns the revision history of p.Function.
func (s *Store) Load(ctx context.Context, p driver.Placement) (revision.History, error) {
	var list appsv1.ControllerRevisionList
	if err := s.writer.List(ctx, p, &list); err != nil {
		return nil, fmt.Errorf("list revisions: %w", err)
	}
	return revision.DecodeHistory(list.Items), nil
}

// Save creates or updates the ControllerRevision of record, if it differs, and puts record in history.
func (s *Store) Save(ctx context.Context, p driver.Placement, history *revision.History, record revision.Record) error {
	object, err := record.Encode(p)
	switch {
	case err != nil:
	case record.Object() == nil:
		err = s.getOrCreate(ctx, object)
	case !equality.Semantic.DeepEqual(object.ObjectMeta, record.Object().ObjectMeta) || object.Revision != record.Object().Revision:
		err = s.client.Update(ctx, object)
	}
	if err == nil {
		record, err = revision.Decode(object)
	}
	if err != nil {
		return fmt.Errorf("store revision %s: %w", record.ID, err)
	}
	history.Put(record)
	return nil
}

// getOrCreate creates object unless it exists. It also finds a revision that an earlier reconciliation created and
// that is not cached yet.
func (s *Store) getOrCreate(ctx context.Context, object *appsv1.ControllerRevision) error {
	if found, err := s.writer.Get(ctx, object); found || err != nil {
		return err
	}
	return s.client.Create(ctx, object)
}

// Prune deletes the revisions in history.Expired(liveIDs), and adopts the others if they were restored without an
// owner reference.
func (s *Store) Prune(ctx context.Context, p driver.Placement, history revision.History, liveIDs []string) error {
	expiredRevisions := history.Expired(liveIDs)
	for _, record := range slices.Clone(history) {
		if _, found := expiredRevisions.Find(record.ID); !found {
			if err := s.Save(ctx, p, &history, record); err != nil {
				return err
			}
		} else if err := s.client.Delete(ctx, record.Object()); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("delete revision %s: %w", record.ID, err)
		}
	}
	return nil
}

// ListArtifacts returns the artifact of every stored revision, by namespace.
func (s *Store) ListArtifacts(ctx context.Context) (map[string][]driver.Artifact, error) {
	var list appsv1.ControllerRevisionList
	if err := s.client.List(ctx, &list, client.HasLabels{meta.LabelRevision}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	artifacts := map[string][]driver.Artifact{}
	for _, record := range revision.DecodeHistory(list.Items) {
		artifacts[record.Object().Namespace] = append(artifacts[record.Object().Namespace], record.Artifact)
	}
	return artifacts, nil
}
