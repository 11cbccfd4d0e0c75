# Enforces the ID ranges of OpenShift's restricted-v2 security context constraint in the namespace NAMESPACE.
# OpenShift assigns a user to a pod that names none. This policy cannot, so it requires one.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: NAMESPACE}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: NAMESPACE}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  variables:
    - name: users
      expression: namespaceObject.metadata.annotations['openshift.io/sa.scc.uid-range'].split('/').map(part, int(part))
    - name: groups
      expression: namespaceObject.metadata.annotations['openshift.io/sa.scc.supplemental-groups'].split('/').map(part, int(part))
    - name: userIDs
      expression: >-
        (object.spec.containers + object.spec.?initContainers.orValue([])).map(container,
          container.?securityContext.runAsUser.orValue(object.spec.?securityContext.runAsUser.orValue(-1)))
  validations:
    - expression: variables.userIDs.all(id, id >= variables.users[0] && id < variables.users[0] + variables.users[1])
      message: runAsUser is outside openshift.io/sa.scc.uid-range
    - expression: object.spec.?securityContext.fsGroup.orValue(variables.groups[0]) == variables.groups[0]
      message: fsGroup is not the first ID of openshift.io/sa.scc.supplemental-groups
    - expression: >-
        object.spec.?securityContext.supplementalGroups.orValue([]).all(id,
          id >= variables.groups[0] && id < variables.groups[0] + variables.groups[1])
      message: supplementalGroups is outside openshift.io/sa.scc.supplemental-groups
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: NAMESPACE}
spec:
  policyName: NAMESPACE
  validationActions: [Deny]
