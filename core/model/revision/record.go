// Package revision encodes a Function's history as ControllerRevisions, and decides which revisions run.
package revision

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
)

// A ControllerRevision's data is immutable, so mutable fields are stored in annotations.
const (
	annotationArtifact = "polyfn.io/artifact"
	annotationServed   = "polyfn.io/served"
)

// Record holds the stored state of one revision.
type Record struct {
	ID string
	// Number orders the history. A revision that is requested again gets the highest number.
	Number   int64
	Created  time.Time
	Template driver.Template
	Artifact driver.Artifact
	// Served orders the revisions that have served, and is 0 for the others. It is stored here as well as in the
	// Function's status, because a restore from backup has no status.
	Served int64

	object *appsv1.ControllerRevision
}

// Object returns the ControllerRevision that r was decoded from, or nil if r is not stored yet.
// The caller must not modify it.
func (r Record) Object() *appsv1.ControllerRevision { return r.object }

// storedData is the format of a ControllerRevision's data.
type storedData struct {
	Template driver.Template `json:"template"`
	Origin   driver.Origin   `json:"origin,omitzero"`
}

// ComputeID returns the revision id of t. sourceDigest identifies a source that t only references. The id starts with
// a letter, so that YAML never parses it as a number.
func ComputeID(t driver.Template, sourceDigest string) string {
	// The id depends on the source's content, not on its reference or credentials.
	if git := t.Source.GitRepository; git != nil {
		t.Source.GitRepository = &v1alpha2.GitSource{URL: git.URL, BaseDir: git.BaseDir}
	}
	if image := t.Source.Image; image != nil {
		name, _, _ := strings.Cut(image.Name, "@")
		t.Source.Image = &v1alpha2.ImageSource{Name: name}
	}
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode([]any{t, sourceDigest}) // Encoding a Template cannot fail.
	sum := hash.Sum(nil)
	return string(rune('a'+sum[0]%6)) + hex.EncodeToString(sum[1:])[:9]
}

// Decode returns the Record that object stores.
func Decode(object *appsv1.ControllerRevision) (Record, error) {
	var stored storedData
	if err := json.Unmarshal(object.Data.Raw, &stored); err != nil {
		return Record{}, fmt.Errorf("read revision %s: %w", object.Name, err)
	}
	record := Record{
		ID:       object.Labels[meta.LabelRevision],
		Number:   object.Revision,
		Created:  object.CreationTimestamp.Time,
		Template: stored.Template,
		object:   object,
	}
	// Both annotations can be recomputed, so a corrupt one only causes a rebuild or a delay.
	_ = json.NewDecoder(strings.NewReader(object.Annotations[annotationArtifact])).Decode(&record.Artifact)
	record.Served, _ = strconv.ParseInt(object.Annotations[annotationServed], 10, 64)
	record.Artifact.Origin = mergeOrigin(stored.Origin, record.Artifact.Origin)
	return record, nil
}

// mergeOrigin returns storedOrigin with the BaseImage of annotatedOrigin, if set, since an operator may replace the
// base image.
func mergeOrigin(storedOrigin, annotatedOrigin driver.Origin) driver.Origin {
	storedOrigin.BaseImage = cmp.Or(annotatedOrigin.BaseImage, storedOrigin.BaseImage)
	return storedOrigin
}

// Encode returns the ControllerRevision that stores r for the Function of p.
func (r Record) Encode(p driver.Placement) (*appsv1.ControllerRevision, error) {
	object := &appsv1.ControllerRevision{}
	if r.object != nil {
		object = r.object.DeepCopy()
	} else {
		raw, err := json.Marshal(storedData{Template: r.Template, Origin: r.Artifact.Origin})
		if err != nil {
			return nil, err
		}
		object.ObjectMeta = p.ObjectMeta(driver.ChildName(p.Function.Name, r.ID), driver.RevisionSelector(p.Function.Name, r.ID))
		object.Data = runtime.RawExtension{Raw: raw}
	}
	mutableFields := r.Artifact
	mutableFields.Origin = driver.Origin{BaseImage: mutableFields.Origin.BaseImage}
	artifact, err := json.Marshal(mutableFields)
	if err != nil {
		return nil, err
	}
	metav1.SetMetaDataAnnotation(&object.ObjectMeta, annotationArtifact, string(artifact))
	metav1.SetMetaDataAnnotation(&object.ObjectMeta, annotationServed, strconv.FormatInt(r.Served, 10))
	if metav1.GetControllerOfNoCopy(object) == nil {
		object.OwnerReferences = append(object.OwnerReferences, p.Owner)
	}
	object.Revision = r.Number
	return object, nil
}
