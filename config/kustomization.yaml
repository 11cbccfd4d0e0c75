# Everything that `polyfn install` applies. An overlay must name the image that `make image` pushed:
#   images: [{name: polyfn, newName: registry.example.com/polyfn, newTag: v1}]
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - system/namespace.yaml
  - crd/oci.oracle.com_functionsapplications.yaml
  - crd/oci.oracle.com_functionsfunctions.yaml
  - crd/operator.kyma-project.io_serverlesses.yaml
  - crd/routing.polyfn.io_functionroutes.yaml
  - crd/serverless.kyma-project.io_functions.yaml
  - policy/functions.yaml
  - rbac/accounts.yaml
  - rbac/controller.yaml
  - rbac/gateway.yaml
  - rbac/users.yaml
  - system/network.yaml
  - system/controller.yaml
  - system/gateway.yaml
  - system/registry-proxy.yaml
  - system/registry.yaml
  - system/serverless.yaml
labels:
  - pairs: {app.kubernetes.io/part-of: polyfn}
configurations:
  - image-fields.yaml
