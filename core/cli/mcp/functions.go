package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/cli/client"
	"github.com/polyfn/polyfn/core/cli/manifest"
)

// readyTimeout is below the 60 s request timeout that MCP clients commonly use.
const readyTimeout = 45 * time.Second

// Summary is a brief form of a Function's status.
type Summary struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Ready     bool   `json:"ready" jsonschema:"Whether the current spec serves."`
	Reason    string `json:"reason,omitempty"`
	Runtime   string `json:"runtime,omitempty"`
	Driver    string `json:"driver,omitempty"`
	Revision  string `json:"revision,omitempty" jsonschema:"The revision that serves."`
	URL       string `json:"url,omitempty"`
}

func summarizeFunction(function *client.Function) Summary {
	readyCondition := cmp.Or(function.Condition(v1alpha2.ConditionReady), &metav1.Condition{Reason: "Pending"})
	return Summary{
		Name: function.Name, Namespace: function.Namespace, Ready: readyCondition.Status == metav1.ConditionTrue, Reason: readyCondition.Reason,
		Runtime: string(function.Spec.Runtime), Driver: function.Status.Driver, Revision: function.Status.ServingRevision, URL: function.Status.URL,
	}
}

type listInput struct {
	Namespace     string `json:"namespace,omitempty" jsonschema:"Defaults to the namespace of the user's kubeconfig."`
	AllNamespaces bool   `json:"allNamespaces,omitempty"`
	Selector      string `json:"selector,omitempty" jsonschema:"A label selector, such as team=shop."`
}

type listOutput struct {
	Functions []Summary `json:"functions"`
}

func listFunctions(ctx context.Context, s *session, in listInput) (listOutput, error) {
	query := client.Query{Namespace: cmp.Or(in.Namespace, s.namespace), Selector: in.Selector}
	if in.AllNamespaces {
		query.Namespace = ""
	}
	functions, err := s.List(ctx, query)
	if err != nil {
		return listOutput{}, err
	}
	out := listOutput{Functions: make([]Summary, len(functions))}
	for i, function := range functions {
		out.Functions[i] = summarizeFunction(function)
	}
	return out, nil
}

type getOutput struct {
	Summary
	Labels map[string]string `json:"labels,omitempty"`
	Spec   map[string]any    `json:"spec"`
	Status map[string]any    `json:"status,omitempty"`
}

func getFunction(ctx context.Context, s *session, in Target) (getOutput, error) {
	function, redactText, err := s.getWithRedactor(ctx, in)
	if err != nil {
		return getOutput{}, err
	}
	out := getOutput{Summary: summarizeFunction(function), Labels: function.Labels}
	out.Spec, _ = function.Raw.Object["spec"].(map[string]any)
	out.Status, _ = function.Raw.Object["status"].(map[string]any)
	conditions, _ := out.Status["conditions"].([]any)
	for i, condition := range function.Status.Conditions { // A handler that fails to load may print a secret.
		if raw, ok := conditions[i].(map[string]any); ok {
			raw["message"] = redactText(condition.Message)
		}
	}
	return out, nil
}

type createInput struct {
	Target
	Labels map[string]string `json:"labels,omitempty"`
	Spec   map[string]any    `json:"spec" jsonschema:"The Function's spec: its source, runtime and routing."`
	DryRun bool              `json:"dryRun,omitempty" jsonschema:"Only validate the Function."`
}

func createFunction(ctx context.Context, s *session, in createInput) (changeOutput, error) {
	object := manifest.NewFunction(in.Name)
	object.SetNamespace(s.buildKey(in.Target).Namespace)
	object.SetLabels(in.Labels)
	object.Object["spec"] = in.Spec
	change, err := s.selectClient(in.DryRun).Create(ctx, object)
	if err != nil {
		return changeOutput{}, err
	}
	return s.waitForRollout(ctx, change, in.DryRun)
}

type updateInput struct {
	Target
	Spec   map[string]any `json:"spec,omitempty" jsonschema:"The fields to change. Objects are merged into the current ones; a list, such as env, replaces the whole list."`
	Remove []string       `json:"remove,omitempty" jsonschema:"Fields of the spec to remove first, such as http or source.inline."`
	DryRun bool           `json:"dryRun,omitempty" jsonschema:"Only validate the change."`
}

func updateFunction(ctx context.Context, s *session, in updateInput) (changeOutput, error) {
	change, err := s.selectClient(in.DryRun).Update(ctx, s.buildKey(in.Target), in.Spec, in.Remove)
	if err != nil {
		return changeOutput{}, err
	}
	return s.waitForRollout(ctx, change, in.DryRun)
}

func (s *session) selectClient(dryRun bool) *client.Client {
	if dryRun {
		return s.DryRun()
	}
	return s.Client
}

type changeOutput struct {
	Summary
	Outcome string `json:"outcome"`
}

func (s *session) waitForRollout(ctx context.Context, change client.Change, dryRun bool) (changeOutput, error) {
	if dryRun {
		return changeOutput{Summary{Name: change.Name, Namespace: change.Namespace}, "would be " + string(change.Outcome)}, nil
	}
	waitCtx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	function, failure := s.WaitReady(waitCtx, change.Function, nil)
	switch {
	case failure == nil:
		return changeOutput{summarizeFunction(function), string(change.Outcome)}, nil
	case errors.Is(waitCtx.Err(), context.DeadlineExceeded):
		return changeOutput{summarizeFunction(function), string(change.Outcome) + ", and still starting; get_function shows its progress"}, nil
	}
	redactText, err := s.loadRedactor(ctx, function)
	if err != nil {
		return changeOutput{}, err
	}
	return changeOutput{}, fmt.Errorf("the Function was %s, and update_function can fix it, but %s", change.Outcome, redactText(failure.Error()))
}

type deleteOutput struct {
	Deleted string `json:"deleted"`
}

func deleteFunction(ctx context.Context, s *session, in Target) (deleteOutput, error) {
	return deleteOutput{Deleted: s.buildKey(in).String()}, s.Delete(ctx, s.buildKey(in))
}
