package route_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/model/publish"
)

func TestPublish_WritesThreeObjectsAndIsIdempotent(t *testing.T) {
	s := newFixture(t)
	f := s.newFunction("orders", &v1alpha2.HTTP{})
	result := f.mustPublish()
	assert.Equal(t, result, f.mustPublish())
	assert.Len(t, s.writes.All(), 3)

	s.restartPublisher()
	assert.Equal(t, result, f.mustPublish())
	assert.Empty(t, s.writes.All())
}

func TestPublish_DerivesURLsFromExposure(t *testing.T) {
	s := newFixture(t)
	for i, testCase := range []struct {
		exposure               v1alpha1.Exposure
		base, path, url, stage string
	}{
		{v1alpha1.Exposure{Domain: "fn.test"}, "https://fn.test", "", "https://NAME.NS.fn.test", "https://prod--NAME.NS.fn.test"},
		{v1alpha1.Exposure{Domain: "fn.test"}, "http://fn.test:30080", "/a/b", "http://NS.fn.test:30080/a/b", "http://prod--NAME.NS.fn.test:30080"},
		{v1alpha1.Exposure{Domain: "fn.test"}, "http://fn.test", "/", "http://NS.fn.test", "http://prod--NAME.NS.fn.test"},
		{v1alpha1.Exposure{Host: "fn.test"}, "https://fn.test", "", "https://fn.test/NS/NAME", "https://fn.test/NS/prod--NAME"},
		{v1alpha1.Exposure{Host: "fn.test"}, "https://fn.test", "/", "https://fn.test/NS", "https://fn.test/NS/prod--NAME"},
		{v1alpha1.Exposure{}, "http://[2001:db8::1]:30080", "/a", "http://[2001:db8::1]:30080/NS/a", "http://[2001:db8::1]:30080/NS/prod--NAME"},
	} {
		f := s.newFunction(fmt.Sprint("f", i), &v1alpha2.HTTP{Path: testCase.path})
		f.Settings.Exposure, f.Settings.Address.URL = testCase.exposure, testCase.base
		f.Triggers.Stages = []v1alpha2.Stage{{Name: "prod", Revision: "aaa"}}
		expandPlaceholders := strings.NewReplacer("NAME", f.Function.Name, "NS", s.namespace).Replace

		result := f.mustPublish()
		assert.Equal(t, expandPlaceholders(testCase.url), result.URL)
		assert.Equal(t, expandPlaceholders(testCase.stage), result.StageURLs["prod"])
		assert.Equal(t, result.URL, string(f.getSecret().Data["invokeEndpoint"]))
		assert.Equal(t, strings.HasPrefix(testCase.base, "https"), f.getRouteSpec().Public.TLS)
	}
}

func TestPublish_OmitsPublicRouteWithoutHTTP(t *testing.T) {
	f := newFixture(t).newFunction("orders", nil)
	f.Settings.Address = v1alpha1.ExposureStatus{}
	assert.Equal(t, "http://orders."+f.namespace+".svc.corp.example", f.mustPublish().URL)
	assert.Nil(t, f.getRouteSpec().Public)
	assert.NotContains(t, f.getSecret().Data, "apiKey")
}

func TestPublish_LoopbackAssignsPathToEveryFunction(t *testing.T) {
	s := newFixture(t, func(s *fixture) { s.loopback = true })
	for name, testCase := range map[string]struct {
		http *v1alpha2.HTTP
		auth routing.AuthType
	}{"open": {nil, routing.AuthNone}, "keyed": {&v1alpha2.HTTP{}, routing.AuthAPIKey}} {
		f := s.newFunction(name, testCase.http)
		f.Settings.Exposure, f.Settings.Address = v1alpha1.Exposure{Domain: "fn.test"}, v1alpha1.ExposureStatus{URL: "http://127.0.0.1:8080"}
		assert.Equal(t, "http://127.0.0.1:8080/"+s.namespace+"/"+name, f.mustPublish().URL)
		assert.Equal(t, testCase.auth, f.getRouteSpec().Public.Auth.Type)
		assert.Empty(t, f.getService().Name)
	}
}

func TestPublish_ReportsPendingAddress(t *testing.T) {
	f := newFixture(t).newFunction("orders", &v1alpha2.HTTP{})
	f.Settings.Address.URL = ""
	result, reason := f.publishWithRetry()
	assert.Equal(t, driver.ReasonAddressPending, reason)
	assert.Empty(t, result.URL)
	assert.NotEmpty(t, result.InternalURL)
}

