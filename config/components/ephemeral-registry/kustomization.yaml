# Stores the registry's images in an emptyDir. 10Gi is the maximum that GKE Autopilot allows a pod.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: polyfn-registry, namespace: polyfn-system}
      $patch: delete
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: polyfn-registry, namespace: polyfn-system}
      spec:
        template:
          spec:
            containers:
              - name: registry
                resources:
                  requests: {ephemeral-storage: 10Gi}
            volumes:
              - {name: images, persistentVolumeClaim: null, emptyDir: {sizeLimit: 10Gi}}
  # 9Gi, so that the registry rejects a push before the kubelet evicts it. Logs count against the request too.
  - target: {kind: Deployment, name: polyfn-registry}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --capacity-bytes=9663676416}
