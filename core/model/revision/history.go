package revision

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
)

// HistoryLimit is the number of revisions that are retained in addition to the live revisions.
const HistoryLimit = 10

// History is a Function's revisions, oldest first.
type History []Record

// DecodeHistory decodes a Function's stored revisions, and skips those that cannot be decoded.
func DecodeHistory(objects []appsv1.ControllerRevision) History {
	history := make(History, 0, len(objects))
	for i := range objects {
		if record, err := Decode(&objects[i]); err == nil {
			history = append(history, record)
		}
	}
	history.sort()
	return history
}

func (h History) sort() {
	slices.SortFunc(h, func(a, b Record) int { return cmp.Or(cmp.Compare(a.Number, b.Number), cmp.Compare(a.ID, b.ID)) })
}

// Put adds record to h, or replaces the record with the same ID.
func (h *History) Put(record Record) {
	*h = append(slices.DeleteFunc(*h, func(r Record) bool { return r.ID == record.ID }), record)
	h.sort()
}

// Find returns the record whose ID equals id, and whether it exists.
func (h History) Find(id string) (Record, bool) {
	if i := slices.IndexFunc(h, func(r Record) bool { return r.ID == id }); i >= 0 {
		return h[i], true
	}
	return Record{}, false
}

// Newest returns the most recently requested revision, or the zero Record.
func (h History) Newest() Record {
	if len(h) == 0 {
		return Record{}
	}
	return h[len(h)-1]
}

// LastServed returns the revision that most recently served, or the zero Record.
func (h History) LastServed() (lastServed Record) {
	for _, record := range h {
		if record.Served > lastServed.Served {
			lastServed = record
		}
	}
	return lastServed
}

// Expired returns the revisions that are not in liveIDs and exceed HistoryLimit. Revisions that never served expire
// first, so that a series of failed revisions does not evict every rollback target.
func (h History) Expired(liveIDs []string) History {
	inactiveRevisions := slices.DeleteFunc(slices.Clone(h), func(r Record) bool { return slices.Contains(liveIDs, r.ID) })
	slices.SortStableFunc(inactiveRevisions, func(a, b Record) int { return cmp.Compare(min(a.Served, 1), min(b.Served, 1)) })
	return inactiveRevisions[:max(len(inactiveRevisions)-HistoryLimit, 0)]
}
