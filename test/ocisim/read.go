package ocisim

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
)

// endpoint serves the operations on one kind.
type endpoint struct {
	*Simulator
	kind *kind
}

// findResource returns the resource of kind k with id, or nil if it is missing or denied. s.mu must be held.
func (s *Simulator) findResource(k *kind, id string) *resource {
	if r := s.resources[id]; r != nil && r.kind == k && !s.deniedIDs[id] {
		return r
	}
	return nil
}

// getSnapshot locks s.mu and returns the document of findResource's result, or nil.
func (s *Simulator) getSnapshot(k *kind, id string) document {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.findResource(k, id); r != nil {
		return r.document
	}
	return nil
}

// filterResources returns the resources of kind k that match fields. An empty value matches every resource.
// s.mu must be held.
func (s *Simulator) filterResources(k *kind, fields map[string]string) []*resource {
	var matchingResources []*resource
	for _, r := range s.resources {
		matches := r.kind == k
		for field, value := range fields {
			matches = matches && (value == "" || r.getString(field) == value)
		}
		if matches {
			matchingResources = append(matchingResources, r)
		}
	}
	return matchingResources
}

// isVisible reports whether the children of parent are accessible. Every compartment exists. e.mu must be held.
func (e endpoint) isVisible(parent string) bool {
	if e.kind == functions {
		return e.findResource(applications, parent) != nil
	}
	return !e.deniedIDs[parent]
}

func (e endpoint) getResource(c apiRequest) apiResponse {
	e.mu.Lock()
	defer e.mu.Unlock()
	r := e.findResource(e.kind, c.PathValue("id"))
	if r == nil {
		return newNotFoundResponse()
	}
	return newJSONResponse(http.StatusOK, r.document).withHeader("Etag", r.etag())
}

func (e endpoint) listResources(c apiRequest) apiResponse {
	query := c.URL.Query()
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), "10"))
	if err != nil || limit < 1 || limit > 50 {
		return newInvalidParameterResponse("limit must be between 1 and 50")
	}
	if query.Get(e.kind.parentField) == "" {
		return newInvalidParameterResponse("%s is required", e.kind.parentField)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.isVisible(query.Get(e.kind.parentField)) {
		return newNotFoundResponse()
	}
	filter := map[string]string{}
	for _, field := range []string{e.kind.parentField, "displayName", "id", "lifecycleState"} {
		filter[field] = query.Get(field)
	}
	matchingResources := slices.DeleteFunc(e.filterResources(e.kind, filter), func(r *resource) bool { return r.id() < query.Get("page") })
	slices.SortFunc(matchingResources, func(a, b *resource) int { return cmp.Compare(a.id(), b.id()) })

	summaries := []document{}
	for _, r := range matchingResources[:min(limit, len(matchingResources))] {
		summary := maps.Clone(r.document)
		delete(summary, "config")
		delete(summary, "syslogUrl")
		summaries = append(summaries, summary)
	}
	page := newJSONResponse(http.StatusOK, summaries)
	if len(matchingResources) > limit {
		return page.withHeader("Opc-Next-Page", matchingResources[limit].id())
	}
	return page
}
