package resource

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/oracle/oci-go-sdk/v65/functions"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/oci/v1beta1"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/drivers/oci/cloud"
)

// applicationAdapter implements kindAdapter for a FunctionsApplication.
type applicationAdapter struct {
	*v1beta1.FunctionsApplication
	api     *functions.FunctionsManagementClient
	cache   client.Reader
	current functions.Application
}

func (a *applicationAdapter) resolveParent(context.Context) error {
	a.Status.CompartmentID = a.Spec.CompartmentID
	return nil
}

func (a *applicationAdapter) hasParent() bool { return a.Status.CompartmentID != "" }

func (a *applicationAdapter) list(ctx context.Context, filter listFilter) ([]resourceSummary, error) {
	return listApplications(ctx, a.api, a.Status.CompartmentID, filter)
}

func listApplications(ctx context.Context, api *functions.FunctionsManagementClient, compartment v1beta1.OCID, filter listFilter) ([]resourceSummary, error) {
	page, err := api.ListApplications(ctx, functions.ListApplicationsRequest{
		CompartmentId: new(string(compartment)), Id: nilIfZero(filter.id), DisplayName: nilIfZero(filter.displayName), Limit: new(pageSize),
	})
	var summaries []resourceSummary
	for _, item := range page.Items {
		summaries = append(summaries, resourceSummary{ptr.Deref(item.Id, ""), ptr.Deref(item.DisplayName, ""), string(item.LifecycleState), tagSet{item.FreeformTags, item.DefinedTags}})
	}
	return excludeDeleted(summaries), cloud.Classify("list the applications in "+string(compartment), err)
}

// isParentDeleted always returns false: OCI cannot delete a compartment that contains resources.
func (a *applicationAdapter) isParentDeleted(context.Context) (bool, error) { return false, nil }

func (a *applicationAdapter) create(ctx context.Context, tags tagSet) (*remoteResource, workRequestID, error) {
	response, err := a.api.CreateApplication(ctx, functions.CreateApplicationRequest{
		CompartmentId:           new(string(a.Spec.CompartmentID)),
		DisplayName:             &a.Spec.DisplayName,
		SubnetIds:               convertIDsToStrings(a.Spec.SubnetIDs),
		Shape:                   functions.CreateApplicationDetailsShapeEnum(a.Spec.Shape),
		Config:                  a.Spec.Config,
		NetworkSecurityGroupIds: diffIDs(a.ResourceSpec(), a.Spec.NetworkSecurityGroupIDs, nil),
		SyslogUrl:               a.Spec.SyslogURL,
		FreeformTags:            tags.freeform,
		DefinedTags:             tags.defined,
	})
	return a.recordResource(response.Application, response.Etag), response.OpcWorkRequestId, cloud.Classify("create the application", err)
}

func (a *applicationAdapter) get(ctx context.Context, id string) (*remoteResource, error) {
	response, err := a.api.GetApplication(ctx, functions.GetApplicationRequest{ApplicationId: &id})
	return a.recordResource(response.Application, response.Etag), cloud.Classify("read application "+id, err)
}

func (a *applicationAdapter) recordResource(sdkResource functions.Application, etag *string) *remoteResource {
	a.current = sdkResource
	return &remoteResource{
		resourceSummary: resourceSummary{ptr.Deref(sdkResource.Id, ""), ptr.Deref(sdkResource.DisplayName, ""), string(sdkResource.LifecycleState), tagSet{sdkResource.FreeformTags, sdkResource.DefinedTags}},
		compartment:     ptr.Deref(sdkResource.CompartmentId, ""), etag: ptr.Deref(etag, ""), createdAt: sdkResource.TimeCreated, updatedAt: sdkResource.TimeUpdated,
	}
}

