package resolve

import (
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
)

const (
	defaultTargetConcurrency = 20
	defaultIdleSeconds       = 300
)

func resolveScale(s *v1alpha2.FunctionSpec, errs *errorCollector) driver.Scale {
	scale := newScale(mergeReplicaBounds(s, errs))
	previousErrorCount, fieldPath := len(*errs), specPath("replicas")
	switch {
	case scale.Min < 0:
		errs.addInvalid(fieldPath, scale.Min, "must not be negative")
	case scale.Min > scale.Max:
		errs.addInvalid(fieldPath.Child("min"), scale.Min, "must not be above max")
	case scale.TargetConcurrency < 1:
		errs.addInvalid(fieldPath.Child("targetConcurrency"), scale.TargetConcurrency, "must be at least 1")
	case scale.IdleTimeout < time.Second:
		errs.addInvalid(fieldPath.Child("idleSeconds"), scale.IdleTimeout.Seconds(), "must be at least 1")
	}
	if len(*errs) > previousErrorCount {
		scale = newScale(v1alpha2.ReplicaRange{})
	}
	if s.ScaleOverride != nil {
		scale.Min, scale.Max = *s.ScaleOverride, *s.ScaleOverride
	}
	return scale
}

// mergeReplicaBounds merges s.Replicas and s.ScaleConfig, and adds an error to errs if they conflict.
func mergeReplicaBounds(s *v1alpha2.FunctionSpec, errs *errorCollector) (bounds v1alpha2.ReplicaRange) {
	var count *int32
	if s.Replicas != nil {
		var (
			configuredRange *v1alpha2.ReplicaRange
			err             error
		)
		if count, configuredRange, err = s.Replicas.Parse(); err != nil {
			errs.addInvalid(specPath("replicas"), field.OmitValueType{}, err.Error())
		} else if configuredRange != nil {
			bounds = *configuredRange
		}
	}
	if config := s.ScaleConfig; config != nil {
		if ptr.Deref(bounds.Min, config.MinReplicas) != config.MinReplicas || ptr.Deref(bounds.Max, config.MaxReplicas) != config.MaxReplicas {
			errs.add(field.Forbidden(specPath("scaleConfig"), "disagrees with spec.replicas; keep one"))
		}
		// scaleConfig overrides an integer spec.replicas, because a manifest exported from Kyma always sets spec.replicas.
		bounds.Min, bounds.Max = &config.MinReplicas, &config.MaxReplicas
	} else if count != nil {
		bounds.Min, bounds.Max = count, count
	}
	return bounds
}

func newScale(r v1alpha2.ReplicaRange) driver.Scale {
	minReplicas := ptr.Deref(r.Min, 1)
	return driver.Scale{
		Min:               minReplicas,
		Max:               ptr.Deref(r.Max, max(minReplicas, 1)),
		TargetConcurrency: ptr.Deref(r.TargetConcurrency, defaultTargetConcurrency),
		IdleTimeout:       time.Duration(ptr.Deref(r.IdleSeconds, defaultIdleSeconds)) * time.Second,
	}
}
