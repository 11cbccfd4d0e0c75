apiVersion: apps/v1
kind: Deployment
metadata:
  name: polyfn-gateway
  namespace: polyfn-system
  labels: {app.kubernetes.io/name: polyfn, app.kubernetes.io/component: gateway, polyfn.io/managed: "true"}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 50%}
  selector:
    matchLabels: {app.kubernetes.io/name: polyfn, app.kubernetes.io/component: gateway}
  template:
    metadata:
      labels: {app.kubernetes.io/name: polyfn, app.kubernetes.io/component: gateway}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8081"}
    spec:
      serviceAccountName: polyfn-gateway
      enableServiceLinks: false
      # A terminating gateway drains its in-flight requests first.
      terminationGracePeriodSeconds: 330
      nodeSelector: {kubernetes.io/os: linux}
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: polyfn, app.kubernetes.io/component: gateway}
      containers:
        - name: gateway
          image: polyfn
          args: [gateway]
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          ports:
            - {name: internal, containerPort: 8000}
            - {name: metrics, containerPort: 8081}
          startupProbe: {httpGet: {path: /readyz, port: metrics}, periodSeconds: 1, failureThreshold: 300}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, periodSeconds: 5, timeoutSeconds: 3}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 5, failureThreshold: 6}
          # No CPU limit: throttling would add to the latency of every Function.
          resources:
            requests: {cpu: 200m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
---
# The controller adds a Service like this one for the public listener of each exposure.
apiVersion: v1
kind: Service
metadata:
  name: polyfn-gateway
  namespace: polyfn-system
  labels: {app.kubernetes.io/name: polyfn, app.kubernetes.io/component: gateway, polyfn.io/managed: "true"}
spec:
  selector: {app.kubernetes.io/name: polyfn, app.kubernetes.io/component: gateway}
  ports:
    - {name: internal, port: 8000, targetPort: internal}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: polyfn-gateway, namespace: polyfn-system}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: polyfn, app.kubernetes.io/component: gateway}
