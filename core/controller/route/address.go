package route

import (
	"fmt"
	"net/url"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/model/publish"
)

// buildMatches returns the Function's match rule, followed by one for each stage. The namespace is at a fixed position
// in every rule, so that no namespace can use another's address.
func buildMatches(function types.NamespacedName, triggers driver.Triggers, domain, host string) []routing.RouteMatch {
	buildMatch := func(name string) routing.RouteMatch {
		if domain != "" {
			return routing.RouteMatch{Host: name + "." + function.Namespace + "." + domain, Path: "/"}
		}
		return routing.RouteMatch{Host: host, Path: "/" + function.Namespace + "/" + name}
	}
	primaryMatch := buildMatch(function.Name)
	if triggers.HTTP != nil && triggers.HTTP.Path != "" {
		customPath := path.Clean("/" + triggers.HTTP.Path)
		if domain != "" {
			primaryMatch = routing.RouteMatch{Host: function.Namespace + "." + domain, Path: customPath}
		} else {
			primaryMatch.Path = path.Join("/", function.Namespace, customPath)
		}
	}

	matches := []routing.RouteMatch{primaryMatch}
	for _, stage := range triggers.Stages {
		match := buildMatch(driver.ChildName(stage.Name+"-", function.Name))
		match.Stage = stage.Name
		if match.Host != primaryMatch.Host || match.Path != primaryMatch.Path {
			matches = append(matches, match)
		}
	}
	return matches
}

// formatURL returns the URL of match under baseURL, the URL of its exposure.
func formatURL(baseURL url.URL, match routing.RouteMatch) string {
	if match.Host != "" {
		baseURL.Host = match.Host + strings.TrimPrefix(baseURL.Host, baseURL.Hostname())
	}
	baseURL.Path = strings.TrimSuffix(match.Path, "/")
	return baseURL.String()
}

// setURLs sets result.URL and result.StageURLs. It omits an address that another Function owns, because callers would
// send their API key to that Function.
func (p *Publisher) setURLs(placement driver.Placement, r publish.Routing, publicRoute *routing.Public, result *publish.Result) error {
	if r.Triggers.HTTP == nil && !p.Loopback {
		result.URL = result.InternalURL
		if len(r.Triggers.Stages) > 0 {
			result.Notes = append(result.Notes, "stages have URLs only when spec.http is set")
		}
		return nil
	}
	if publicRoute == nil || placement.Settings.Address.URL == "" {
		return driver.Blocked(driver.ReasonAddressPending, "the Serverless %q has no public address yet; see its status for the cause", placement.Settings.Name)
	}
	baseURL, err := url.Parse(placement.Settings.Address.URL)
	if err != nil {
		return fmt.Errorf("read the address of the Serverless %q: %w", placement.Settings.Name, err)
	}
	result.StageURLs = map[string]string{}
	for _, match := range publicRoute.Matches {
		if match.Stage == "" {
			result.URL = formatURL(*baseURL, match)
		} else {
			result.StageURLs[match.Stage] = formatURL(*baseURL, match)
		}
	}
	return nil
}
