package client

import (
	"context"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/model/revision"
)

// Revision is one version of a Function, with its traffic and stages.
type Revision struct {
	ID      string           `json:"id"`
	Created time.Time        `json:"created"`
	Runtime v1alpha2.Runtime `json:"runtime,omitempty"`
	// Source is "inline", a git commit or an image.
	Source string `json:"source"`
	// Image is the revision's image, if the backend runs images.
	Image string `json:"image,omitempty"`
	// Current is true if the current spec resolves to this revision.
	Current bool `json:"current"`
	// Loaded is true if the revision's handler has started at least once.
	Loaded bool `json:"loaded"`
	// Percent is the revision's percentage of the traffic.
	Percent int32    `json:"percent"`
	Stages  []string `json:"stages,omitempty"`
}

// ListRevisions returns a Function's history, newest first.
func (c *Client) ListRevisions(ctx context.Context, function *Function) ([]Revision, error) {
	history, err := c.loadHistory(ctx, function)
	revisions := make([]Revision, 0, len(history))
	for _, record := range slices.Backward(history) {
		entry := Revision{
			ID: record.ID, Created: record.Created, Runtime: record.Template.Runtime, Source: "inline", Image: record.Artifact.Image,
			Current: record.ID == function.Status.Revision, Loaded: record.Served > 0,
		}
		if source := record.Template.Source; source.GitRepository != nil {
			entry.Source = record.Artifact.Origin.Commit
		} else if source.Image != nil {
			entry.Source = source.Image.Name
		}
		for _, target := range function.Status.Traffic {
			if function.resolveRevisionID(target.Revision) == record.ID {
				entry.Percent += target.Percent
			}
		}
		for _, stage := range function.Status.Stages {
			if function.resolveRevisionID(stage.Revision) == record.ID {
				entry.Stages = append(entry.Stages, stage.Name)
			}
		}
		revisions = append(revisions, entry)
	}
	return revisions, err
}

func (c *Client) loadHistory(ctx context.Context, function *Function) (revision.History, error) {
	list, err := c.kube.AppsV1().ControllerRevisions(function.Namespace).
		List(ctx, metav1.ListOptions{LabelSelector: meta.LabelFunction + "=" + function.Name})
	if err != nil {
		return nil, err
	}
	// Skip the revisions of a deleted Function with the same name, which may not be garbage-collected yet.
	history := revision.DecodeHistory(slices.DeleteFunc(list.Items, func(storedRevision appsv1.ControllerRevision) bool {
		owner := metav1.GetControllerOf(&storedRevision)
		return owner != nil && owner.UID != function.UID
	}))
	for i, record := range history {
		if record.ID == function.Status.ServingRevision { // The controller does not set Served while there is only one revision.
			history[i].Served = history.LastServed().Served + 1
		}
	}
	return history, nil
}

// resolveRevisionID resolves name, if it is "latest" or a stage name, to a revision id.
func (f *Function) resolveRevisionID(name string) string {
	for _, stage := range f.Status.Stages {
		if stage.Name == name {
			name = stage.Revision
			break
		}
	}
	if name == v1alpha2.LatestRevision {
		return f.Status.ServingRevision
	}
	return name
}

// findRevision finds the revision for name: an id, a unique id prefix, a stage name or "latest".
func findRevision(function *Function, history revision.History, name string) (revision.Record, error) {
	id := function.resolveRevisionID(name)
	matches := slices.DeleteFunc(slices.Clone(history), func(record revision.Record) bool { return !strings.HasPrefix(record.ID, id) })
	if id != "" && len(matches) == 1 {
		return matches[0], nil
	}
	index, err := findByName("revision", name, history, func(record revision.Record) string { return record.ID })
	if err != nil {
		return revision.Record{}, err
	}
	return history[index], nil
}

// findLastServed returns the revision that served most recently, other than excludedID.
func findLastServed(history revision.History, excludedID string) (revision.Record, bool) {
	record := slices.DeleteFunc(slices.Clone(history), func(record revision.Record) bool { return record.ID == excludedID }).LastServed()
	return record, record.ID != ""
}
