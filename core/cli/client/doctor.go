package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/version"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
)

// CheckStatus is the result of a check.
type CheckStatus string

// The CheckStatus values are the possible results of a check.
const (
	Passed CheckStatus = "ok"
	Failed CheckStatus = "failed"
	// Skipped means that the user lacks the permissions that the check needs.
	Skipped CheckStatus = "skipped"
)

// CheckResult is the result of one check.
type CheckResult struct {
	Check  string
	Status CheckStatus
	Detail string
}

// doctorProbeTimeout allows time for the first pull of a base image and for the provisioning of a new node.
const doctorProbeTimeout = 10 * time.Minute

// RunChecks checks the prerequisites for deploying to namespace, starting with the cluster, and yields each result. It
// stops at a failure that would fail every later check. If shouldProbe is true, the last check runs a Function.
func (c *Client) RunChecks(ctx context.Context, namespace string, shouldProbe bool) iter.Seq[CheckResult] {
	type check struct {
		name string
		// If the check fails, required skips all later checks and blocksProbe skips the probe.
		required, blocksProbe bool
		run                   func(ctx context.Context, namespace string) (string, error)
	}
	return func(yield func(CheckResult) bool) {
		for _, check := range []check{
			{name: "Cluster", run: c.checkCluster, required: true},
			{name: "API", run: c.checkAPI, required: true},
			{name: "Platform", run: c.checkPlatform, blocksProbe: true},
			{name: "Serverless", run: c.checkServerlesses},
			{name: "Permissions", run: c.checkPermissions, blocksProbe: true},
			{name: "Functions", run: c.checkFunctions},
		} {
			result := c.runCheck(ctx, namespace, check.name, check.run)
			if !yield(result) || result.Status == Failed && check.required {
				return
			}
			shouldProbe = shouldProbe && (result.Status != Failed || !check.blocksProbe)
		}
		if shouldProbe {
			yield(c.runCheck(ctx, namespace, "Probe", c.checkProbe))
		}
	}
}

func (c *Client) runCheck(ctx context.Context, namespace, name string, checkFunc func(context.Context, string) (string, error)) CheckResult {
	switch detail, err := checkFunc(ctx, namespace); {
	case err == nil:
		return CheckResult{name, Passed, detail}
	case apierrors.IsForbidden(err):
		return CheckResult{name, Skipped, "you lack the permissions that this check needs"}
	default:
		return CheckResult{name, Failed, c.ExplainError(err).Error()}
	}
}

func (c *Client) checkProbe(ctx context.Context, namespace string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, doctorProbeTimeout)
	defer cancel()
	return "a new Function in " + namespace + " became Ready and responded", c.Probe(ctx, namespace)
}

func (c *Client) checkCluster(ctx context.Context, _ string) (string, error) {
	body, err := c.kube.Discovery().RESTClient().Get().AbsPath("version").DoRaw(ctx)
	if err != nil {
		return "", err
	}
	var server version.Info
	err = json.Unmarshal(body, &server)
	return fmt.Sprintf("Kubernetes %s at %s", server.GitVersion, c.config.Host), err
}

func (c *Client) checkAPI(ctx context.Context, _ string) (string, error) {
	for _, api := range []string{v1alpha2.GroupVersion.String(), v1alpha1.GroupVersion.String()} {
		if _, err := c.kube.Discovery().RESTClient().Get().AbsPath("apis", api).DoRaw(ctx); err != nil {
			return "", err
		}
	}
	return "Function and Serverless are served", nil
}

func (c *Client) checkPlatform(ctx context.Context, _ string) (string, error) {
	var states []string
	for _, name := range []string{"polyfn-controller", meta.GatewayName} {
		deployment, err := c.kube.AppsV1().Deployments(meta.SystemNamespace).Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return c.checkDevControlPlane(ctx, name)
		}
		if err != nil {
			return "", err
		}
		if deployment.Status.ReadyReplicas == 0 {
			return "", fmt.Errorf("%s has no ready pod; see `kubectl -n %s describe deployment %[1]s`", name, meta.SystemNamespace)
		}
		states = append(states, fmt.Sprintf("%s %d/%d ready", name, deployment.Status.ReadyReplicas, deployment.Status.Replicas))
	}
	return strings.Join(states, ", "), nil
}

