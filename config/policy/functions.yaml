# Validation that the CRD schema cannot express: replicas is an integer or an object, so it is untyped there.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: polyfn-functions
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [serverless.kyma-project.io]
        apiVersions: [v1alpha2]
        resources: [functions]
        operations: [CREATE, UPDATE]
  matchConditions:
    # An object stored before this policy must still accept the removal of its finalizer.
    - name: spec-changed
      expression: oldObject == null || object.spec != oldObject.spec
  variables:
    - name: replicas
      expression: "has(object.spec.replicas) ? object.spec.replicas : dyn(1)"
    - name: range
      expression: "type(variables.replicas) == map ? variables.replicas : dyn({})"
    - name: numbers
      expression: variables.range.all(k, type(variables.range[k]) == int)
  validations:
    - expression: request.namespace != 'polyfn-system'
      message: "metadata.namespace: Functions are not allowed in polyfn-system, which contains the platform's Secrets"
    - expression: type(variables.replicas) == map || (type(variables.replicas) == int && variables.replicas >= 0 && variables.replicas <= 2147483647)
      message: "spec.replicas: must be an integer >= 0, or {min, max, targetConcurrency, idleSeconds}"
    - expression: variables.range.all(k, k in ['min', 'max', 'targetConcurrency', 'idleSeconds'])
      message: "spec.replicas: the only fields are min, max, targetConcurrency and idleSeconds"
    - expression: "variables.numbers && variables.range.all(k, variables.range[k] >= (k == 'min' ? 0 : 1) && variables.range[k] <= 2147483647)"
      message: "spec.replicas: min must be an integer >= 0, and the other fields integers >= 1"
    - expression: "!variables.numbers || !has(variables.range.min) || !has(variables.range.max) || variables.range.min <= variables.range.max"
      message: "spec.replicas.min: must not be above max"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: polyfn-functions
spec:
  policyName: polyfn-functions
  validationActions: [Deny]
