# Runs Functions on OCI. It needs the Secrets ocicredentials and ocir in its namespace.
apiVersion: operator.kyma-project.io/v1alpha1
kind: Serverless
metadata:
  name: oci
  namespace: polyfn-system
spec:
  driver: oci
  dockerRegistry:
    secretName: ocir
  oci:
    region: us-phoenix-1
    auth: {type: userPrincipal, secretName: ocicredentials}
    compartmentId: ocid1.compartment.oc1..aaaa
    subnetIds: [ocid1.subnet.oc1..aaaa]
