package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/cli/manifest"
)

// Overrides are the settings that can be specified without a manifest. The zero value changes nothing.
type Overrides struct {
	Runtime    v1alpha2.Runtime
	Serverless string
	Profile    string
	// Env has entries NAME=VALUE, which set a variable, and NAME-, which remove one.
	Env      []string
	Min, Max *int32
}

func (o Overrides) isZero() bool {
	return o.Runtime == "" && o.Serverless == "" && o.Profile == "" && len(o.Env) == 0 && o.Min == nil && o.Max == nil
}

// Render returns the Function manifest object with the overrides applied.
func (o Overrides) Render(object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if o.isZero() {
		return object, nil
	}
	function, err := decodeFunction(object.DeepCopy(), nil)
	if err != nil {
		return nil, err
	}
	spec, ok := function.Raw.Object["spec"].(map[string]any)
	if !ok {
		return nil, errors.New("spec is missing")
	}
	return function.Raw, copyChangedFields(spec, &function.Spec, func() error { return o.applyTo(&function.Spec) })
}

func (o Overrides) applyTo(spec *v1alpha2.FunctionSpec) error {
	spec.Runtime = cmp.Or(o.Runtime, spec.Runtime)
	spec.ServerlessName = cmp.Or(o.Serverless, spec.ServerlessName)
	if o.Profile != "" {
		spec.ResourceProfile, spec.Resources = o.Profile, nil
		if spec.ResourceConfiguration != nil {
			spec.ResourceConfiguration.Function = nil
		}
	}
	if o.Min != nil || o.Max != nil {
		bounds := getReplicaRange(spec)
		bounds.Min, bounds.Max = cmp.Or(o.Min, bounds.Min), cmp.Or(o.Max, bounds.Max)
		spec.Replicas, spec.ScaleConfig = v1alpha2.NewReplicas(bounds), nil
	}
	for _, entry := range o.Env {
		name, value, hasValue := strings.Cut(entry, "=")
		if !hasValue && !strings.HasSuffix(name, "-") {
			return fmt.Errorf("env %q: write NAME=VALUE to set a variable, or NAME- to remove it", entry)
		}
		if !hasValue {
			name = strings.TrimSuffix(name, "-")
		}
		hasName := func(variable corev1.EnvVar) bool { return variable.Name == name }
		switch index := slices.IndexFunc(spec.Env, hasName); {
		case !hasValue:
			spec.Env = slices.DeleteFunc(spec.Env, hasName)
		case index >= 0: // Replace the entry at its index, because $(NAME) expands only earlier variables.
			spec.Env[index] = corev1.EnvVar{Name: name, Value: value}
		default:
			spec.Env = append(spec.Env, corev1.EnvVar{Name: name, Value: value})
		}
	}
	return nil
}

func getReplicaRange(spec *v1alpha2.FunctionSpec) v1alpha2.ReplicaRange {
	if spec.ScaleConfig != nil {
		return v1alpha2.ReplicaRange{Min: &spec.ScaleConfig.MinReplicas, Max: &spec.ScaleConfig.MaxReplicas}
	}
	if spec.Replicas != nil {
		if _, bounds, _ := spec.Replicas.Parse(); bounds != nil {
			return *bounds
		}
	}
	return v1alpha2.ReplicaRange{}
}

// Deploy creates or updates a Function, whose namespace must be set. A manifest specifies the whole Function. If
// object.SourceOnly is true, only the source is replaced and an existing Function keeps its other settings.
func (c *Client) Deploy(ctx context.Context, object manifest.Object, overrides Overrides) (Change, error) {
	if object.SourceOnly {
		change, err := c.replaceSource(ctx, object.Unstructured, overrides)
		if !IsNotFound(err) {
			return change, err
		}
		if runtime, _, _ := unstructured.NestedString(object.Object, "spec", "runtime"); runtime == "" && overrides.Runtime == "" {
			return Change{}, errors.New("a new Function from git needs --runtime, such as nodejs26 or python312")
		}
	}
	renderedObject, err := overrides.Render(object.Unstructured)
	if err != nil {
		return Change{}, err
	}
	storedObject, outcome, err := c.Apply(ctx, renderedObject, object.GetNamespace())
	function, err := decodeFunction(storedObject, err)
	return Change{function, outcome}, err
}

func (c *Client) replaceSource(ctx context.Context, object *unstructured.Unstructured, overrides Overrides) (Change, error) {
	desiredFunction, err := decodeFunction(object, nil)
	if err != nil {
		return Change{}, err
	}
	key := types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
	return c.editSpec(ctx, key, deployManager, func(function *Function) error {
		spec, source := &function.Spec, desiredFunction.Spec.Source.DeepCopy()
		if currentGit, git := spec.Source.GitRepository, source.GitRepository; currentGit != nil && git != nil && currentGit.URL == git.URL {
			if git.Reference == "" && plumbing.IsHash(currentGit.Reference) { // A rollback replaces the branch with a commit.
				return fmt.Errorf("%s is pinned to commit %s; set --reference to a branch or to that commit", key.Name, currentGit.Reference)
			}
			git.Reference, git.BaseDir = cmp.Or(git.Reference, currentGit.Reference), cmp.Or(git.BaseDir, currentGit.BaseDir)
			git.Auth = cmp.Or(git.Auth, currentGit.Auth)
		}
		spec.Source = *source
		// The file extension determines the language, but not the version that the author chose.
		inferredRuntime := desiredFunction.Spec.Runtime
		if inferredRuntime.IsNodeJS() && !spec.Runtime.IsNodeJS() || inferredRuntime.IsPython() && !spec.Runtime.IsPython() {
			spec.Runtime = inferredRuntime
		}
		return overrides.applyTo(spec)
	})
}
