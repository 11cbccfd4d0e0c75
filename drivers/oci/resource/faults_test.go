package resource_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/oracle/oci-go-sdk/v65/functions"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/oci/v1beta1"
	"github.com/polyfn/polyfn/drivers/oci/resource"
	"github.com/polyfn/polyfn/test/ocifixture"
	"github.com/polyfn/polyfn/test/ocisim"
	"github.com/polyfn/polyfn/test/testutil"
)

func TestCreate_DroppedResponseCreatesNoDuplicate(t *testing.T) {
	f := newFixture(t, resource.Options{})
	for _, operation := range []ocisim.Operation{"CreateApplication", "CreateFunction", "DeleteFunction"} {
		f.Inject(ocisim.Fault{Operation: operation, Times: 1, DropResponse: true})
	}
	app := f.newApplication("app")
	fn := f.newFunctionInApplication("fn", app)
	appID := f.createAndWaitForReady(app)
	f.createAndWaitForReady(fn)
	assert.Equal(t, []int{1, 1}, []int{f.CountRequests()["CreateApplication"], f.CountRequests()["CreateFunction"]})
	f.deleteObjects(fn)
	f.waitForDeletion(fn)
	assert.Empty(t, f.ListFunctions(t, appID))
}

func TestDelete_FindsResourceWithUnrecordedID(t *testing.T) {
	f := newFixture(t, fastResync)
	f.Inject(ocisim.Fault{Operation: "CreateApplication", DropResponse: true})
	clearFault := f.Inject(ocisim.Fault{Operation: "ListApplications", Status: http.StatusNotFound})
	app := f.newApplication("app")
	f.createObjects(app)
	f.waitForReason(app, "NotAuthorizedOrNotFound")
	f.deleteObjects(app)
	f.waitForReason(app, "NotAuthorizedOrNotFound", "Retain")
	clearFault()
	f.waitForDeletion(app)
	assert.Empty(t, f.ListApplications(t))
}

func TestReconcile_ForbiddenResourceIsNotRecreatedOrOrphaned(t *testing.T) {
	for depth, name := range []string{"function", "and application", "and compartment"} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, resource.Options{Resync: fastResync.Resync, OrphanAfter: time.Nanosecond})
			fn := f.newFunction()
			id := f.createAndWaitForReady(fn)
			restoreAccess := f.Deny([]string{id, string(fn.Spec.ApplicationID), ocifixture.Compartment}[:depth+1]...)
			f.waitForReason(fn, "NotAuthorizedOrNotFound")
			f.waitForRequests(2, "GetFunction")
			assert.Equal(t, 1, f.CountRequests()["CreateFunction"])

			f.deleteObjects(fn)
			f.waitForRequests(3, "GetFunction")
			f.waitForReason(fn, "NotAuthorizedOrNotFound", "Retain")
			restoreAccess()
			f.waitForDeletion(fn)
			assert.Empty(t, f.ListFunctions(t, string(fn.Spec.ApplicationID)))
		})
	}
}

func TestReconcile_RetriesTransientErrors(t *testing.T) {
	for _, status := range []int{404, 409, 412, 429, 500, 503} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			f := newFixture(t, resource.Options{})
			fn := f.newFunction()
			for _, operation := range []ocisim.Operation{"CreateFunction", "UpdateFunction", "DeleteFunction"} {
				f.Inject(ocisim.Fault{Operation: operation, Times: 1, Status: status, Code: "Transient"})
			}
			f.createAndWaitForReady(fn)
			f.patchObject(fn, `{"spec":{"memoryInMBs":512}}`)
			assert.EqualValues(t, 512, *f.GetFunction(t, f.waitForReady(fn)).MemoryInMBs)
			f.deleteObjects(fn)
			f.waitForDeletion(fn)
			assert.Empty(t, f.ListFunctions(t, string(fn.Spec.ApplicationID)))
		})
	}
}

func TestReconcile_BacksOffExponentially(t *testing.T) {
	f := newFixture(t, resource.Options{})
	attemptTimes := make(chan time.Time, 4)
	f.Inject(ocisim.Fault{Operation: "CreateApplication", Times: cap(attemptTimes), Status: http.StatusServiceUnavailable, Before: func() { attemptTimes <- time.Now() }})
	f.createAndWaitForReady(f.newApplication("app"))
	<-attemptTimes
	<-attemptTimes
	thirdAttemptTime, fourthAttemptTime := <-attemptTimes, <-attemptTimes
	assert.GreaterOrEqual(t, fourthAttemptTime.Sub(thirdAttemptTime), time.Second)
}

func TestResync_FailureKeepsResourceReady(t *testing.T) {
	f := newFixture(t, fastResync)
	app := f.newApplication("app")
	f.createAndWaitForReady(app)
	f.Inject(ocisim.Fault{Operation: "GetApplication", Status: http.StatusInternalServerError})
	f.waitForStatus(app, func(t *assert.CollectT, _ *metav1.Condition) {
		assert.True(t, apimeta.IsStatusConditionTrue(app.Status.Conditions, v1beta1.ConditionReconciling))
	})
	assert.True(t, resource.IsReady(app))
}

