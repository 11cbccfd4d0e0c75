apiVersion: v1
kind: ServiceAccount
metadata: {name: polyfn-controller, namespace: polyfn-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: polyfn-gateway, namespace: polyfn-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: polyfn-controller}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: polyfn-controller}
subjects: [{kind: ServiceAccount, name: polyfn-controller, namespace: polyfn-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: polyfn-controller, namespace: polyfn-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: polyfn-controller}
subjects: [{kind: ServiceAccount, name: polyfn-controller, namespace: polyfn-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: polyfn-gateway}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: polyfn-gateway}
subjects: [{kind: ServiceAccount, name: polyfn-gateway, namespace: polyfn-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: polyfn-gateway, namespace: polyfn-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: polyfn-gateway}
subjects: [{kind: ServiceAccount, name: polyfn-gateway, namespace: polyfn-system}]
