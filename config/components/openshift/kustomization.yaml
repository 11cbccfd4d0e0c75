# OpenShift assigns fsGroup from the namespace's range, and rejects any other value.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: polyfn-registry}
    patch: |
      - {op: remove, path: /spec/template/spec/securityContext/fsGroup}
