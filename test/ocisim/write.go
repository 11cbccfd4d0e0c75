package ocisim

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
)

const workRequestHeader = "Opc-Work-Request-Id"

func (e endpoint) createResource(c apiRequest) apiResponse {
	var details document
	if err := json.Unmarshal(c.body, &details); err != nil {
		return newInvalidParameterResponse("%v", err)
	}
	for _, field := range e.kind.requiredFields {
		if details[field] == nil {
			return newInvalidParameterResponse("%s is required", field)
		}
	}
	d := e.kind.defaults.overlay(details, e.kind.immutableFields).overlay(details, e.kind.updatableFields)
	if e.kind == functions {
		application := e.getSnapshot(applications, d.getString("applicationId"))
		if application == nil {
			return newNotFoundResponse()
		}
		d = d.overlay(application, []string{"compartmentId", "shape"})
		d["invokeEndpoint"] = "http://" + c.Host
		d["dualStackInvokeEndpoint"] = d["invokeEndpoint"]
	}
	if err := cmp.Or(e.addDefaultTags(d), e.kind.validateDocument(d), e.options.Registry.pinDigest(c.Context(), d, d.getString("shape"))); err != nil {
		return newInvalidParameterResponse("%v", err)
	}
	return e.insertResource(d)
}

func (s *Simulator) addDefaultTags(d document) error {
	var requestedSettings settings
	if err := d.decode(&requestedSettings); err != nil {
		return err
	}
	tags := map[string]map[string]string{"Oracle-Tags": {"CreatedBy": "simulator", "CreatedOn": formatCurrentTime()}}
	for _, source := range []map[string]map[string]string{s.options.DefaultTags, requestedSettings.DefinedTags} {
		for namespace, values := range source {
			if tags[namespace] == nil {
				tags[namespace] = map[string]string{}
			}
			maps.Copy(tags[namespace], values)
		}
	}
	d["definedTags"] = tags
	return nil
}

func (e endpoint) insertResource(d document) apiResponse {
	limit := cmp.Or(e.options.MaxFunctions, 500)
	if e.kind == applications {
		limit = cmp.Or(e.options.MaxApplications, 20)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case !e.isVisible(d.getString(e.kind.parentField)):
		return newNotFoundResponse()
	case len(e.filterResources(e.kind, nil)) >= limit:
		return newErrorResponse(http.StatusBadRequest, "LimitExceeded", "The tenancy's limit of %d is reached", limit)
	case e.isNameInUse(e.kind, d.getString(e.kind.parentField), d.getString("displayName")):
		return newErrorResponse(http.StatusConflict, "Conflict", "%s with the same displayName already exists", e.kind.name)
	}
	d["id"], d["timeCreated"] = newID(e.kind.idPrefix), formatCurrentTime()
	r := &resource{kind: e.kind, document: d}
	e.resources[r.id()] = r
	work := e.startWorkRequest(r, creation, func() {})
	return newJSONResponse(http.StatusOK, r.document).withHeader("Etag", r.etag()).withHeader(workRequestHeader, work)
}

func (s *Simulator) isNameInUse(k *kind, parent, name string) bool {
	return len(s.filterResources(k, map[string]string{k.parentField: parent, "displayName": name})) > 0
}

// modifyResource calls writeResource with e.mu held, if the resource exists, has no work request in progress and
// matches If-Match.
func (e endpoint) modifyResource(c apiRequest, writeResource func(*resource) apiResponse) apiResponse {
	e.mu.Lock()
	defer e.mu.Unlock()
	r := e.findResource(e.kind, c.PathValue("id"))
	switch expected := c.Header.Get("If-Match"); {
	case r == nil:
		return newNotFoundResponse()
	case expected != "" && expected != r.etag():
		return newErrorResponse(http.StatusPreconditionFailed, "NoEtagMatch", "The etag does not match")
	case r.state() != "ACTIVE" && r.state() != "FAILED":
		return newErrorResponse(http.StatusConflict, "IncorrectState", "%s is %s", e.kind.name, r.state())
	}
	return writeResource(r)
}

func (e endpoint) updateResource(c apiRequest) apiResponse {
	var details document
	if err := json.Unmarshal(c.body, &details); err != nil {
		return newInvalidParameterResponse("%v", err)
	}
	shape := e.getSnapshot(e.kind, c.PathValue("id")).getString("shape")
	if err := e.options.Registry.pinDigest(c.Context(), details, shape); err != nil {
		return newInvalidParameterResponse("%v", err)
	}
	return e.modifyResource(c, func(r *resource) apiResponse {
		updatedDocument := r.overlay(details, e.kind.updatableFields)
		if err := e.kind.validateDocument(updatedDocument); err != nil {
			return newInvalidParameterResponse("%v", err)
		}
		return newEmptyResponse(http.StatusAccepted).withHeader(workRequestHeader, e.startWorkRequest(r, update, func() { r.applyChanges(updatedDocument) }))
	})
}

func (e endpoint) deleteResource(c apiRequest) apiResponse {
	return e.modifyResource(c, func(r *resource) apiResponse {
		if len(e.filterResources(functions, map[string]string{"applicationId": r.id()})) > 0 {
			return newInvalidParameterResponse("Cannot delete an application that has associated functions")
		}
		return newEmptyResponse(http.StatusAccepted).withHeader(workRequestHeader, e.startWorkRequest(r, deletion, func() {
			delete(e.resources, r.id())
			e.containers.drainPool(r.id())
		}))
	})
}

func (s *Simulator) changeCompartment(c apiRequest) apiResponse {
	var details document
	if err := json.Unmarshal(c.body, &details); err != nil || details.getString("compartmentId") == "" {
		return newInvalidParameterResponse("compartmentId is required")
	}
	target := details.getString("compartmentId")
	return endpoint{s, applications}.modifyResource(c, func(r *resource) apiResponse {
		if s.deniedIDs[target] {
			return newErrorResponse(http.StatusBadRequest, "RelatedResourceNotAuthorizedOrNotFound", "Compartment %s was not found", target)
		}
		if s.isNameInUse(applications, target, r.getString("displayName")) {
			return newErrorResponse(http.StatusConflict, "Conflict", "Application with the same displayName already exists")
		}
		return newEmptyResponse(http.StatusAccepted).withHeader(workRequestHeader, s.startWorkRequest(r, update, func() {
			for _, movedResource := range append(s.filterResources(functions, map[string]string{"applicationId": r.id()}), r) {
				movedResource.applyChanges(document{"compartmentId": target})
			}
		}))
	})
}
