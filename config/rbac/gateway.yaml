# The gateway is exposed to the internet, so it has no write access and cannot read tenants' Secrets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: polyfn-gateway}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [routing.polyfn.io]
    resources: [functionroutes]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: polyfn-gateway, namespace: polyfn-system}
rules:
  - apiGroups: [operator.kyma-project.io]
    resources: [serverlesses]
    verbs: [get, list, watch]
  # The installation's identity, and the key that a Serverless names for signing requests to OCI.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
