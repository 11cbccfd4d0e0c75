package dev

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
)

// prepareCluster creates the default Serverless, and clears the Function status left by a previous run.
func prepareCluster(ctx context.Context, admin client.Client) error {
	err := admin.Create(ctx, &v1alpha1.Serverless{
		Namespace: meta.SystemNamespace, Name: v1alpha1.DefaultName,
		Spec: v1alpha1.ServerlessSpec{Driver: "local", AllowLocalAddresses: true},
	})
	if client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	var functions v1alpha2.FunctionList
	if err := admin.List(ctx, &functions); err != nil {
		return err
	}
	for i := range functions.Items {
		fn := &functions.Items[i]
		fn.Status.Conditions, fn.Status.Replicas = nil, 0
		if err := admin.Status().Update(ctx, fn); err != nil {
			return err
		}
	}
	return nil
}
