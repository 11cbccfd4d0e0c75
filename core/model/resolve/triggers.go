package resolve

import (
	"cmp"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
)

func resolveTriggers(s *v1alpha2.FunctionSpec, errs *errorCollector) driver.Triggers {
	t := driver.Triggers{
		HTTP:      resolveHTTP(s.HTTP, errs),
		AllowFrom: s.AllowFrom,
		Stages:    s.Stages,
		Traffic:   s.Traffic,
		Schedules: s.Schedules,
		Eventing:  s.Eventing.DeepCopy(),
	}
	if len(t.Traffic) == 0 {
		t.Traffic = []v1alpha2.TrafficTarget{{Revision: v1alpha2.LatestRevision, Percent: 100}}
	}
	if t.Eventing != nil {
		t.Eventing.Broker = cmp.Or(t.Eventing.Broker, "default")
	}
	return t
}

func resolveHTTP(httpSpec *v1alpha2.HTTP, errs *errorCollector) *v1alpha2.HTTP {
	if httpSpec == nil {
		return nil
	}
	h := httpSpec.DeepCopy()
	if h.Path != "" {
		h.Path = path.Clean(h.Path)
	}
	if h.Auth == nil {
		h.Auth = &v1alpha2.Auth{Type: v1alpha2.AuthAPIKey}
	}
	if h.CORS != nil && h.CORS.AllowCredentials && slices.Contains(h.CORS.AllowOrigins, "*") {
		errs.add(field.Forbidden(specPath("http", "cors", "allowCredentials"), `cannot be combined with the origin "*"`))
		h.CORS = nil
	}
	return h
}
