# The view and edit roles of a namespace also cover its Functions. The Serverless and the OCI
# kinds use the operator's credentials, so they are excluded.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: polyfn-view
  labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}
rules:
  - apiGroups: [serverless.kyma-project.io]
    resources: [functions, functions/status, functions/scale]
    verbs: [get, list, watch]
  - apiGroups: [routing.polyfn.io]
    resources: [functionroutes]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: polyfn-edit
  labels: {rbac.authorization.k8s.io/aggregate-to-edit: "true"}
rules:
  - apiGroups: [serverless.kyma-project.io]
    resources: [functions]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [serverless.kyma-project.io]
    resources: [functions/scale]
    verbs: [update, patch]
---
# `polyfn invoke` reaches the gateway through the API server. That grants access to no Function: the gateway
# requires the invokeToken from the Function's endpoint Secret.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: polyfn-invoke, namespace: polyfn-system}
rules:
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["polyfn-gateway:8000"]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: polyfn-invoke, namespace: polyfn-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: polyfn-invoke}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}]
