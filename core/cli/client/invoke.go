package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
)

// Invoke sends invocation to function and returns the response, regardless of its status code. The caller must close
// the body. Only the API server must be reachable, and the Function needs no public URL: the request is sent to the
// gateway's internal listener, with the invoke token from the endpoint Secret.
func (c *Client) Invoke(ctx context.Context, function *Function, invocation Request) (*http.Response, error) {
	address, err := function.getURL(invocation.Stage)
	if err != nil {
		return nil, err
	}
	secret, err := c.kube.CoreV1().Secrets(function.Namespace).Get(ctx, function.Status.EndpointSecretName, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}

	header := http.Header{}
	transport := &http.Transport{DisableKeepAlives: true, DisableCompression: true}
	if invocation.Public {
		if function.Spec.HTTP == nil {
			return nil, fmt.Errorf("%s has no public URL; `polyfn route set %[1]s` creates one", function.Name)
		}
		if address.Host == "" {
			return nil, fmt.Errorf("the public URL of %s is not active; `polyfn describe %[1]s` shows the cause", function.Name)
		}
		transport.Proxy = http.ProxyFromEnvironment
		if key := secret.Data[v1alpha2.SecretKeyAPIKey]; len(key) > 0 {
			header.Set(routing.HeaderAPIKey, string(key))
		}
	} else {
		header.Set(routing.HeaderFunction, function.Key().String())
		header.Set(routing.HeaderInvokeToken, string(secret.Data[v1alpha2.SecretKeyInvokeToken]))
		if invocation.Stage != "" {
			header.Set(routing.HeaderStage, invocation.Stage)
		}
		if function.Status.InternalURL == "" && c.isLocal() && isLoopback(address) {
			address = &url.URL{Scheme: "http", Host: address.Host} // Under polyfn dev the gateway listens on loopback.
		} else {
			address = &url.URL{Scheme: "http", Host: function.Name + "." + function.Namespace}
			transport.DialContext = c.dialGateway
		}
	}

	request, err := invocation.buildHTTPRequest(ctx, function, address, header)
	if err != nil {
		return nil, err
	}
	response, err := transport.RoundTrip(request) // http.Client would follow a redirect and forward the key.
	if err != nil {
		return nil, fmt.Errorf("invoke %s: %w", function.Name, err)
	}
	if reason := response.Header.Get(routing.HeaderError); reason != "" {
		defer func() { _ = response.Body.Close() }()
		cause, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10))
		return nil, fmt.Errorf("the gateway responded with %s (%s): %s", response.Status, reason, strings.TrimSpace(string(cause)))
	}
	return response, nil
}

// getURL returns the URL of stage, or of the Function if stage is empty.
func (f *Function) getURL(stage string) (*url.URL, error) {
	if f.Status.ServingRevision == "" || f.Status.EndpointSecretName == "" {
		if readyCondition := f.Condition(v1alpha2.ConditionReady); readyCondition != nil {
			return nil, newNotReadyError(f, readyCondition)
		}
		return nil, errors.New(f.Name + " has not started yet")
	}
	if stage == "" {
		return url.Parse(f.Status.URL)
	}
	index, err := findByName("stage", stage, f.Status.Stages, func(stage v1alpha2.StageStatus) string { return stage.Name })
	if err != nil {
		return nil, err
	}
	return url.Parse(f.Status.Stages[index].URL)
}

func (r Request) buildHTTPRequest(ctx context.Context, function *Function, base *url.URL, credentials http.Header) (*http.Request, error) {
	method, header, body, err := r.buildMessage(function)
	if err != nil {
		return nil, err
	}
	address := strings.TrimSuffix(base.String(), "/") + "/" + strings.TrimPrefix(r.Path, "/")
	request, err := http.NewRequestWithContext(ctx, method, address, body)
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, header)
	maps.Copy(request.Header, r.Header)
	if r.Public && (request.Header.Get("Authorization") != "" || request.Header.Get(routing.HeaderAPIKey) != "") {
		return request, nil // The caller supplied its own credentials.
	}
	maps.Copy(request.Header, credentials)
	return request, nil
}
