apiVersion: apps/v1
kind: Deployment
metadata:
  name: polyfn-controller
  namespace: polyfn-system
  labels: {app.kubernetes.io/name: polyfn, app.kubernetes.io/component: controller, polyfn.io/managed: "true"}
spec:
  # One leader and one standby.
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: polyfn, app.kubernetes.io/component: controller}
  template:
    metadata:
      labels: {app.kubernetes.io/name: polyfn, app.kubernetes.io/component: controller}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    spec:
      serviceAccountName: polyfn-controller
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: polyfn, app.kubernetes.io/component: controller}
      containers:
        - name: controller
          image: polyfn
          args: [controller, --image=$(POLYFN_IMAGE), --shim-dir=/shim]
          env:
            - {name: POLYFN_IMAGE, value: polyfn}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          ports:
            - {name: fleet, containerPort: 8443}
            - {name: metrics, containerPort: 8080}
            - {name: probes, containerPort: 8081}
          startupProbe: {httpGet: {path: /readyz, port: probes}, periodSeconds: 1, failureThreshold: 300}
          readinessProbe: {httpGet: {path: /readyz, port: probes}, periodSeconds: 5, timeoutSeconds: 3}
          livenessProbe: {httpGet: {path: /healthz, port: probes}, timeoutSeconds: 5, failureThreshold: 6}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts: [{name: tmp, mountPath: /tmp}]
      volumes: [{name: tmp, emptyDir: {}}]
---
apiVersion: v1
kind: Service
metadata:
  name: polyfn-controller
  namespace: polyfn-system
  labels: {app.kubernetes.io/name: polyfn, app.kubernetes.io/component: controller, polyfn.io/managed: "true"}
spec:
  selector: {app.kubernetes.io/name: polyfn, app.kubernetes.io/component: controller}
  ports:
    - {name: fleet, port: 8443, targetPort: fleet}
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: polyfn-controller, namespace: polyfn-system}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: polyfn, app.kubernetes.io/component: controller}
