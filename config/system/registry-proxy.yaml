# Image names start with localhost:32137. On every node, this proxy forwards that port to the registry.
# Host networking needs the privileged Pod Security level, so it has a namespace of its own.
apiVersion: v1
kind: Namespace
metadata:
  name: polyfn-node
  labels:
    app.kubernetes.io/component: registry-proxy
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/audit: privileged
    pod-security.kubernetes.io/warn: privileged
  # Overrides OpenShift's cluster-wide default node selector.
  annotations: {openshift.io/node-selector: ""}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: polyfn-registry-proxy
  namespace: polyfn-node
  labels: {app.kubernetes.io/component: registry-proxy}
---
# It has an effect only on OpenShift.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: polyfn-registry-proxy
  namespace: polyfn-node
  labels: {app.kubernetes.io/component: registry-proxy}
rules:
  - apiGroups: [security.openshift.io]
    resources: [securitycontextconstraints]
    resourceNames: [hostnetwork-v2]
    verbs: [use]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: polyfn-registry-proxy
  namespace: polyfn-node
  labels: {app.kubernetes.io/component: registry-proxy}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: polyfn-registry-proxy}
subjects: [{kind: ServiceAccount, name: polyfn-registry-proxy, namespace: polyfn-node}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: polyfn-registry-proxy
  namespace: polyfn-node
  labels: {app.kubernetes.io/name: polyfn, app.kubernetes.io/component: registry-proxy, polyfn.io/managed: "true"}
spec:
  updateStrategy:
    rollingUpdate: {maxUnavailable: 25%}
  selector:
    matchLabels: {app.kubernetes.io/name: polyfn, app.kubernetes.io/component: registry-proxy}
  template:
    metadata:
      labels: {app.kubernetes.io/name: polyfn, app.kubernetes.io/component: registry-proxy}
    spec:
      serviceAccountName: polyfn-registry-proxy
      automountServiceAccountToken: false
      enableServiceLinks: false
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      # Virtual nodes run no DaemonSets, and a pod that stays Pending would block rolling updates.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}
                  - {key: type, operator: NotIn, values: [virtual-kubelet]}
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: proxy
          image: polyfn
          args: [registry-proxy]
          # The registry serves /healthz, so a ready pod means that its node can pull.
          readinessProbe: {httpGet: {host: 127.0.0.1, port: 32137, path: /healthz}, periodSeconds: 5, timeoutSeconds: 3}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
