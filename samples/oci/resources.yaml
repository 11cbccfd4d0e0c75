# An application and a function in it, created with one kubectl apply.
apiVersion: oci.oracle.com/v1beta1
kind: FunctionsApplication
metadata:
  name: my-app
spec:
  compartmentId: ocid1.compartment.oc1..aaaa
  displayName: my-functions-app
  subnetIds:
    - ocid1.subnet.oc1..aaaa
  config:
    ENV: production
  shape: GENERIC_X86
---
apiVersion: oci.oracle.com/v1beta1
kind: FunctionsFunction
metadata:
  name: my-function
spec:
  applicationRef:
    name: my-app
  displayName: my-function
  image: phx.ocir.io/mytenancy/myrepo/my-function:0.0.1
  memoryInMBs: 256
  timeoutInSeconds: 30
  config:
    LOG_LEVEL: info
