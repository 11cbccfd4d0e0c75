apiVersion: operator.kyma-project.io/v1alpha1
kind: Serverless
metadata: {name: {{.Name}}, namespace: polyfn-system}
spec:
  driver: {{.Driver}}
