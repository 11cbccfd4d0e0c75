// Package client implements the operations on Functions: deploy, inspect, invoke, route, roll back and delete. The
// CLI and the MCP server are thin layers over it.
package client

import (
	"context"
	"fmt"
	"net/netip"
	"net/url"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
)

var (
	functionResource   = v1alpha2.GroupVersion.WithResource("functions")
	serverlessResource = v1alpha1.GroupVersion.WithResource("serverlesses")
)

// Client operates on one cluster with the permissions of one user.
type Client struct {
	config  *rest.Config
	dynamic dynamic.Interface
	kube    kubernetes.Interface
	mapper  apimeta.ResettableRESTMapper

	dryRun    []string
	isPreview bool
}

// New returns a Client for the cluster in config. It sends no request.
func New(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // Rely on API Priority and Fairness instead of a client-side limit.
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	c := &Client{config: config}
	if c.dynamic, err = dynamic.NewForConfigAndClient(config, httpClient); err != nil {
		return nil, err
	}
	if c.kube, err = kubernetes.NewForConfigAndClient(config, httpClient); err != nil {
		return nil, err
	}
	c.mapper = restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(c.kube.Discovery()))
	return c, nil
}

// DryRun returns a client whose writes the API server validates but does not persist.
func (c *Client) DryRun() *Client {
	dryRunClient := *c
	dryRunClient.dryRun = []string{metav1.DryRunAll}
	return &dryRunClient
}

// Preview returns a client that computes the result of Delete and of edits without sending a write, so it needs only
// read permission.
func (c *Client) Preview() *Client {
	previewClient := c.DryRun()
	previewClient.isPreview = true
	return previewClient
}

// Function is a Function as stored by the API server.
type Function struct {
	v1alpha2.Function
	// Raw also includes the fields of a newer server that are unknown to this program.
	Raw *unstructured.Unstructured
}

// Key returns the Function's namespace and name.
func (f *Function) Key() types.NamespacedName {
	return types.NamespacedName{Namespace: f.Namespace, Name: f.Name}
}

// Condition returns the condition of type conditionType, or nil if the controller has not set it for the current
// generation.
func (f *Function) Condition(conditionType string) *metav1.Condition {
	if f.Status.ObservedGeneration < f.Generation {
		return nil
	}
	return apimeta.FindStatusCondition(f.Status.Conditions, conditionType)
}

// decodeFunction converts the results of a dynamic client call, and passes err through.
func decodeFunction(object *unstructured.Unstructured, err error) (*Function, error) {
	if err != nil {
		return nil, err
	}
	function := &Function{Raw: object}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &function.Function); err != nil {
		return nil, fmt.Errorf("read Function %s: %w", object.GetName(), err)
	}
	return function, nil
}

func (c *Client) getFunctionClient(namespace string) dynamic.ResourceInterface {
	return c.dynamic.Resource(functionResource).Namespace(namespace)
}

// Get returns the Function identified by key.
func (c *Client) Get(ctx context.Context, key types.NamespacedName) (*Function, error) {
	return decodeFunction(c.getFunctionClient(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{}))
}

// isLocal reports whether the API server is on loopback. Only then may a Function's status refer to a local file or
// port.
func (c *Client) isLocal() bool {
	server, _, err := rest.DefaultServerUrlFor(c.config)
	return err == nil && isLoopback(server)
}

func isLoopback(address *url.URL) bool {
	ip, err := netip.ParseAddr(address.Hostname())
	return address.Hostname() == "localhost" || err == nil && ip.IsLoopback()
}
