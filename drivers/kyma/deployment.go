package kyma

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/account"
	"github.com/polyfn/polyfn/core/kube/podspec"
)

const (
	// annotationTemplate holds the pod template's hash, which distinguishes up-to-date pods from outdated ones.
	annotationTemplate = "polyfn.io/template"

	reasonDeploymentFailed = "DeploymentFailed"

	// rejectionRetryInterval is the retry interval after a ResourceQuota or an admission policy rejects a write. The
	// controller watches neither.
	rejectionRetryInterval = 15 * time.Second
)

// ensureWorkload applies the ServiceAccount and the Deployment of w, and records the result in w. It returns only
// transient errors.
func (d *Driver) ensureWorkload(ctx context.Context, p driver.Placement, w *workload) error {
	deployment, err := d.buildDeployment(p, w.revision, w.replicas)
	if err != nil {
		return err
	}
	err = account.Ensure(ctx, d.writer, d.Accounts, p, w.revision.Template)
	w.isForbidden = account.IsNotAllowed(err)
	if err == nil {
		err = d.ensureDeployment(ctx, deployment, w.revision)
	}
	w.templateHash = deployment.Spec.Template.Annotations[annotationTemplate]
	if !p.Scale.Autoscaled() {
		w.replicas = *deployment.Spec.Replicas
	}

	applyError, isClassified := driver.AsClassified(err)
	switch {
	case err == nil:
		w.deployment = deployment
	case isClassified:
		w.applyError = applyError
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		w.applyError = driver.Blocked(reasonDeploymentFailed, "%w", err).WithRetryAfter(rejectionRetryInterval)
	default:
		return err
	}
	return nil
}

// ensureDeployment creates or updates deployment, as r.Update allows, and overwrites it with the stored object.
func (d *Driver) ensureDeployment(ctx context.Context, deployment *appsv1.Deployment, r driver.Revision) error {
	if r.Update != driver.UpdateAllowed {
		if found, err := d.writer.Get(ctx, deployment); found || err != nil {
			return err
		}
		if r.Update == driver.UpdateBlocked {
			return driver.InProgress(reasonWaiting, "waiting for the Secrets and ConfigMaps that revision %s references", r.ID)
		}
	}
	return d.writer.Ensure(ctx, deployment)
}

func getDeploymentName(function types.NamespacedName, revision string) string {
	return driver.ChildName(function.Name, revision)
}

func (d *Driver) buildDeployment(p driver.Placement, r driver.Revision, replicas int32) (*appsv1.Deployment, error) {
	pod := podspec.BuildTemplate(p, r)
	if p.Scale.Autoscaled() && r.Template.HasShim() {
		d.Prewarmer.AddReadinessEnv(&pod)
	}
	templateJSON, err := json.Marshal(pod)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(templateJSON)
	pod.Annotations[annotationTemplate] = hex.EncodeToString(sum[:8])

	selector := driver.RevisionSelector(p.Function.Name, r.ID)
	return &appsv1.Deployment{
		ObjectMeta: p.ObjectMeta(getDeploymentName(p.Function, r.ID), map[string]string{"app": p.Function.Name}, p.Labels, selector),
		Spec: appsv1.DeploymentSpec{
			Replicas: &replicas,
			Selector: &metav1.LabelSelector{MatchLabels: selector},
			Template: pod,
			// With MaxUnavailable 0, no pod is terminated before its replacement has loaded the handler.
			Strategy: appsv1.DeploymentStrategy{
				Type: appsv1.RollingUpdateDeploymentStrategyType,
				RollingUpdate: &appsv1.RollingUpdateDeployment{
					MaxUnavailable: new(intstr.FromInt32(0)),
					MaxSurge:       new(intstr.FromString("25%")),
				},
			},
			RevisionHistoryLimit: new(int32(0)), // History is kept in the Function's revisions.
		},
	}, nil
}
