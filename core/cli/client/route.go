package client

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
)

// Route is one public URL of a Function.
type Route struct {
	Namespace string `json:"namespace"`
	Function  string `json:"function"`
	// Stage is empty for the Function's main URL.
	Stage   string            `json:"stage,omitempty"`
	URL     string            `json:"url"`
	Methods []string          `json:"methods,omitempty"`
	Auth    v1alpha2.AuthType `json:"auth,omitempty"`
	// Traffic lists the revisions that serve the route.
	Traffic []v1alpha2.TrafficTarget `json:"traffic"`
}

// Routes returns the Function's public URL, if it has one, and the URLs of its stages.
func (f *Function) Routes() []Route {
	mainRoute := Route{Namespace: f.Namespace, Function: f.Name, URL: f.Status.URL, Traffic: f.Status.Traffic}
	var routes []Route
	if http := f.Spec.HTTP; http != nil {
		mainRoute.Methods, mainRoute.Auth = http.Methods, v1alpha2.AuthAPIKey
		if http.Auth != nil {
			mainRoute.Auth = http.Auth.Type
		}
		routes = append(routes, mainRoute)
	}
	for _, stage := range f.Status.Stages {
		route := mainRoute
		route.Stage, route.URL = stage.Name, stage.URL
		route.Traffic = []v1alpha2.TrafficTarget{{Revision: stage.Revision, Percent: 100}}
		routes = append(routes, route)
	}
	return routes
}

// SetRoute creates spec.http if it is absent, and modifies it by calling mutate.
func (c *Client) SetRoute(ctx context.Context, key types.NamespacedName, mutate func(*v1alpha2.HTTP)) (Change, error) {
	return c.editSpec(ctx, key, getFieldManager("http"), func(function *Function) error {
		if function.Spec.HTTP == nil {
			function.Spec.HTTP = &v1alpha2.HTTP{}
		}
		mutate(function.Spec.HTTP)
		return nil
	})
}

// DeleteRoute removes a Function's public URL.
func (c *Client) DeleteRoute(ctx context.Context, key types.NamespacedName) (Change, error) {
	return c.editSpec(ctx, key, getFieldManager("http"), func(function *Function) error {
		function.Spec.HTTP = nil
		return nil
	})
}

// DeleteStage removes a stage and its URL.
func (c *Client) DeleteStage(ctx context.Context, key types.NamespacedName, name string) (Change, error) {
	return c.editSpec(ctx, key, getFieldManager("stages"), func(function *Function) error {
		index, err := findByName("stage", name, function.Spec.Stages, func(stage v1alpha2.Stage) string { return stage.Name })
		if err == nil {
			function.Spec.Stages = slices.Delete(function.Spec.Stages, index, index+1)
		}
		return err
	})
}

// Move assigns a Function to serverless, and therefore to its backend.
func (c *Client) Move(ctx context.Context, key types.NamespacedName, serverless string) (Change, error) {
	// If the user may not list Serverless resources, only the controller validates the name.
	serverlessNames, err := c.ListServerlesses(ctx)
	if err == nil {
		_, err = findByName("Serverless", serverless, serverlessNames, func(name string) string { return name })
	}
	if err != nil && !apierrors.IsForbidden(err) {
		return Change{}, err
	}
	return c.editSpec(ctx, key, getFieldManager("serverlessName"), func(function *Function) error {
		function.Spec.ServerlessName = serverless
		return nil
	})
}

// findByName returns the index of the item called name, or an error that lists the valid names.
func findByName[T any](kind, name string, items []T, getName func(T) string) (int, error) {
	var names []string
	for i, item := range items {
		if getName(item) == name {
			return i, nil
		}
		names = append(names, getName(item))
	}
	if len(names) == 0 {
		return 0, fmt.Errorf("no %s %q: none exist", kind, name)
	}
	return 0, fmt.Errorf("no %s %q: choose from %s", kind, name, strings.Join(names, ", "))
}
