apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: local
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: kubernetes.io/no-provisioner
{{- range $i, $path := .}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: "local-{{$i}}"}
spec:
  storageClassName: local
  accessModes: [ReadWriteOnce]
  capacity: {storage: 20Gi}
  local: {path: "{{$path}}"}
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]
{{- end}}
