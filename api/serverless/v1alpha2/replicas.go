package v1alpha2

import (
	"bytes"
	"encoding/json"
	"errors"

	strictjson "sigs.k8s.io/json"
)

// Replicas is an integer or a ReplicaRange. A structural schema cannot express that, so the API server may store any
// value. The raw JSON is kept and validated by Parse, so that one invalid object does not fail a whole list.
type Replicas struct {
	Raw []byte `json:"-"`
}

// ReplicaRange configures autoscaling on in-flight requests.
type ReplicaRange struct {
	// Min is the minimum number of replicas. It defaults to 1; 0 enables scale to zero.
	Min *int32 `json:"min,omitempty"`
	// Max is the maximum number of replicas. It defaults to the larger of min and 1.
	Max *int32 `json:"max,omitempty"`
	// TargetConcurrency is the target number of in-flight requests per replica.
	TargetConcurrency *int32 `json:"targetConcurrency,omitempty"`
	// IdleSeconds is the time after the last request at which a Function with min 0 scales to zero.
	IdleSeconds *int32 `json:"idleSeconds,omitempty"`
}

// ScaleConfig is a range of replicas.
//
// +kubebuilder:validation:XValidation:rule="self.minReplicas <= self.maxReplicas",fieldPath=".minReplicas",message="must not be above maxReplicas"
type ScaleConfig struct {
	// MinReplicas is the minimum number of replicas.
	// +kubebuilder:validation:Minimum=0
	MinReplicas int32 `json:"minReplicas"`
	// MaxReplicas is the maximum number of replicas.
	// +kubebuilder:validation:Minimum=1
	MaxReplicas int32 `json:"maxReplicas"`
}

// NewReplicas returns the Replicas that encodes value.
func NewReplicas[T int | int32 | ReplicaRange](value T) *Replicas {
	raw, _ := json.Marshal(value) // These types always encode.
	return &Replicas{Raw: raw}
}

// Parse decodes Raw as either a fixed count or a range.
func (r *Replicas) Parse() (*int32, *ReplicaRange, error) {
	var count int32
	if json.Unmarshal(r.Raw, &count) == nil {
		return &count, nil, nil
	}
	var bounds ReplicaRange
	unknown, err := strictjson.UnmarshalStrict(r.Raw, &bounds)
	if err != nil {
		return nil, nil, errors.New("must be an integer, or {min, max, targetConcurrency, idleSeconds} of integers")
	}
	if len(unknown) > 0 {
		return nil, nil, unknown[0]
	}
	return nil, &bounds, nil
}

// UnmarshalJSON stores the raw JSON.
func (r *Replicas) UnmarshalJSON(data []byte) error {
	r.Raw = bytes.Clone(data)
	return nil
}

// MarshalJSON returns the raw JSON.
func (r Replicas) MarshalJSON() ([]byte, error) {
	return json.RawMessage(r.Raw).MarshalJSON()
}
