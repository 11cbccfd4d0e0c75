apiVersion: v1
kind: Namespace
metadata: {name: ocisim}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: ocisim}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects: [{kind: ServiceAccount, namespace: ocisim, name: default}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ocisim, namespace: ocisim}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: ocisim}}
  template:
    metadata: {labels: {app: ocisim}}
    spec:
      containers:
        - name: ocisim
          image: "{{.Image}}"
          args: ["-registry={{.Registry}}", "-host-dir={{.Sockets}}"]
          env: [{name: TMPDIR, value: /sockets}]
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 2}
          volumeMounts: [{name: sockets, mountPath: /sockets}]
      volumes: [{name: sockets, hostPath: {path: "{{.Sockets}}"}}]
---
apiVersion: v1
kind: Service
metadata: {name: functions, namespace: ocisim}
spec:
  selector: {app: ocisim}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: v1
kind: Secret
metadata: {name: ocir, namespace: polyfn-system}
stringData: {registryAddress: "http://{{.Registry}}/tenancy"}
---
apiVersion: operator.kyma-project.io/v1alpha1
kind: Serverless
metadata: {name: oci, namespace: polyfn-system}
spec:
  driver: oci
  dockerRegistry: {secretName: ocir}
  oci:
    region: us-phoenix-1
    endpoint: http://functions.ocisim.svc.{{.Domain}}
    auth: {type: userPrincipal, secretName: ocicredentials}
    compartmentId: ocid1.compartment.oc1..aaaa
    subnetIds: [ocid1.subnet.oc1..aaaa]
