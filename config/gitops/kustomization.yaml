# Adds health checks for Polyfn's kinds to a kustomization that installs Argo CD.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: argocd-cm
    behavior: merge
    options:
      disableNameSuffixHash: true
    files:
      - resource.customizations.health.serverless.kyma-project.io_Function=health.lua
      - resource.customizations.health.operator.kyma-project.io_Serverless=health.lua
      - resource.customizations.health.oci.oracle.com_FunctionsApplication=health.lua
      - resource.customizations.health.oci.oracle.com_FunctionsFunction=health.lua
