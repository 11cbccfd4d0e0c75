# Omits the registry proxy and its namespace, for clusters that forbid host-network pods.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {labelSelector: app.kubernetes.io/component=registry-proxy}
    patch: |
      apiVersion: v1
      kind: Any
      metadata: {name: any}
      $patch: delete