// checkDevControlPlane returns an error that names missingDeploymentName, unless the cluster is a `polyfn dev` control
// plane, which has no nodes and needs no Deployment.
func (c *Client) checkDevControlPlane(ctx context.Context, missingDeploymentName string) (string, error) {
	nodes, err := c.kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return "", err
	}
	if len(nodes.Items) > 0 || !c.isLocal() {
		return "", fmt.Errorf("there is no Deployment %s in %s; run `polyfn install`", missingDeploymentName, meta.SystemNamespace)
	}
	return "a local control plane with no nodes, as `polyfn dev` runs", nil
}

func (c *Client) checkServerlesses(ctx context.Context, _ string) (string, error) {
	list, err := c.dynamic.Resource(serverlessResource).Namespace(meta.SystemNamespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	if len(list.Items) == 0 {
		return "", fmt.Errorf("no Serverless exists in %s, so no Function can run; `polyfn install` creates one", meta.SystemNamespace)
	}
	var readyNames, failures []string
	for _, item := range list.Items {
		var serverless v1alpha1.Serverless
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &serverless); err != nil {
			return "", err
		}
		status := serverless.Status
		switch index := slices.IndexFunc(status.Conditions, func(c metav1.Condition) bool { return c.Status != metav1.ConditionTrue }); {
		case status.ObservedGeneration < serverless.Generation:
			failures = append(failures, serverless.Name+": no controller has reconciled it")
		case status.State == "Ready":
			readyNames = append(readyNames, fmt.Sprintf("%s (%s)", serverless.Name, status.Driver))
		case index >= 0:
			failures = append(failures, appendMessage(serverless.Name, status.Conditions[index].Message))
		default:
			failures = append(failures, appendMessage(serverless.Name, status.State))
		}
	}
	return strings.Join(readyNames, ", "), joinFailures(failures)
}

func (c *Client) checkPermissions(ctx context.Context, namespace string) (string, error) {
	type access = authorizationv1.ResourceAttributes
	var missingPermissions []string
	for _, requirement := range []struct {
		command string
		access
	}{
		{"deploy", access{Namespace: namespace, Verb: "patch", Group: functionResource.Group, Resource: functionResource.Resource}},
		{"invoke", access{Namespace: namespace, Verb: "get", Resource: "secrets"}},
		{"invoke", access{Namespace: meta.SystemNamespace, Verb: "get", Resource: "services", Subresource: "proxy", Name: gatewayPort}},
		{"logs", access{Namespace: namespace, Verb: "get", Resource: "pods", Subresource: "log"}},
		{"rollback", access{Namespace: namespace, Verb: "list", Group: "apps", Resource: "controllerrevisions"}},
	} {
		review, err := c.kube.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &requirement.access},
		}, metav1.CreateOptions{})
		if err != nil {
			return "", err
		}
		if !review.Status.Allowed {
			resource := strings.TrimSuffix(requirement.Resource+"/"+requirement.Subresource, "/")
			missingPermissions = append(missingPermissions, fmt.Sprintf("%s needs permission to %s %s in %s", requirement.command, requirement.Verb, resource, requirement.Namespace))
		}
	}
	return "you may deploy, invoke, read logs and roll back in " + namespace, joinFailures(missingPermissions)
}

func (c *Client) checkFunctions(ctx context.Context, namespace string) (string, error) {
	functions, err := c.List(ctx, Query{Namespace: namespace})
	if err != nil {
		return "", err
	}
	var failures []string
	for _, function := range functions {
		if readyCondition := function.Condition(v1alpha2.ConditionReady); readyCondition == nil {
			failures = append(failures, function.Name+": no controller has reconciled it")
		} else if readyCondition.Status != metav1.ConditionTrue {
			failures = append(failures, appendMessage(function.Name, readyCondition.Message))
		}
	}
	return fmt.Sprintf("%d in %s, all ready", len(functions), namespace), joinFailures(failures)
}

// joinFailures returns the first maxCount failures as one error, one per line, or nil if there are none.
func joinFailures(failures []string) error {
	const maxCount = 10
	if len(failures) == 0 {
		return nil
	}
	if len(failures) > maxCount {
		failures = append(failures[:maxCount:maxCount], fmt.Sprintf("and %d more", len(failures)-maxCount))
	}
	return errors.New(strings.Join(failures, "\n"))
}
