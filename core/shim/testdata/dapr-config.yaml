# The default resolver advertises the app on the network. This one resolves every app id to the sidecar.
apiVersion: dapr.io/v1alpha1
kind: Configuration
metadata: {name: test}
spec:
  nameResolution:
    component: kubernetes
    version: v1
    configuration: {template: "127.0.0.1:{{.Port}}"}
