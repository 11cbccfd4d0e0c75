apiVersion: v1
kind: Namespace
metadata:
  name: polyfn-system
  labels: {pod-security.kubernetes.io/enforce: restricted}
