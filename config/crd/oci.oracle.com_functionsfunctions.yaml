---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: functionsfunctions.oci.oracle.com
spec:
  group: oci.oracle.com
  names:
    kind: FunctionsFunction
    listKind: FunctionsFunctionList
    plural: functionsfunctions
    singular: functionsfunction
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.status.conditions[-1].type
      name: Status
      type: string
    - jsonPath: .spec.displayName
      name: DisplayName
      priority: 1
      type: string
    - jsonPath: .status.status.ocid
      name: Ocid
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: FunctionsFunction is a function in OCI Functions.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: 'FunctionsFunctionSpec describes a function: an image and
              its configuration, in an application.'
            properties:
              applicationId:
                description: ApplicationID is the OCID of the application that contains
                  the function.
                maxLength: 255
                pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                type: string
                x-kubernetes-validations:
                - message: OCI cannot move a function to another application
                  rule: self == oldSelf
              applicationRef:
                description: ApplicationRef names a FunctionsApplication in the same
                  namespace, in place of ApplicationID.
                properties:
                  name:
                    description: Name is the object's name.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: OCI cannot move a function to another application
                  rule: self == oldSelf
              config:
                additionalProperties:
                  type: string
                description: |-
                  Config sets environment variables. A function's entries override its application's.
                  OCI shows it in plaintext, and limits it to 4 KB.
                type: object
              definedTags:
                additionalProperties:
                  additionalProperties:
                    type: string
                  type: object
                description: DefinedTags maps a tag namespace to its keys and values.
                  They are merged with the tags of other clients.
                type: object
              deletionPolicy:
                description: DeletionPolicy defaults to Delete for a created resource
                  and to Retain for a bound one.
                enum:
                - Delete
                - Retain
                type: string
              displayName:
                description: DisplayName is unique among the applications of a compartment,
                  or the functions of an application.
                maxLength: 255
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: OCI cannot rename a resource
                  rule: self == oldSelf
              freeformTags:
                additionalProperties:
                  type: string
                description: |-
                  FreeformTags are merged with the tags that other clients have set on the resource.
                  OCI allows ten, and Polyfn uses one to mark a resource that it created.
                maxProperties: 10
                type: object
              id:
                description: |-
                  ID binds to an existing resource instead of creating one. Optional fields
                  that the manifest omits then keep their values in OCI.
                maxLength: 255
                pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                type: string
              image:
                description: |-
                  Image is repository:tag in the region's OCI Registry, optionally followed by @sha256:digest.
                  Without a digest, OCI pins the digest that the tag resolves to when image is set.
                maxLength: 1024
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: 'OCI needs a tag beside a digest: write repository:tag@sha256:digest'
                  rule: '!self.contains(''@'') || self.matches('':[^/:@]+@sha256:[0-9a-f]{64}$'')'
              memoryInMBs:
                description: 'MemoryInMBs is the memory limit: OCI offers 128, 256,
                  512, 1024, 2048 and 3072.'
                format: int64
                minimum: 128
                type: integer
              provisionedConcurrency:
                description: |-
                  ProvisionedConcurrency is the number of instances that OCI keeps warm, and bills for:
                  a multiple of 40 at 128 MB, of 20 at 256 MB and of 10 above.
                format: int32
                minimum: 0
                type: integer
              serverlessName:
                description: |-
                  ServerlessName is the Serverless whose credentials are used. It defaults to the
                  namespace's annotation polyfn.io/serverless, and then to "default".
                maxLength: 253
                type: string
              timeoutInSeconds:
                description: TimeoutInSeconds is the invocation timeout. OCI's default
                  is 30, and its maximum 300.
                format: int32
                minimum: 1
                type: integer
            required:
            - displayName
            - image
            - memoryInMBs
            type: object
            x-kubernetes-validations:
            - message: set exactly one of applicationId and applicationRef
              rule: has(self.applicationId) != has(self.applicationRef)
            - message: OCI cannot move a function to another application
              rule: has(self.applicationId) == has(oldSelf.applicationId)
            - message: id cannot be added, changed or removed
              rule: has(self.id) == has(oldSelf.id) && (!has(self.id) || self.id ==
                oldSelf.id)
          status:
            default:
              observedGeneration: -1
            description: FunctionsFunctionStatus is the observed state of a function.
            properties:
              applicationId:
                description: ApplicationID is the application in which the function
                  was created or found.
                maxLength: 255
                pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                type: string
              compartmentId:
                description: CompartmentID is the compartment in which the resource
                  was last seen.
                maxLength: 255
                pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                type: string
              conditions:
                description: Conditions holds Ready and, while they apply, Reconciling
                  or Stalled.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              imageDigest:
                description: ImageDigest is the digest that OCI has pinned.
                type: string
              invokeEndpoint:
                description: InvokeEndpoint is the base URL for signed invocation
                  requests.
                type: string
              managedTags:
                description: |-
                  ManagedTags lists the tags that came from the spec, a defined one as namespace.key,
                  so that a tag removed from the spec can be distinguished from another client's tag.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                default: -1
                description: ObservedGeneration is the generation that this status
                  describes, or -1 before the first reconcile.
                format: int64
                type: integer
              probe:
                description: Probe is the result of starting the function, and is
                  reported only for the revisions of a Function.
                properties:
                  failure:
                    description: Failure is the handler's load error. It is empty
                      if the handler loaded.
                    type: string
                  observedGeneration:
                    description: ObservedGeneration is the generation that was probed.
                    format: int64
                    type: integer
                  ocid:
                    description: OCID is the function that was probed.
                    maxLength: 255
                    pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                    type: string
                required:
                - observedGeneration
                - ocid
                type: object
              provisionedConcurrency:
                description: ProvisionedConcurrency is the number of instances that
                  OCI keeps warm.
                format: int32
                type: integer
              region:
                description: Region is the resource's region. A later change to the
                  Serverless's region does not affect it.
                type: string
              serverlessName:
                description: ServerlessName is the Serverless whose credentials were
                  used to create or bind the resource.
                type: string
              status:
                description: Lifecycle is the status in the form of the OCI Service
                  Operator for Kubernetes.
                properties:
                  conditions:
                    description: Conditions has one entry for each phase reached.
                      The current phase is last, and is the only True entry.
                    items:
                      description: PhaseCondition reports whether the resource is
                        in a phase.
                      properties:
                        lastTransitionTime:
                          description: LastTransitionTime is when the phase was entered
                            or left.
                          format: date-time
                          type: string
                        message:
                          description: Message explains the cause.
                          type: string
                        reason:
                          description: Reason is a machine-readable identifier of
                            the cause.
                          type: string
                        status:
                          description: Status is True for the current phase.
                          type: string
                        type:
                          description: Type is Provisioning, Active, Updating, Failed
                            or Terminating.
                          type: string
                      required:
                      - status
                      - type
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  createdAt:
                    description: CreatedAt is when OCI created the resource.
                    format: date-time
                    type: string
                  deletedAt:
                    description: DeletedAt is when OCI accepted the deletion.
                    format: date-time
                    type: string
                  message:
                    description: Message is the message of the current phase.
                    type: string
                  ocid:
                    description: OCID identifies the resource.
                    maxLength: 255
                    pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                    type: string
                  reason:
                    description: Reason is the reason of the current phase.
                    type: string
                  requestedAt:
                    description: RequestedAt is when creation was requested. It is
                      unset while OCI is known to have created nothing.
                    format: date-time
                    type: string
                  updatedAt:
                    description: UpdatedAt is when OCI last changed the resource.
                    format: date-time
                    type: string
                type: object
              workRequestId:
                description: WorkRequestID identifies the OCI work request in progress.
                maxLength: 255
                pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
