package logging

import (
	"context"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
)

// WatchSettings reconfigures l whenever a Serverless in c changes. It does not require leader election, and may be
// called before c has started.
func (l *Logger) WatchSettings(ctx context.Context, c cache.Cache) error {
	informer, err := c.GetInformer(ctx, &v1alpha1.Serverless{})
	if err != nil {
		return err
	}
	reloadSettings := func(any) {
		var serverlesses v1alpha1.ServerlessList
		if err := c.List(ctx, &serverlesses, client.InNamespace(meta.SystemNamespace)); err != nil {
			l.Error(err, "Cannot read the log settings")
			return
		}
		l.Configure(serverlesses.Items)
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    reloadSettings,
		UpdateFunc: func(_, updated any) { reloadSettings(updated) },
		DeleteFunc: reloadSettings,
	})
	return err
}
