package route_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/model/publish"
	"github.com/polyfn/polyfn/test/testutil"
)

// createSlice simulates the EndpointSlice controller for a Service whose selector matches a ready pod.
func (s *fixture) createSlice(namespace, service, address string) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{
		Namespace: namespace, GenerateName: service + "-", Labels: map[string]string{
			meta.LabelManaged: "true", meta.LabelFunction: service, discoveryv1.LabelServiceName: service,
		},
		AddressType: discoveryv1.AddressTypeIPv4,
		Endpoints:   []discoveryv1.Endpoint{{Addresses: []string{address}}},
	}
	s.createObject(slice)
	s.t.Cleanup(func() { assert.NoError(s.t, s.adminClient.Delete(context.Background(), slice)) })
	return slice
}

func (f *testFunction) listGatewayAddresses() (addresses []string) {
	for _, endpoint := range getObject(f.fixture, f.Function.Name+"-gateway", &discoveryv1.EndpointSlice{}).Endpoints {
		addresses = append(addresses, endpoint.Addresses...)
	}
	return addresses
}

func (f *testFunction) getSelectedRevision() string {
	return f.getService().Spec.Selector[meta.LabelRevision]
}

func TestService_SelectsDirectOrGatewayMode(t *testing.T) {
	s := newFixture(t)
	for name, testCase := range map[string]struct {
		change   func(*testFunction)
		selected string
	}{
		"fixed":      {func(*testFunction) {}, "aaa"},
		"starting":   {func(f *testFunction) { f.Traffic, f.Candidate = nil, new(newTarget("bbb", 100)) }, "bbb"},
		"operator":   {func(f *testFunction) { f.Settings.AllowFrom = []string{"kyma-system"} }, "aaa"},
		"autoscaled": {func(f *testFunction) { f.Scale.Max = 3 }, "none"},
		"allow-from": {func(f *testFunction) { f.Triggers.AllowFrom = []string{"billing"} }, "none"},
		"split":      {func(f *testFunction) { f.Traffic = []publish.Target{newTarget("aaa", 50), newTarget("bbb", 50)} }, "none"},
		"remote":     {func(f *testFunction) { f.Traffic[0].State.Upstream = driver.Upstream{URL: "https://cloud.test"} }, "none"},
	} {
		f := s.newFunction(name, nil)
		testCase.change(f)
		f.mustPublish()
		assert.Equal(t, testCase.selected, f.getSelectedRevision(), name)
		assert.Equal(t, testCase.selected != "none", f.getRouteSpec().Internal.Direct, name)
		assert.Equal(t, f.getService().Spec.ClusterIPs, f.getRouteSpec().Internal.ClusterIPs, name)
	}
}

func TestService_KeepsEndpointsDuringModeSwitch(t *testing.T) {
	s := newFixture(t)
	s.createSlice(meta.SystemNamespace, "polyfn-gateway", "10.1.0.1")
	f := s.newFunction("orders", nil)
	f.mustPublish()
	address := f.getService().Spec.ClusterIP

	s.gateways.isLagging.Store(true)
	f.Triggers.AllowFrom = []string{"billing"}
	assert.Positive(t, f.mustPublish().RecheckAfter)
	assert.Equal(t, "aaa", f.getSelectedRevision(), "the gateways do not admit billing yet")

	s.gateways.isLagging.Store(false)
	f.publishUntil(func(c *assert.CollectT) {
		assert.Equal(c, "none", f.getSelectedRevision())
		assert.Equal(c, []string{"10.1.0.1"}, f.listGatewayAddresses())
	})

	s.restartPublisher()
	f.Triggers.AllowFrom = nil
	assert.Positive(t, f.mustPublish().RecheckAfter)
	assert.Equal(t, "aaa", f.getSelectedRevision())
	assert.NotEmpty(t, f.listGatewayAddresses(), "the Service has no pod endpoint yet")

	s.createSlice(s.namespace, "orders", "10.1.0.2")
	f.publishUntil(func(c *assert.CollectT) { assert.Empty(c, f.listGatewayAddresses()) })
	assert.Equal(t, []string{"billing"}, f.getRouteSpec().Internal.AllowFrom, "billing may still be connected to a gateway")
	assert.Equal(t, address, f.getService().Spec.ClusterIP)
}

func TestEndpointMirror_TracksGatewayEndpoints(t *testing.T) {
	s := newFixture(t)
	source := s.createSlice(meta.SystemNamespace, "polyfn-gateway", "10.1.0.1")
	f := s.newFunction("orders", nil)
	f.Scale.Min = 0
	f.mustPublish()
	waitForAddresses := func(addresses ...string) {
		t.Helper()
		testutil.WaitUntil(t, func(c *assert.CollectT) { assert.Equal(c, addresses, f.listGatewayAddresses()) })
	}
	waitForAddresses("10.1.0.1")

	terminatingConditions := discoveryv1.EndpointConditions{Ready: new(false), Serving: new(true), Terminating: new(true)}
	source.Endpoints = []discoveryv1.Endpoint{{Addresses: []string{"10.1.0.2"}, Conditions: terminatingConditions}}
	s.updateObject(source)
	waitForAddresses("10.1.0.2")

	source.Endpoints = append(source.Endpoints, discoveryv1.Endpoint{Addresses: []string{"10.1.0.3"}})
	s.updateObject(source)
	waitForAddresses("10.1.0.3")

	s.deleteObject(getObject(s, "orders-gateway", &discoveryv1.EndpointSlice{}))
	testutil.WaitUntil(t, func(c *assert.CollectT) { require.True(c, s.wasEnqueued("orders")) })
	f.mustPublish()
	waitForAddresses("10.1.0.3")
}
