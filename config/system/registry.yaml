apiVersion: apps/v1
kind: Deployment
metadata:
  name: polyfn-registry
  namespace: polyfn-system
  labels: {app.kubernetes.io/name: polyfn, app.kubernetes.io/component: registry, polyfn.io/managed: "true"}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: polyfn, app.kubernetes.io/component: registry}
  template:
    metadata:
      labels: {app.kubernetes.io/name: polyfn, app.kubernetes.io/component: registry}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: registry
          image: polyfn
          args: [registry, --dir=/var/lib/registry, --identity-dir=/etc/polyfn/identity]
          ports:
            - {name: http, containerPort: 5000}
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 1, failureThreshold: 300}
          readinessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 5, timeoutSeconds: 3}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5, failureThreshold: 6}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: images, mountPath: /var/lib/registry}
            - {name: identity, mountPath: /etc/polyfn/identity, readOnly: true}
      volumes:
        - {name: images, persistentVolumeClaim: {claimName: polyfn-registry}}
        - {name: identity, secret: {secretName: polyfn-identity}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: polyfn-registry, namespace: polyfn-system}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 20Gi}}
---
# Not a NodePort: with iptables or OVN, a TCP node port would capture the registry proxy's connections.
apiVersion: v1
kind: Service
metadata:
  name: polyfn-registry
  namespace: polyfn-system
  labels: {app.kubernetes.io/name: polyfn, app.kubernetes.io/component: registry, polyfn.io/managed: "true"}
spec:
  type: ClusterIP
  selector: {app.kubernetes.io/name: polyfn, app.kubernetes.io/component: registry}
  ports:
    - {name: http, port: 5000, targetPort: http}
---
# Reserves the registry proxy's port number, which is allocated once for all protocols. With iptables, a
# tenant's Service with that node port would receive the nodes' pull credentials.
# It is applied after polyfn-registry, which may still hold the number in an upgrade.
apiVersion: v1
kind: Service
metadata: {name: polyfn-registry-port, namespace: polyfn-system}
spec:
  type: NodePort
  ports:
    - {name: reserved, protocol: UDP, port: 32137, nodePort: 32137}
