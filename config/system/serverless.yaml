apiVersion: operator.kyma-project.io/v1alpha1
kind: Serverless
metadata: {name: default, namespace: polyfn-system}
spec: {}
