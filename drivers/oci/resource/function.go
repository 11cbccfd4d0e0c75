package resource

import (
	"context"
	"net/http"
	"strings"

	"github.com/oracle/oci-go-sdk/v65/functions"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/oci/v1beta1"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/apply"
	"github.com/polyfn/polyfn/drivers/oci/cloud"
)

const (
	reasonApplicationNotReady = "ApplicationNotReady"
	defaultTimeoutSeconds     = 30
)

// functionAdapter implements kindAdapter for a FunctionsFunction.
type functionAdapter struct {
	*v1beta1.FunctionsFunction
	api     *functions.FunctionsManagementClient
	cache   client.Reader
	writer  *apply.Writer
	current functions.Function
}

func (f *functionAdapter) resolveParent(ctx context.Context) error {
	if f.Spec.ApplicationRef == nil {
		f.Status.ApplicationID = f.Spec.ApplicationID
		return nil
	}
	var application v1beta1.FunctionsApplication
	name := f.Spec.ApplicationRef.Name
	switch err := f.cache.Get(ctx, client.ObjectKey{Namespace: f.Namespace, Name: name}, &application); {
	case apierrors.IsNotFound(err) && isRevision(f):
		return driver.InProgress(reasonApplicationNotReady, "FunctionsApplication %q is being created", name)
	case apierrors.IsNotFound(err):
		return driver.Blocked(reasonApplicationNotReady, "FunctionsApplication %q not found", name)
	case err != nil:
		return err
	}
	lifecycle := application.Status.Lifecycle
	switch phase := lifecycle.Current().Type; {
	case lifecycle.OCID == "" && phase == v1beta1.PhaseFailed:
		return driver.Blocked(reasonApplicationNotReady, "FunctionsApplication %q: %s", name, lifecycle.Message)
	case lifecycle.OCID == "" || phase == v1beta1.PhaseProvisioning || lifecycle.DeletedAt != nil:
		return driver.InProgress(reasonApplicationNotReady, "waiting for FunctionsApplication %q", name)
	}
	f.Status.ApplicationID, f.Status.CompartmentID = lifecycle.OCID, application.Status.CompartmentID
	return nil
}

func (f *functionAdapter) hasParent() bool { return f.Status.ApplicationID != "" }

func (f *functionAdapter) list(ctx context.Context, filter listFilter) ([]resourceSummary, error) {
	return listFunctions(ctx, f.api, f.Status.ApplicationID, filter)
}

func listFunctions(ctx context.Context, api *functions.FunctionsManagementClient, application v1beta1.OCID, filter listFilter) ([]resourceSummary, error) {
	page, err := api.ListFunctions(ctx, functions.ListFunctionsRequest{
		ApplicationId: new(string(application)), Id: nilIfZero(filter.id), DisplayName: nilIfZero(filter.displayName), Limit: new(pageSize),
	})
	var summaries []resourceSummary
	for _, item := range page.Items {
		summaries = append(summaries, resourceSummary{ptr.Deref(item.Id, ""), ptr.Deref(item.DisplayName, ""), string(item.LifecycleState), tagSet{item.FreeformTags, item.DefinedTags}})
	}
	return excludeDeleted(summaries), cloud.Classify("list the functions in "+string(application), err)
}

func (f *functionAdapter) isParentDeleted(ctx context.Context) (bool, error) {
	if f.Status.CompartmentID == "" {
		return false, nil
	}
	id := string(f.Status.ApplicationID)
	response, err := f.api.GetApplication(ctx, functions.GetApplicationRequest{ApplicationId: &id})
	if err = cloud.Classify("read application "+id, err); cloud.GetStatusCode(err) != http.StatusNotFound {
		return response.LifecycleState == stateDeleted, err
	}
	applications, err := listApplications(ctx, f.api, f.Status.CompartmentID, listFilter{id: id})
	return err == nil && len(applications) == 0, err
}

func (f *functionAdapter) create(ctx context.Context, tags tagSet) (*remoteResource, workRequestID, error) {
	image, digest, _ := strings.Cut(f.Spec.Image, "@")
	response, err := f.api.CreateFunction(ctx, functions.CreateFunctionRequest{
		ApplicationId:                new(string(f.Status.ApplicationID)),
		DisplayName:                  &f.Spec.DisplayName,
		SourceDetails:                functions.CreateContainerImageFunctionSourceDetails{Image: &image, ImageDigest: nilIfZero(digest)},
		MemoryInMBs:                  &f.Spec.MemoryInMBs,
		TimeoutInSeconds:             f.getTimeoutSeconds(),
		ProvisionedConcurrencyConfig: buildConcurrencyConfig(diffField(f.ResourceSpec(), f.Spec.ProvisionedConcurrency, 0, 0)),
		Config:                       f.Spec.Config,
		FreeformTags:                 tags.freeform,
		DefinedTags:                  tags.defined,
	})
	return f.recordResource(response.Function, response.Etag), response.OpcWorkRequestId, cloud.Classify("create the function", err)
}

func (f *functionAdapter) get(ctx context.Context, id string) (*remoteResource, error) {
	response, err := f.api.GetFunction(ctx, functions.GetFunctionRequest{FunctionId: &id})
	return f.recordResource(response.Function, response.Etag), cloud.Classify("read function "+id, err)
}

