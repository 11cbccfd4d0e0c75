apiVersion: v1
kind: ConfigMap
metadata: {name: config-network, namespace: knative-serving}
data:
  ingress-class: traefik.ingress.networking.knative.dev
---
apiVersion: v1
kind: ConfigMap
metadata: {name: config-domain, namespace: knative-serving}
data:
  knative.test: ""
---
# The minimum durations that Knative allows, so that a measurement need not wait for the scale-down.
apiVersion: v1
kind: ConfigMap
metadata: {name: config-autoscaler, namespace: knative-serving}
data:
  scale-to-zero-grace-period: 6s
  stable-window: 6s
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: ingress, namespace: knative-serving}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: knative-serving-ingress}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, namespace: knative-serving, name: ingress}]
---
apiVersion: v1
kind: Service
metadata: {name: ingress, namespace: knative-serving}
spec:
  selector: {app: ingress}
  ports: [{name: http, port: 80, targetPort: 8000}]
---
apiVersion: v1
kind: Service
metadata: {name: private-ingress, namespace: knative-serving}
spec:
  selector: {app: ingress}
  ports: [{name: http, port: 80, targetPort: 8001}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ingress, namespace: knative-serving}
spec:
  selector: {matchLabels: {app: ingress}}
  template:
    metadata: {labels: {app: ingress}}
    spec:
      serviceAccountName: ingress
      containers:
        - name: traefik
          image: "{{.Ingress}}"
          args:
            - --global.checknewversion=false
            - --entrypoints.public.address=:8000
            - --entrypoints.private.address=:8001
            - --entrypoints.private.forwardedheaders.insecure=true
            - --experimental.knative
            - --providers.providersthrottleduration=10ms
            - --providers.knative.publicentrypoints=public
            - --providers.knative.publicservice.namespace=knative-serving
            - --providers.knative.publicservice.name=ingress
            - --providers.knative.privateentrypoints=private
            - --providers.knative.privateservice.namespace=knative-serving
            - --providers.knative.privateservice.name=private-ingress
          resources: {requests: {cpu: 100m}}
          readinessProbe: {tcpSocket: {port: 8000}, periodSeconds: 2}
