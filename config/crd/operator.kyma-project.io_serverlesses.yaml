---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: serverlesses.operator.kyma-project.io
spec:
  group: operator.kyma-project.io
  names:
    kind: Serverless
    listKind: ServerlessList
    plural: serverlesses
    singular: serverless
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.driver
      name: Driver
      type: string
    - jsonPath: .status.functions
      name: Functions
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Serverless selects a backend for Functions and holds the operator's settings for it.
          It takes effect only in the namespace that Polyfn is installed in.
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
            description: Spec holds the settings. Every one has a default.
            properties:
              allowFrom:
                description: AllowFrom names the namespaces that may call every Function.
                  It defaults to kyma-system and knative-eventing.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              allowLocalAddresses:
                description: AllowLocalAddresses allows git, issuer and image URLs
                  in Functions to resolve to loopback and link-local addresses.
                type: boolean
              build:
                description: Build configures the steps that fetch sources and install
                  dependencies.
                properties:
                  baseImagePullSecretName:
                    description: |-
                      BaseImagePullSecretName is a Secret of type dockerconfigjson, in the namespace of the Serverless, with credentials
                      for the base, build and builder images. Build pods receive a copy, so the credentials must be read-only.
                    type: string
                  builderImage:
                    description: BuilderImage is the Cloud Native Buildpacks builder.
                    type: string
                  caBundleConfigMapName:
                    description: |-
                      CABundleConfigMapName is a ConfigMap in the Serverless's namespace whose values are PEM certificates, trusted in addition
                      to the public roots for git, packages, registries, JWT issuers, telemetry and event publishing.
                      It defaults to polyfn-ca-bundle, if that exists.
                    type: string
                  env:
                    description: Env sets environment variables, such as proxies and
                      mirrors, in the fetch and install steps.
                    items:
                      description: EnvVar represents an environment variable present
                        in a Container.
                      properties:
                        name:
                          description: |-
                            Name of the environment variable.
                            May consist of any printable ASCII characters except '='.
                          type: string
                        value:
                          description: |-
                            Variable references $(VAR_NAME) are expanded
                            using the previously defined environment variables in the container and
                            any service environment variables. If a variable cannot be resolved,
                            the reference in the input string will be unchanged. Double $$ are reduced
                            to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e.
                            "$$(VAR_NAME)" will produce the string literal "$(VAR_NAME)".
                            Escaped references will never be expanded, regardless of whether the variable
                            exists or not.
                            Defaults to "".
                          type: string
                        valueFrom:
                          description: Source for the environment variable's value.
                            Cannot be used if value is not empty.
                          properties:
                            configMapKeyRef:
                              description: Selects a key of a ConfigMap.
                              properties:
                                key:
                                  description: |-
                                    The key to select from the ConfigMap's Data field.
                                    Keys in the BinaryData field are not currently propagated to container env vars.
                                  type: string
                                name:
                                  default: ""
                                  description: |-
                                    Name of the referent.
                                    This field is effectively required, but due to backwards compatibility is
                                    allowed to be empty. Instances of this type with an empty value here are
                                    almost certainly wrong.
                                    More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                                  type: string
                                optional:
                                  description: Specify whether the ConfigMap or its
                                    key must be defined
                                  type: boolean
                              required:
                              - key
                              type: object
                              x-kubernetes-map-type: atomic
                            fieldRef:
                              description: |-
                                Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`,
                                spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs.
                              properties:
                                apiVersion:
                                  description: Version of the schema the FieldPath
                                    is written in terms of, defaults to "v1".
                                  type: string
                                fieldPath:
                                  description: Path of the field to select in the
                                    specified API version.
                                  type: string
                              required:
                              - fieldPath
                              type: object
                              x-kubernetes-map-type: atomic
                            fileKeyRef:
                              description: |-
                                FileKeyRef selects a key of the env file.
                                Requires the EnvFiles feature gate to be enabled.
                              properties:
                                key:
                                  description: |-
                                    The key within the env file. An invalid key will prevent the pod from starting.
                                    The keys defined within a source may consist of any printable ASCII characters except '='.
                                    During Alpha stage of the EnvFiles feature gate, the key size is limited to 128 characters.
                                  type: string
                                optional:
                                  default: false
                                  description: |-
                                    Specify whether the file or its key must be defined. If the file or key
                                    does not exist, then the env var is not published.
                                    If optional is set to true and the specified key does not exist,
                                    the environment variable will not be set in the Pod's containers.

                                    If optional is set to false and the specified key does not exist,
                                    an error will be returned during Pod creation.
                                  type: boolean
                                path:
                                  description: |-
                                    The path within the volume from which to select the file.
                                    Must be relative and may not contain the '..' path or start with '..'.
                                  type: string
                                volumeName:
                                  description: The name of the volume mount containing
                                    the env file.
                                  type: string
                              required:
                              - key
                              - path
                              - volumeName
                              type: object
                              x-kubernetes-map-type: atomic
                            resourceFieldRef:
                              description: |-
                                Selects a resource of the container: only resources limits and requests
                                (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported.
                              properties:
                                containerName:
                                  description: 'Container name: required for volumes,
                                    optional for env vars'
                                  type: string
                                divisor:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  description: Specifies the output format of the
                                    exposed resources, defaults to "1"
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                                resource:
                                  description: 'Required: resource to select'
                                  type: string
                              required:
                              - resource
                              type: object
                              x-kubernetes-map-type: atomic
                            secretKeyRef:
                              description: Selects a key of a secret in the pod's
                                namespace
                              properties:
                                key:
                                  description: The key of the secret to select from.  Must
                                    be a valid secret key.
                                  type: string
                                name:
                                  default: ""
                                  description: |-
                                    Name of the referent.
                                    This field is effectively required, but due to backwards compatibility is
                                    allowed to be empty. Instances of this type with an empty value here are
                                    almost certainly wrong.
                                    More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                                  type: string
                                optional:
                                  description: Specify whether the Secret or its key
                                    must be defined
                                  type: boolean
                              required:
                              - key
                              type: object
                              x-kubernetes-map-type: atomic
                          type: object
                      required:
                      - name
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  ephemeralStorage:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      EphemeralStorage is the ephemeral-storage request of a build pod, and 0 omits the request. It defaults
                      to 4Gi, or to an eighth of the largest node's allocatable storage if that is less.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  gitPollSeconds:
                    description: GitPollSeconds is the interval between listings of
                      a repository's references. It defaults to 30.
                    format: int32
                    minimum: 1
                    type: integer
                type: object
              controllerLogLevel:
                description: ControllerLogLevel is the controller's log level. The
                  most verbose level of all Serverless resources applies.
                enum:
                - debug
                - info
                - warn
                - error
                type: string
              defaultBuildJobPreset:
                description: DefaultBuildJobPreset is an alias of defaultFunctionBuildPreset.
                enum:
                - XS
                - S
                - M
                - L
                - XL
                - local-dev
                - slow
                - normal
                - fast
                type: string
              defaultFunctionBuildPreset:
                description: DefaultFunctionBuildPreset is the preset of builds that
                  specify no resources. It defaults to normal.
                enum:
                - XS
                - S
                - M
                - L
                - XL
                - local-dev
                - slow
                - normal
                - fast
                type: string
              defaultFunctionRuntimePreset:
                description: DefaultFunctionRuntimePreset is the preset of Functions
                  that specify no resources. It defaults to M.
                enum:
                - XS
                - S
                - M
                - L
                - XL
                type: string
              defaultRuntimePodPreset:
                description: DefaultRuntimePodPreset is an alias of defaultFunctionRuntimePreset.
                enum:
                - XS
                - S
                - M
                - L
                - XL
                type: string
              discovery:
                description: Discovery configures the discovery of endpoints that
                  are not set.
                properties:
                  namespaces:
                    description: Namespaces are the trusted namespaces that are searched
                      for collectors and the publisher proxy. The default is kyma-system.
                    items:
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: set
                type: object
              dockerRegistry:
                description: DockerRegistry configures the registry that stores function
                  images.
                properties:
                  enableInternal:
                    description: EnableInternal stores images in the internal registry.
                      It defaults to true unless a Secret is named.
                    type: boolean
                  externalDockerRegistrySecretName:
                    description: ExternalDockerRegistrySecretName is a Secret in the
                      Serverless's namespace with an external registry's address and
                      credentials.
                    type: string
                  gateway:
                    description: Gateway is an Istio Gateway, as namespace/name, through
                      which nodes reach the internal registry.
                    pattern: ^[a-z0-9][-a-z0-9]*/[a-z0-9][-a-z0-9.]*$
                    type: string
                  secretName:
                    description: SecretName is an alias of externalDockerRegistrySecretName.
                    type: string
                type: object
              driver:
                description: Driver is the backend. It defaults to kyma; local works
                  under polyfn dev only.
                enum:
                - kyma
                - knative
                - oci
                - local
                type: string
              enableNetworkPolicies:
                description: 'EnableNetworkPolicies has no effect: the NetworkPolicies
                  are always installed.'
                type: boolean
              eventing:
                description: Eventing is an alias of eventingPublisherProxy.
                properties:
                  endpoint:
                    description: Endpoint is the URL.
                    pattern: ^(https?://([-\w.]+|\[[0-9a-fA-F:.]+\])(:[0-9]{1,5})?(/\S*)?)?$
                    type: string
                required:
                - endpoint
                type: object
              eventingPublisherProxy:
                description: EventingPublisherProxy is the URL to which emitCloudEvent
                  publishes. An empty string disables it; if unset, it is discovered.
                pattern: ^(https?://([-\w.]+|\[[0-9a-fA-F:.]+\])(:[0-9]{1,5})?(/\S*)?)?$
                type: string
              exposure:
                description: Exposure configures how public URLs are exposed.
                properties:
                  domain:
                    description: Domain gives each Function the host <name>.<namespace>.<domain>.
                    maxLength: 125
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  host:
                    description: Host gives all Functions one host, and each the path
                      /<namespace>/<name>.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  httpRoute:
                    description: HTTPRoute creates a Gateway API HTTPRoute in front
                      of that Service.
                    properties:
                      parentRef:
                        description: ParentRef is the Gateway to attach to.
                        properties:
                          name:
                            description: Name is the name of the Gateway.
                            type: string
                          namespace:
                            description: Namespace defaults to that of the Serverless.
                            type: string
                          sectionName:
                            description: SectionName selects one of its listeners.
                            type: string
                        required:
                        - name
                        type: object
                    required:
                    - parentRef
                    type: object
                  ingress:
                    description: Ingress creates an Ingress in front of that Service.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations are set on the Ingress.
                        type: object
                      className:
                        description: ClassName selects the ingress controller.
                        type: string
                      tlsSecretName:
                        description: TLSSecretName is a TLS Secret in the Serverless's
                          namespace. If it is set, URLs use https.
                        type: string
                    type: object
                  serviceType:
                    description: ServiceType is the type of the gateway's Service.
                      It defaults to ClusterIP.
                    enum:
                    - ClusterIP
                    - NodePort
                    - LoadBalancer
                    - Headless
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set at most one of domain and host
                  rule: '!(has(self.domain) && has(self.host))'
                - message: set at most one of ingress and httpRoute
                  rule: '!(has(self.ingress) && has(self.httpRoute))'
              functionBuildExecutorArgs:
                description: 'FunctionBuildExecutorArgs has no effect: images are
                  assembled without an executor.'
                type: string
              functionBuildMaxSimultaneousJobs:
                description: FunctionBuildMaxSimultaneousJobs is an alias of maxParallelFunctionBuilds.
                pattern: ^[1-9][0-9]{0,5}$
                type: string
              functionRequestBodyLimitMb:
                description: FunctionRequestBodyLimitMb is an alias of maxRequestPayloadSize,
                  in MiB.
                pattern: ^[1-9][0-9]{0,5}$
                type: string
              functionRequeueDuration:
                description: 'FunctionRequeueDuration has no effect: changes are watched,
                  and git has build.gitPollSeconds.'
                type: string
              functionTimeoutSec:
                description: FunctionTimeoutSec is an alias of functionTimeoutSeconds.
                pattern: ^[1-9][0-9]{0,4}$
                type: string
              functionTimeoutSeconds:
                description: FunctionTimeoutSeconds is the request timeout of a Function
                  that sets no timeoutSeconds. It defaults to 180.
                format: int32
                maximum: 86400
                minimum: 1
                type: integer
              gatewayLogLevel:
                description: GatewayLogLevel is the gateway's log level, resolved
                  like controllerLogLevel.
                enum:
                - debug
                - info
                - warn
                - error
                type: string
              healthzLivenessTimeout:
                description: 'HealthzLivenessTimeout has no effect: liveness does
                  not wait for a reconcile.'
                type: string
              logFormat:
                description: LogFormat is the format of the controller's and the gateway's
                  logs.
                enum:
                - json
                - console
                - text
                type: string
              logLevel:
                description: LogLevel is an alias of controllerLogLevel.
                enum:
                - debug
                - info
                - warn
                - error
                type: string
              maxParallelFunctionBuilds:
                description: MaxParallelFunctionBuilds limits the number of concurrent
                  builds. It defaults to 5.
                format: int32
                minimum: 1
                type: integer
              maxRequestPayloadSize:
                description: MaxRequestPayloadSize limits a request's body, as in
                  2MB or 2Mi. It defaults to 32Mi.
                pattern: ^[1-9][0-9]{0,8}(\.[0-9]{1,3})? ?([kKMG]i?)?B?$
                type: string
              namespaceSelector:
                description: NamespaceSelector limits the namespaces that may use
                  this Serverless. By default all may.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              oci:
                description: OCI configures the oci driver and the OCI kinds.
                properties:
                  applicationId:
                    description: ApplicationID is an existing application to use instead
                      of compartmentId and subnetIds.
                    type: string
                  auth:
                    description: Auth selects the principal that authenticates requests
                      to OCI.
                    properties:
                      secretName:
                        description: SecretName is a Secret in the Serverless's namespace
                          with tenancy, user, fingerprint, privatekey and passphrase.
                        type: string
                      type:
                        description: Type is userPrincipal, instancePrincipal or workloadIdentity.
                        enum:
                        - userPrincipal
                        - instancePrincipal
                        - workloadIdentity
                        type: string
                    required:
                    - type
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .secretName
                      message: is required for userPrincipal, and only for it
                      rule: (self.type == 'userPrincipal') == has(self.secretName)
                  compartmentId:
                    description: CompartmentID is the compartment in which applications
                      are created.
                    type: string
                  endpoint:
                    description: Endpoint overrides the region's API endpoint.
                    pattern: ^https?://[^\s/]+$
                    type: string
                  region:
                    description: Region is a region's name, such as us-phoenix-1.
                    minLength: 1
                    type: string
                  subnetIds:
                    description: SubnetIDs are the subnets of those applications.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - auth
                - region
                type: object
              otlpMetricsEndpoint:
                description: OTLPMetricsEndpoint is the URL to which metrics are exported.
                  An empty string disables it; if unset, it is discovered.
                pattern: ^(https?://([-\w.]+|\[[0-9a-fA-F:.]+\])(:[0-9]{1,5})?(/\S*)?)?$
                type: string
              otlpTracesEndpoint:
                description: OTLPTracesEndpoint is the URL to which traces are exported.
                  An empty string disables it; if unset, it is discovered.
                pattern: ^(https?://([-\w.]+|\[[0-9a-fA-F:.]+\])(:[0-9]{1,5})?(/\S*)?)?$
                type: string
              pods:
                description: Pods configures the scheduling of function and build
                  pods.
                properties:
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: NodeSelector restricts pods to nodes with these labels.
                    type: object
                  tolerations:
                    description: Tolerations allow pods to run on tainted nodes.
                    items:
                      description: |-
                        The pod this Toleration is attached to tolerates any taint that matches
                        the triple <key,value,effect> using the matching operator <operator>.
                      properties:
                        effect:
                          description: |-
                            Effect indicates the taint effect to match. Empty means match all taint effects.
                            When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                          type: string
                        key:
                          description: |-
                            Key is the taint key that the toleration applies to. Empty means match all taint keys.
                            If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                          type: string
                        operator:
                          description: |-
                            Operator represents a key's relationship to the value.
                            Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal.
                            Exists is equivalent to wildcard for value, so that a pod can
                            tolerate all taints of a particular category.
                            Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                          type: string
                        tolerationSeconds:
                          description: |-
                            TolerationSeconds represents the period of time the toleration (which must be
                            of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default,
                            it is not set, which means tolerate the taint forever (do not evict). Zero and
                            negative values will be treated as 0 (evict immediately) by the system.
                          format: int64
                          type: integer
                        value:
                          description: |-
                            Value is the taint value the toleration matches to.
                            If the operator is Exists, the value should be empty, otherwise just a regular string.
                          type: string
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              runtimes:
                additionalProperties:
                  description: RuntimeImages are the images of one runtime.
                  properties:
                    buildImage:
                      description: BuildImage installs dependencies. It has compilers,
                        and the same C library as image.
                      type: string
                    image:
                      description: Image is the base of function images.
                      type: string
                  type: object
                description: Runtimes overrides the images of runtimes, by runtime
                  name.
                maxProperties: 5
                type: object
                x-kubernetes-validations:
                - message: the runtimes are nodejs20, nodejs22, nodejs24, nodejs26
                    and python312
                  rule: self.all(name, name in ['nodejs20', 'nodejs22', 'nodejs24',
                    'nodejs26', 'python312'])
              spares:
                description: WarmPods is the warm pool size for each namespace and
                  runtime with a Function that can scale to zero. It defaults to 1.
                format: int32
                minimum: 0
                type: integer
              targetCPUUtilizationPercentage:
                description: 'TargetCPUUtilizationPercentage has no effect: autoscaling
                  is based on in-flight requests.'
                type: string
              tracing:
                description: Tracing is an alias of otlpTracesEndpoint.
                properties:
                  endpoint:
                    description: Endpoint is the URL.
                    pattern: ^(https?://([-\w.]+|\[[0-9a-fA-F:.]+\])(:[0-9]{1,5})?(/\S*)?)?$
                    type: string
                required:
                - endpoint
                type: object
              webhookLogLevel:
                description: 'WebhookLogLevel has no effect: there is no webhook.'
                enum:
                - debug
                - info
                - warn
                - error
                type: string
            type: object
          status:
            default:
              observedGeneration: -1
            description: Status is the observed state.
            properties:
              caBundle:
                description: CABundle holds the PEM certificates in effect, from the
                  ConfigMap of build.caBundleConfigMapName.
                type: string
              components:
                description: Components reports the health of Polyfn's own workloads.
                items:
                  description: Component is one of Polyfn's own workloads.
                  properties:
                    availableReplicas:
                      description: AvailableReplicas is the number of available pods.
                      format: int32
                      type: integer
                    name:
                      description: Name is controller, gateway or registry.
                      type: string
                    replicas:
                      description: Replicas is the desired number of pods.
                      format: int32
                      type: integer
                  required:
                  - availableReplicas
                  - name
                  - replicas
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              conditions:
                description: Conditions are the observations from which state is derived.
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
              defaultBuildEphemeralStorage:
                anyOf:
                - type: integer
                - type: string
                description: DefaultBuildEphemeralStorage is the default of spec.build.ephemeralStorage
                  on those nodes.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
              dockerRegistry:
                description: DockerRegistry is "internal", or the address of the external
                  registry.
                type: string
              driver:
                description: Driver is the backend in use.
                type: string
              endpointSources:
                description: EndpointSources reports the source of each endpoint.
                properties:
                  eventing:
                    description: Eventing is the source of eventingEndpoint.
                    type: string
                  metrics:
                    description: Metrics is the source of metricsEndpoint.
                    type: string
                  tracing:
                    description: Tracing is the source of tracingEndpoint.
                    type: string
                type: object
              eventingEndpoint:
                description: EventingEndpoint is the publisher proxy in use.
                type: string
              exposure:
                description: Exposure is the address of public URLs.
                properties:
                  listenerPort:
                    description: ListenerPort is the gateway's port behind that Service.
                    format: int32
                    type: integer
                  serviceName:
                    description: ServiceName is the gateway's Service for this exposure.
                    type: string
                  url:
                    description: URL is the scheme, host and port of public URLs.
                      With a domain, the host is prefixed with the Function's name
                      and namespace.
                    type: string
                type: object
              functions:
                description: Functions is the number of Functions that use this Serverless.
                format: int32
                type: integer
              metricsEndpoint:
                description: MetricsEndpoint is the metrics collector in use.
                type: string
              nodeArchitectures:
                description: NodeArchitectures are the CPU architectures of the nodes
                  that spec.pods admits, in alphabetical order.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              notes:
                description: Notes name the settings that have no effect, and why.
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
              registryPullAddress:
                description: RegistryPullAddress is the host at which nodes reach
                  the internal registry.
                type: string
              served:
                description: Served is False for a Serverless outside Polyfn's namespace,
                  which has no effect.
                type: string
              state:
                description: State is Ready, Processing, Warning, Error or Deleting.
                type: string
              tracingEndpoint:
                description: TracingEndpoint is the trace collector in use.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