func TestPublish_UsesMaximumLimitsOfTargets(t *testing.T) {
	f := newFixture(t).newFunction("orders", &v1alpha2.HTTP{})
	slowTarget := newTarget("ccc", 100)
	slowTarget.Timeout = 90500 * time.Millisecond
	f.Traffic, f.Stages = []publish.Target{newTarget("aaa", 90), newTarget("bbb", 10)}, map[string]publish.Target{"prod": slowTarget}
	f.mustPublish()

	spec := f.getRouteSpec()
	require.Len(t, spec.Targets, 2)
	assert.Equal(t, []int32{90, 10}, []int32{spec.Targets[0].Weight, spec.Targets[1].Weight})
	assert.Equal(t, "ccc", spec.Stages[0].Target.Revision)
	assert.EqualValues(t, 91, spec.TimeoutSeconds)
}

func TestPublish_OwnerKeepsAddressUntilReleased(t *testing.T) {
	s := newFixture(t)
	firstFunction, secondFunction := s.newFunction("first", &v1alpha2.HTTP{Path: "/a"}), s.newFunction("second", &v1alpha2.HTTP{Path: "/a"})
	url := firstFunction.mustPublish().URL

	for range 2 {
		result, err := secondFunction.publishOnce()
		require.ErrorContains(t, err, `the Function "first" owns the address fn.example.com/`+s.namespace+"/a")
		assert.Empty(t, result.URL)
		assert.Empty(t, secondFunction.getSecret().Data["invokeEndpoint"])
		assert.Empty(t, secondFunction.getRouteSpec().Public.Matches)
		assert.Equal(t, url, firstFunction.mustPublish().URL)
		s.restartPublisher()
	}

	secondFunction.publishWithRetry()
	firstFunction.Triggers.HTTP.Path = "/b"
	firstFunction.mustPublish()
	assert.True(t, s.wasEnqueued("second"))
	assert.Equal(t, url, secondFunction.mustPublish().URL)

	firstFunction.Triggers.HTTP.Path = "/a"
	firstFunction.publishWithRetry()
	s.publisher.DeleteState(secondFunction.Function)
	assert.True(t, s.wasEnqueued("first"))
	assert.Equal(t, url, firstFunction.mustPublish().URL)
}

func TestPublish_DisjointMethodsShareAddress(t *testing.T) {
	s := newFixture(t)
	reader := s.newFunction("reader", &v1alpha2.HTTP{Path: "/a", Methods: []string{"GET"}})
	writer := s.newFunction("writer", &v1alpha2.HTTP{Path: "/a", Methods: []string{"POST"}})
	assert.Equal(t, reader.mustPublish().URL, writer.mustPublish().URL)
	s.newFunction("below", &v1alpha2.HTTP{Path: "/a/b"}).mustPublish()

	_, reason := s.newFunction("header", &v1alpha2.HTTP{Path: "/a", Methods: []string{"HEAD"}}).publishWithRetry()
	assert.Equal(t, driver.ReasonRouteConflict, reason, "GET implies HEAD")

	reader.Triggers.HTTP.Methods = nil
	result, reason := reader.publishWithRetry()
	assert.Equal(t, driver.ReasonRouteConflict, reason)
	assert.NotEmpty(t, result.URL, "an owner that requests more methods must keep its address")
	assert.Equal(t, []string{"GET"}, reader.getRouteSpec().Public.Methods)
}

func TestPublish_ConcurrentReservationsHaveOneOwner(t *testing.T) {
	s := newFixture(t)
	functions := make([]*testFunction, 12)
	var wg sync.WaitGroup
	for i := range functions {
		functions[i] = s.newFunction(fmt.Sprint("f", i), &v1alpha2.HTTP{Path: "/a"})
		wg.Go(func() { _, _ = functions[i].publishOnce() })
	}
	wg.Wait()
	matchCount := 0
	for _, f := range functions {
		matchCount += len(f.getRouteSpec().Public.Matches)
	}
	assert.Equal(t, 1, matchCount)
}

func TestPublish_StoresQuicklyRevertedChange(t *testing.T) {
	f := newFixture(t).newFunction("orders", nil)
	for i := range 20 {
		f.Traffic = []publish.Target{newTarget([]string{"aaa", "bbb"}[i%2], 100)}
		assert.EqualValues(t, i+1, f.mustPublish().Generation)
	}
}

func TestPublish_ReportsForeignServiceWithoutModifyingIt(t *testing.T) {
	s := newFixture(t)
	foreignService := &corev1.Service{ObjectMeta: s.newObjectMeta("orders"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 5432}}}}
	s.createObject(foreignService)
	f := s.newFunction("orders", &v1alpha2.HTTP{})

	result, err := f.publishOnce()
	require.ErrorContains(t, err, `Service "orders" exists and is not owned by this resource`)
	assert.NotEmpty(t, result.URL)
	assert.Empty(t, result.InternalURL)
	assert.Equal(t, foreignService.ResourceVersion, f.getService().ResourceVersion)

	s.deleteObject(foreignService)
	assert.NotEmpty(t, f.mustPublish().InternalURL)
}
