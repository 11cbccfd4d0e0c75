package function

// +kubebuilder:rbac:groups=serverless.kyma-project.io,resources=functions,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=serverless.kyma-project.io,resources=functions/status,verbs=update
// +kubebuilder:rbac:groups=serverless.kyma-project.io,resources=functions/finalizers,verbs=update
// +kubebuilder:rbac:groups=operator.kyma-project.io,resources=serverlesses,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get;list;watch
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// The manager elects a leader, and creates the identity Secret.
// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,verbs=get;create;update,namespace=polyfn-system
// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch,namespace=polyfn-system
// +kubebuilder:rbac:groups="",resources=secrets,verbs=create,namespace=polyfn-system
