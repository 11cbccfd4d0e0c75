apiVersion: v1
kind: Namespace
metadata: {name: traefik}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: traefik}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, namespace: traefik, name: default}]
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: traefik}
spec: {controller: traefik.io/ingress-controller}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: traefik}
spec: {controllerName: traefik.io/gateway-controller}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: traefik, namespace: traefik}
spec:
  gatewayClassName: traefik
  listeners:
    - name: web
      protocol: HTTP
      port: 80
      allowedRoutes: {namespaces: {from: All}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: traefik, namespace: traefik}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: traefik}}
  template:
    metadata: {labels: {app: traefik}}
    spec:
      hostNetwork: true
      nodeSelector: {kubernetes.io/hostname: "{{.NodeName}}"}
      containers:
        - name: traefik
          image: "{{.Image}}"
          args:
            - --global.checknewversion=false
            - --entrypoints.web.address={{.Node}}:80
            - --entrypoints.websecure.address={{.Node}}:443
            - --providers.providersthrottleduration=100ms
            - --providers.kubernetesingress.ingressendpoint.ip={{.Node}}
            - --providers.kubernetesgateway.statusaddress.ip={{.Node}}
          securityContext: {runAsUser: 0}
          resources: {requests: {cpu: 100m}}
          readinessProbe: {tcpSocket: {port: 80}, periodSeconds: 2}