func (f *functionAdapter) recordResource(sdkResource functions.Function, etag *string) *remoteResource {
	f.current = sdkResource
	return &remoteResource{
		resourceSummary: resourceSummary{ptr.Deref(sdkResource.Id, ""), ptr.Deref(sdkResource.DisplayName, ""), string(sdkResource.LifecycleState), tagSet{sdkResource.FreeformTags, sdkResource.DefinedTags}},
		compartment:     ptr.Deref(sdkResource.CompartmentId, ""), etag: ptr.Deref(etag, ""), createdAt: sdkResource.TimeCreated, updatedAt: sdkResource.TimeUpdated,
	}
}

func (f *functionAdapter) listMismatches() (mismatches []string) {
	if application := ptr.Deref(f.current.ApplicationId, ""); application != string(f.Status.ApplicationID) {
		mismatches = append(mismatches, "its applicationId is "+application)
	}
	if _, ok := f.current.SourceDetails.(functions.ContainerImageFunctionSourceDetails); !ok {
		mismatches = append(mismatches, "it does not run a container image")
	}
	return mismatches
}

func (f *functionAdapter) updateStatus() {
	f.Status.InvokeEndpoint = ptr.Deref(f.current.InvokeEndpoint, "")
	_, f.Status.ImageDigest = f.getCurrentImage()
	f.Status.ProvisionedConcurrency = 0
	if constantConfig, ok := f.current.ProvisionedConcurrencyConfig.(functions.ConstantProvisionedConcurrencyConfig); ok {
		f.Status.ProvisionedConcurrency = int32(ptr.Deref(constantConfig.Count, 0)) //nolint:gosec // OCI's limit on Count is far below math.MaxInt32.
	}
}

func (f *functionAdapter) getCurrentImage() (image, digest string) {
	source, _ := f.current.SourceDetails.(functions.ContainerImageFunctionSourceDetails)
	return ptr.Deref(source.Image, ""), ptr.Deref(source.ImageDigest, "")
}

func (f *functionAdapter) update(ctx context.Context, resource *remoteResource, tags tagSet) (workRequestID, error) {
	spec := f.ResourceSpec()
	details := functions.UpdateFunctionDetails{
		MemoryInMBs:                  diffField(spec, &f.Spec.MemoryInMBs, 0, ptr.Deref(f.current.MemoryInMBs, 0)),
		TimeoutInSeconds:             diffField(spec, f.getTimeoutSeconds(), defaultTimeoutSeconds, ptr.Deref(f.current.TimeoutInSeconds, defaultTimeoutSeconds)),
		ProvisionedConcurrencyConfig: buildConcurrencyConfig(diffField(spec, f.Spec.ProvisionedConcurrency, 0, f.Status.ProvisionedConcurrency)),
		Config:                       diffConfig(spec, f.current.Config),
		FreeformTags:                 tags.freeform,
		DefinedTags:                  tags.defined,
	}
	// Sending an unchanged image would make OCI resolve its tag again, possibly to another digest.
	image, digest, _ := strings.Cut(f.Spec.Image, "@")
	if currentImage, currentDigest := f.getCurrentImage(); image != currentImage || digest != "" && digest != currentDigest {
		details.SourceDetails = functions.UpdateContainerImageFunctionSourceDetails{Image: &image, ImageDigest: nilIfZero(digest)}
	}
	if isZero(details) {
		return nil, errUpToDate
	}
	response, err := f.api.UpdateFunction(ctx, functions.UpdateFunctionRequest{FunctionId: &resource.id, IfMatch: nilIfZero(resource.etag), UpdateFunctionDetails: details})
	return response.OpcWorkRequestId, cloud.Classify("update the function", err)
}

func (f *functionAdapter) getTimeoutSeconds() *int {
	return nilIfZero(int(ptr.Deref(f.Spec.TimeoutInSeconds, 0)))
}

func buildConcurrencyConfig(count *int32) functions.FunctionProvisionedConcurrencyConfig {
	switch {
	case count == nil:
		return nil
	case *count == 0:
		return functions.NoneProvisionedConcurrencyConfig{}
	default:
		return functions.ConstantProvisionedConcurrencyConfig{Count: new(int(*count))}
	}
}

// applyChildObjects applies the Secret that holds invokeEndpoint and functionId. It skips a revision's
// FunctionsFunction, because the owning Function has its own Secret.
func (f *functionAdapter) applyChildObjects(ctx context.Context) error {
	if isRevision(f.FunctionsFunction) {
		return nil
	}
	return f.writer.Ensure(ctx, &corev1.Secret{
		Namespace: f.Namespace, Name: f.Name,
		Labels:          map[string]string{"oci.oracle.com/osok-managed": "true"},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(f, v1beta1.GroupVersion.WithKind("FunctionsFunction"))},
		Data:            map[string][]byte{"invokeEndpoint": []byte(f.Status.InvokeEndpoint), "functionId": []byte(f.Status.Lifecycle.OCID)},
	})
}

func isRevision(obj client.Object) bool { return obj.GetLabels()[meta.LabelRevision] != "" }

func (f *functionAdapter) delete(ctx context.Context, id, etag string) (workRequestID, error) {
	response, err := f.api.DeleteFunction(ctx, functions.DeleteFunctionRequest{FunctionId: &id, IfMatch: nilIfZero(etag)})
	return response.OpcWorkRequestId, cloud.Classify("delete the function", err)
}
