apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: polyfn-controller, namespace: polyfn-system}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: polyfn, app.kubernetes.io/component: controller}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: fleet}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: polyfn, app.kubernetes.io/component: gateway}
    - ports: [{port: metrics}]
      from:
        - namespaceSelector:
            matchLabels: {polyfn.io/metrics: allowed}
        - namespaceSelector:
            matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [monitoring, kyma-system]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: polyfn-gateway, namespace: polyfn-system}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: polyfn, app.kubernetes.io/component: gateway}
  policyTypes: [Ingress]
  ingress:
    # Open to all: the gateway itself authorizes each request.
    - ports: [{port: internal}]
    # The public listeners are enumerated, since some network plugins ignore endPort.
    - ports: [
          {port: 8100}, {port: 8101}, {port: 8102}, {port: 8103}, {port: 8104},
          {port: 8105}, {port: 8106}, {port: 8107}, {port: 8108}, {port: 8109},
          {port: 8110}, {port: 8111}, {port: 8112}, {port: 8113}, {port: 8114},
          {port: 8115}, {port: 8116}, {port: 8117}, {port: 8118}, {port: 8119},
          {port: 8120}, {port: 8121}, {port: 8122}, {port: 8123}, {port: 8124},
          {port: 8125}, {port: 8126}, {port: 8127}, {port: 8128}, {port: 8129},
          {port: 8130}, {port: 8131}, {port: 8132}, {port: 8133}, {port: 8134},
          {port: 8135}, {port: 8136}, {port: 8137}, {port: 8138}, {port: 8139},
          {port: 8140}, {port: 8141}, {port: 8142}, {port: 8143}, {port: 8144},
          {port: 8145}, {port: 8146}, {port: 8147}, {port: 8148}, {port: 8149},
          {port: 8150}, {port: 8151}, {port: 8152}, {port: 8153}, {port: 8154},
          {port: 8155}, {port: 8156}, {port: 8157}, {port: 8158}, {port: 8159},
          {port: 8160}, {port: 8161}, {port: 8162}, {port: 8163}, {port: 8164},
          {port: 8165}, {port: 8166}, {port: 8167}, {port: 8168}, {port: 8169},
          {port: 8170}, {port: 8171}, {port: 8172}, {port: 8173}, {port: 8174},
          {port: 8175}, {port: 8176}, {port: 8177}, {port: 8178}, {port: 8179},
          {port: 8180}, {port: 8181}, {port: 8182}, {port: 8183}, {port: 8184},
          {port: 8185}, {port: 8186}, {port: 8187}, {port: 8188}, {port: 8189},
          {port: 8190}, {port: 8191}, {port: 8192}, {port: 8193}, {port: 8194},
          {port: 8195}, {port: 8196}, {port: 8197}, {port: 8198}, {port: 8199},
        ]
    - ports: [{port: metrics}]
      from:
        - namespaceSelector:
            matchLabels: {polyfn.io/metrics: allowed}
        - namespaceSelector:
            matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [monitoring, kyma-system]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: polyfn-registry, namespace: polyfn-system}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: polyfn, app.kubernetes.io/component: registry}
  policyTypes: [Ingress]
  ingress:
    # Nodes pull and every namespace's build pods push, each with its own credential.
    - ports: [{port: http}]