func (a *applicationAdapter) listMismatches() (mismatches []string) {
	// The compartment must match until status records an OCID, so that a wrong spec.id cannot move an unrelated
	// application.
	if compartment := ptr.Deref(a.current.CompartmentId, ""); a.Status.Lifecycle.OCID == "" && compartment != string(a.Spec.CompartmentID) {
		mismatches = append(mismatches, "its compartmentId is "+compartment)
	}
	if !hasSameIDs(a.Spec.SubnetIDs, a.current.SubnetIds) {
		mismatches = append(mismatches, fmt.Sprintf("its subnetIds are %v", a.current.SubnetIds))
	}
	if a.Spec.Shape != "" && a.Spec.Shape != string(a.current.Shape) {
		mismatches = append(mismatches, "its shape is "+string(a.current.Shape))
	}
	return mismatches
}

func (a *applicationAdapter) updateStatus() {}

func (a *applicationAdapter) update(ctx context.Context, resource *remoteResource, tags tagSet) (workRequestID, error) {
	if resource.compartment != string(a.Spec.CompartmentID) {
		response, err := a.api.ChangeApplicationCompartment(ctx, functions.ChangeApplicationCompartmentRequest{
			ApplicationId: &resource.id, IfMatch: nilIfZero(resource.etag),
			CompartmentId: new(string(a.Spec.CompartmentID)),
		})
		return response.OpcWorkRequestId, cloud.Classify("move the application", err)
	}
	spec := a.ResourceSpec()
	details := functions.UpdateApplicationDetails{
		Config:                  diffConfig(spec, a.current.Config),
		NetworkSecurityGroupIds: diffIDs(spec, a.Spec.NetworkSecurityGroupIDs, a.current.NetworkSecurityGroupIds),
		SyslogUrl:               diffField(spec, a.Spec.SyslogURL, "", ptr.Deref(a.current.SyslogUrl, "")),
		FreeformTags:            tags.freeform,
		DefinedTags:             tags.defined,
	}
	if isZero(details) {
		return nil, errUpToDate
	}
	response, err := a.api.UpdateApplication(ctx, functions.UpdateApplicationRequest{ApplicationId: &resource.id, IfMatch: nilIfZero(resource.etag), UpdateApplicationDetails: details})
	return response.OpcWorkRequestId, cloud.Classify("update the application", err)
}

func (a *applicationAdapter) applyChildObjects(context.Context) error { return nil }

func (a *applicationAdapter) delete(ctx context.Context, id, etag string) (workRequestID, error) {
	var childFunctions v1beta1.FunctionsFunctionList
	if err := a.cache.List(ctx, &childFunctions, client.MatchingFields{indexApplicationID: id}); err != nil {
		return nil, err
	}
	if len(childFunctions.Items) > 0 {
		names := formatNames(childFunctions.Items, func(f v1beta1.FunctionsFunction) string { return f.Namespace + "/" + f.Name })
		return nil, driver.InProgress(reasonHasFunctions, "waiting for these FunctionsFunctions to be deleted: %s", names)
	}

	response, err := a.api.DeleteApplication(ctx, functions.DeleteApplicationRequest{ApplicationId: &id, IfMatch: nilIfZero(etag)})
	err = cloud.Classify("delete the application", err)
	if status := cloud.GetStatusCode(err); status == http.StatusBadRequest || status == http.StatusConflict {
		if unmanagedFunctions, _ := listFunctions(ctx, a.api, v1beta1.OCID(id), listFilter{}); len(unmanagedFunctions) > 0 { // If the list is empty or fails, OCI's error is returned.
			names := formatNames(unmanagedFunctions, func(s resourceSummary) string { return s.displayName + " (" + s.id + ")" })
			return nil, driver.Blocked(reasonHasFunctions, "the application contains unmanaged functions, which are not deleted: %s", names)
		}
	}
	return response.OpcWorkRequestId, err
}

// formatNames joins the first maxNames names of items in sorted order.
func formatNames[T any](items []T, getName func(T) string) string {
	const maxNames = 5
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = getName(item)
	}
	slices.Sort(names)
	if len(names) > maxNames {
		names = append(names[:maxNames], "and more")
	}
	return strings.Join(names, ", ")
}