func TestCreate_MissingImageStallsUntilPushed(t *testing.T) {
	f := newFixture(t, resource.Options{})
	fn := f.newFunction()
	fn.Spec.Image += "-unpushed"
	f.createObjects(fn)
	f.waitForReason(fn, "Refused", "does not exist", "400 InvalidParameter")
	assert.Regexp(t, `request id \w{20}`, fn.Status.Lifecycle.Message)
	assert.True(t, apimeta.IsStatusConditionTrue(fn.Status.Conditions, v1beta1.ConditionStalled))
	f.Push(fn.Spec.Image)
	f.waitForReady(fn)
	assert.Len(t, fn.Status.Conditions, 1)
}

func TestDelete_SucceedsWithInvalidApplicationID(t *testing.T) {
	f := newFixture(t, resource.Options{})
	fn := f.NewFunction("fn", "ocid1.fnapp.oc1..aaaa")
	f.createObjects(fn)
	f.waitForReason(fn, "NotAuthorizedOrNotFound")
	f.deleteObjects(fn)
	f.waitForDeletion(fn)
}

func TestNamespaceDeletion_ReportsOrphansWithoutCredentials(t *testing.T) {
	f := newFixture(t, resource.Options{Resync: fastResync.Resync, OrphanAfter: time.Second})
	app := f.newApplication("app")
	fn := f.newFunctionInApplication("fn", app)
	appID, id := f.createAndWaitForReady(app), f.createAndWaitForReady(fn)
	f.deleteObjects(f.Credentials(), f.Serverless)
	f.waitForReason(app, "ServerlessNotFound")
	f.waitForReason(fn, "ServerlessNotFound")

	f.deleteObjects(&corev1.Namespace{Name: f.Namespace}, app, fn) // No namespace controller runs here.
	f.waitForDeletion(app, fn)
	testutil.WaitUntil(f.t, func(t *assert.CollectT) {
		var events eventsv1.EventList
		require.NoError(t, f.Admin.List(f.t.Context(), &events, client.InNamespace(meta.SystemNamespace), client.MatchingFields{"reason": resource.ReasonOrphaned}))
		var orphans []string
		for _, event := range events.Items {
			orphan, _, _ := strings.Cut(event.Note, ",")
			orphans = append(orphans, orphan)
		}
		assert.Subset(t, orphans, []string{appID, id})
	})
}

func TestCredentials_RotatedKeyIsReloaded(t *testing.T) {
	f := newFixture(t, resource.Options{})
	app := f.newApplication("app")
	f.createAndWaitForReady(app)
	f.Revoke(f.User.KeyID())
	f.patchObject(app, `{"spec":{"config":{"A":"1"}}}`)
	f.waitForReason(app, "NotAuthenticated")

	rotatedUser, err := ocisim.NewUser()
	require.NoError(t, err)
	f.Trust(rotatedUser.KeyID(), &rotatedUser.Key.PublicKey)
	secret := f.Credentials()
	secret.StringData = rotatedUser.SecretData()
	require.NoError(t, f.Admin.Update(t.Context(), secret))
	f.waitForReady(app)
}

func TestReconcile_KeepsOriginalServerlessAndRegion(t *testing.T) {
	f := newFixture(t, fastResync)
	app := f.newApplication("app")
	f.createAndWaitForReady(app)
	otherCloud := ocifixture.NewCloud(t, ocisim.Options{})
	f.patchObject(&corev1.Namespace{Name: f.Namespace}, `{"metadata":{"annotations":{"polyfn.io/serverless":"`+f.AddServerless(otherCloud).Name+`"}}}`)
	f.patchObject(f.Serverless, `{"spec":{"oci":{"region":"us-ashburn-1"}}}`)
	f.waitForRequests(3, "GetApplication")
	f.waitForReady(app)
	assert.Equal(t, ocifixture.Region, app.Status.Region)
	assert.Empty(t, otherCloud.CountRequests())
}

func TestCredentials_DeniedToUnselectedNamespace(t *testing.T) {
	f := newFixture(t, resource.Options{})
	f.stopManager()
	f.patchObject(f.Serverless, `{"spec":{"namespaceSelector":{"matchLabels":{"cloud":"yes"}}}}`)
	app := f.newApplication("app")
	f.createObjects(app)
	f.Start(resource.Options{})
	f.waitForReason(app, "ServerlessForbidden")
	assert.Empty(t, f.CountRequests())
}

func TestConcurrencyLimiter_BlockedTenancyDoesNotStarveOthers(t *testing.T) {
	f := newFixture(t, resource.Options{})
	blockedCloud := ocifixture.NewCloud(t, ocisim.Options{})
	serverless, application := f.AddServerless(blockedCloud), blockedCloud.CreateApplication(functions.CreateApplicationDetails{DisplayName: new("app")})
	releaseSignal := make(chan struct{})
	blockedCloud.Inject(ocisim.Fault{Operation: "CreateFunction", Before: func() { <-releaseSignal }})
	var blockedFunctions []object
	for i := range 70 { // The count exceeds the controller's workerCount of 64.
		fn := f.NewFunction(fmt.Sprint("stuck-", i), application)
		fn.Spec.ServerlessName = serverless.Name
		f.createObjects(fn)
		blockedFunctions = append(blockedFunctions, fn)
	}
	func() {
		defer close(releaseSignal)
		f.createAndWaitForReady(f.newFunction())
		assert.Less(t, blockedCloud.CountRequests()["CreateFunction"], 64)
	}()
	for _, fn := range blockedFunctions {
		f.waitForReady(fn)
	}
}
