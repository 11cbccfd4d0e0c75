# Lists Polyfn in Kyma's module catalogue, in place of the serverless module.
# Publish the output of `polyfn install --image IMAGE --dry-run`, and put its address in the link below.
apiVersion: operator.kyma-project.io/v1beta2
kind: ModuleTemplate
metadata:
  name: polyfn-0.1.0
  namespace: kyma-system
  labels: {operator.kyma-project.io/module-name: polyfn}
spec:
  moduleName: polyfn
  version: 0.1.0
  resources:
    - {name: rawManifest, link: "https://example.com/polyfn/0.1.0/polyfn.yaml"}
  manager: {group: apps, version: v1, kind: Deployment, namespace: polyfn-system, name: polyfn-controller}
  data:
    apiVersion: operator.kyma-project.io/v1alpha1
    kind: Serverless
    metadata: {name: default, namespace: polyfn-system}
    spec: {}
  associatedResources:
    - {group: serverless.kyma-project.io, version: v1alpha2, kind: Function}
    - {group: oci.oracle.com, version: v1beta1, kind: FunctionsApplication}
    - {group: oci.oracle.com, version: v1beta1, kind: FunctionsFunction}
  descriptor:
    meta: {schemaVersion: v2}
    component:
      name: github.com/polyfn/polyfn
      version: 0.1.0
      provider: polyfn
      repositoryContexts: []
      componentReferences: []
      sources: []
      resources: []
