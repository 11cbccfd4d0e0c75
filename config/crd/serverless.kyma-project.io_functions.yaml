---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: functions.serverless.kyma-project.io
spec:
  group: serverless.kyma-project.io
  names:
    categories:
    - all
    kind: Function
    listKind: FunctionList
    plural: functions
    shortNames:
    - fn
    - fns
    singular: function
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.driver
      name: Driver
      type: string
    - jsonPath: .spec.runtime
      name: Runtime
      type: string
    - jsonPath: .status.replicas
      name: Replicas
      type: integer
    - jsonPath: .status.url
      name: URL
      type: string
    - jsonPath: .status.servingRevision
      name: Revision
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha2
    schema:
      openAPIV3Schema:
        description: Function is code that handles HTTP requests and events, on the
          backend that a Serverless selects.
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
            description: 'Spec is the desired state: the code to run and its triggers.'
            properties:
              allowFrom:
                description: AllowFrom names other namespaces that may call the Function
                  inside the cluster.
                items:
                  pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                  type: string
                type: array
                x-kubernetes-list-type: set
              annotations:
                additionalProperties:
                  type: string
                description: Annotations are set on the Function's pods.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: proxy.istio.io/config and keys under serverless.kyma-project.io/
                    and polyfn.io/ are reserved
                  rule: self.all(k, !k.startsWith('serverless.kyma-project.io/') &&
                    !k.startsWith('polyfn.io/') && k != 'proxy.istio.io/config')
              containerSecurityContext:
                description: ContainerSecurityContext overrides fields of the container's
                  default security context.
                properties:
                  allowPrivilegeEscalation:
                    description: |-
                      AllowPrivilegeEscalation controls whether a process can gain more
                      privileges than its parent process. This bool directly controls if
                      the no_new_privs flag will be set on the container process.
                      AllowPrivilegeEscalation is true always when the container is:
                      1) run as Privileged
                      2) has CAP_SYS_ADMIN
                      Note that this field cannot be set when spec.os.name is windows.
                    type: boolean
                  appArmorProfile:
                    description: |-
                      appArmorProfile is the AppArmor options to use by this container. If set, this profile
                      overrides the pod's appArmorProfile.
                      Note that this field cannot be set when spec.os.name is windows.
                    properties:
                      localhostProfile:
                        description: |-
                          localhostProfile indicates a profile loaded on the node that should be used.
                          The profile must be preconfigured on the node to work.
                          Must match the loaded name of the profile.
                          Must be set if and only if type is "Localhost".
                        type: string
                      type:
                        description: |-
                          type indicates which kind of AppArmor profile will be applied.
                          Valid options are:
                            Localhost - a profile pre-loaded on the node.
                            RuntimeDefault - the container runtime's default profile.
                            Unconfined - no AppArmor enforcement.
                        type: string
                    required:
                    - type
                    type: object
                  capabilities:
                    description: |-
                      The capabilities to add/drop when running containers.
                      Defaults to the default set of capabilities granted by the container runtime.
                      Note that this field cannot be set when spec.os.name is windows.
                    properties:
                      add:
                        description: Added capabilities
                        items:
                          description: Capability represent POSIX capabilities type
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      drop:
                        description: Removed capabilities
                        items:
                          description: Capability represent POSIX capabilities type
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  privileged:
                    description: |-
                      Run container in privileged mode.
                      Processes in privileged containers are essentially equivalent to root on the host.
                      Defaults to false.
                      Note that this field cannot be set when spec.os.name is windows.
                    type: boolean
                  procMount:
                    description: |-
                      procMount denotes the type of proc mount to use for the containers.
                      The default value is Default which uses the container runtime defaults for
                      readonly paths and masked paths.
                      Note that this field cannot be set when spec.os.name is windows.
                    type: string
                  readOnlyRootFilesystem:
                    description: |-
                      Whether this container has a read-only root filesystem.
                      Default is false.
                      Note that this field cannot be set when spec.os.name is windows.
                    type: boolean
                  runAsGroup:
                    description: |-
                      The GID to run the entrypoint of the container process.
                      Uses runtime default if unset.
                      May also be set in PodSecurityContext.  If set in both SecurityContext and
                      PodSecurityContext, the value specified in SecurityContext takes precedence.
                      Note that this field cannot be set when spec.os.name is windows.
                    format: int64
                    type: integer
                  runAsNonRoot:
                    description: |-
                      Indicates that the container must run as a non-root user.
                      If true, the Kubelet will validate the image at runtime to ensure that it
                      does not run as UID 0 (root) and fail to start the container if it does.
                      If unset or false, no such validation will be performed.
                      May also be set in PodSecurityContext.  If set in both SecurityContext and
                      PodSecurityContext, the value specified in SecurityContext takes precedence.
                    type: boolean
                  runAsUser:
                    description: |-
                      The UID to run the entrypoint of the container process.
                      Defaults to user specified in image metadata if unspecified.
                      May also be set in PodSecurityContext.  If set in both SecurityContext and
                      PodSecurityContext, the value specified in SecurityContext takes precedence.
                      Note that this field cannot be set when spec.os.name is windows.
                    format: int64
                    type: integer
                  seLinuxOptions:
                    description: |-
                      The SELinux context to be applied to the container.
                      If unspecified, the container runtime will allocate a random SELinux context for each
                      container.  May also be set in PodSecurityContext.  If set in both SecurityContext and
                      PodSecurityContext, the value specified in SecurityContext takes precedence.
                      Note that this field cannot be set when spec.os.name is windows.
                    properties:
                      level:
                        description: Level is SELinux level label that applies to
                          the container.
                        type: string
                      role:
                        description: Role is a SELinux role label that applies to
                          the container.
                        type: string
                      type:
                        description: Type is a SELinux type label that applies to
                          the container.
                        type: string
                      user:
                        description: User is a SELinux user label that applies to
                          the container.
                        type: string
                    type: object
                  seccompProfile:
                    description: |-
                      The seccomp options to use by this container. If seccomp options are
                      provided at both the pod & container level, the container options
                      override the pod options.
                      Note that this field cannot be set when spec.os.name is windows.
                    properties:
                      localhostProfile:
                        description: |-
                          localhostProfile indicates a profile defined in a file on the node should be used.
                          The profile must be preconfigured on the node to work.
                          Must be a descending path, relative to the kubelet's configured seccomp profile location.
                          Must be set if type is "Localhost". Must NOT be set for any other type.
                        type: string
                      type:
                        description: |-
                          type indicates which kind of seccomp profile will be applied.
                          Valid options are:

                          Localhost - a profile defined in a file on the node should be used.
                          RuntimeDefault - the container runtime default profile should be used.
                          Unconfined - no profile should be applied.
                        type: string
                    required:
                    - type
                    type: object
                  windowsOptions:
                    description: |-
                      The Windows specific settings applied to all containers.
                      If unspecified, the options from the PodSecurityContext will be used.
                      If set in both SecurityContext and PodSecurityContext, the value specified in SecurityContext takes precedence.
                      Note that this field cannot be set when spec.os.name is linux.
                    properties:
                      gmsaCredentialSpec:
                        description: |-
                          GMSACredentialSpec is where the GMSA admission webhook
                          (https://github.com/kubernetes-sigs/windows-gmsa) inlines the contents of the
                          GMSA credential spec named by the GMSACredentialSpecName field.
                        type: string
                      gmsaCredentialSpecName:
                        description: GMSACredentialSpecName is the name of the GMSA
                          credential spec to use.
                        type: string
                      hostProcess:
                        description: |-
                          HostProcess determines if a container should be run as a 'Host Process' container.
                          All of a Pod's containers must have the same effective HostProcess value
                          (it is not allowed to have a mix of HostProcess containers and non-HostProcess containers).
                          In addition, if HostProcess is true then HostNetwork must also be set to true.
                        type: boolean
                      runAsUserName:
                        description: |-
                          The UserName in Windows to run the entrypoint of the container process.
                          Defaults to the user specified in image metadata if unspecified.
                          May also be set in PodSecurityContext. If set in both SecurityContext and
                          PodSecurityContext, the value specified in SecurityContext takes precedence.
                        type: string
                    type: object
                type: object
              dapr:
                description: Dapr adds a Dapr sidecar.
                properties:
                  appID:
                    description: AppID is the Function's name within Dapr. It defaults
                      to its own name.
                    maxLength: 58
                    type: string
                  appPort:
                    description: AppPort is the port that the sidecar sends requests
                      to. It defaults to 8080.
                    format: int32
                    maximum: 65535
                    minimum: 1
                    type: integer
                  enabled:
                    description: Enabled enables the sidecar.
                    type: boolean
                  subscriptions:
                    description: Subscriptions lists the topics that are delivered
                      to the Function.
                    items:
                      description: DaprSubscription is a topic of a pub/sub component.
                      properties:
                        deadLetterTopic:
                          description: DeadLetterTopic receives the events whose delivery
                            failed.
                          type: string
                        pubsubName:
                          description: PubsubName is the name of the pub/sub component.
                          minLength: 1
                          type: string
                        topic:
                          description: Topic is the name of the topic to subscribe
                            to.
                          minLength: 1
                          type: string
                      required:
                      - pubsubName
                      - topic
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - pubsubName
                    - topic
                    x-kubernetes-list-type: map
                required:
                - enabled
                type: object
                x-kubernetes-map-type: atomic
              env:
                description: Env sets environment variables. A change to a Secret
                  or ConfigMap that it refers to restarts the Function.
                items:
                  description: EnvVar represents an environment variable present in
                    a Container.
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
                      description: Source for the environment variable's value. Cannot
                        be used if value is not empty.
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
                              description: Specify whether the ConfigMap or its key
                                must be defined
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
                              description: Version of the schema the FieldPath is
                                written in terms of, defaults to "v1".
                              type: string
                            fieldPath:
                              description: Path of the field to select in the specified
                                API version.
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
                              description: Specifies the output format of the exposed
                                resources, defaults to "1"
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
                          description: Selects a key of a secret in the pod's namespace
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
                              description: Specify whether the Secret or its key must
                                be defined
                              type: boolean
                          required:
                          - key
                          type: object
                          x-kubernetes-map-type: atomic
                      type: object
                  required:
                  - name
                  type: object
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: 'these names are reserved: FUNC_RUNTIME, FUNC_HANDLER,
                    FUNC_PORT, FUNC_HANDLER_SOURCE, FUNC_HANDLER_DEPENDENCIES, MOD_NAME,
                    NODE_PATH, PYTHONPATH, FN_LISTENER and POLYFN_*'
                  rule: self.all(e, !(e.name in ['FUNC_RUNTIME','FUNC_HANDLER','FUNC_PORT','FUNC_HANDLER_SOURCE','FUNC_HANDLER_DEPENDENCIES','MOD_NAME','NODE_PATH','PYTHONPATH','FN_LISTENER'])
                    && !e.name.startsWith('POLYFN_'))
              envFrom:
                description: EnvFrom sets an environment variable for each key of
                  a Secret or ConfigMap. Env takes precedence.
                items:
                  description: EnvFromSource represents the source of a set of ConfigMaps
                    or Secrets
                  properties:
                    configMapRef:
                      description: The ConfigMap to select from
                      properties:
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
                          description: Specify whether the ConfigMap must be defined
                          type: boolean
                      type: object
                      x-kubernetes-map-type: atomic
                    prefix:
                      description: |-
                        Optional text to prepend to the name of each environment variable.
                        May consist of any printable ASCII characters except '='.
                      type: string
                    secretRef:
                      description: The Secret to select from
                      properties:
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
                          description: Specify whether the Secret must be defined
                          type: boolean
                      type: object
                      x-kubernetes-map-type: atomic
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              eventing:
                description: Eventing subscribes the Function to a broker's events.
                properties:
                  backoffSeconds:
                    description: BackoffSeconds is the base delay of the exponential
                      backoff between retries. It defaults to the broker's setting.
                    format: int32
                    maximum: 3600
                    minimum: 1
                    type: integer
                  broker:
                    description: Broker is a broker in the Function's namespace. It
                      defaults to "default".
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  deadLetter:
                    description: DeadLetter is a Function or Service in the same namespace
                      that receives the events whose last attempt failed.
                    maxLength: 63
                    pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  filters:
                    additionalProperties:
                      type: string
                    description: Filters are CloudEvent attributes that must all match.
                    maxProperties: 32
                    type: object
                    x-kubernetes-validations:
                    - message: an attribute's name has only lower-case letters and
                        digits
                      rule: self.all(name, name.matches('^[a-z][a-z0-9]*$'))
                  retries:
                    description: Retries is the number of retries of a failed delivery.
                      It defaults to the broker's setting.
                    format: int32
                    maximum: 30
                    minimum: 0
                    type: integer
                type: object
                x-kubernetes-map-type: atomic
              http:
                description: HTTP gives the Function a public URL. Without it, the
                  Function is reachable inside the cluster only.
                properties:
                  auth:
                    description: Auth configures authentication. The default is a
                      generated API key, found in the endpoint Secret.
                    properties:
                      audiences:
                        description: Audiences lists the audiences of which a token
                          must have one.
                        items:
                          type: string
                        minItems: 1
                        type: array
                        x-kubernetes-list-type: set
                      claims:
                        additionalProperties:
                          items:
                            type: string
                          type: array
                        description: Claims lists, for each claim, the values of which
                          a token must have one.
                        type: object
                      clientIds:
                        description: ClientIDs accepts a token that has no aud claim,
                          such as an Amazon Cognito access token, if its client_id
                          is listed.
                        items:
                          minLength: 1
                          type: string
                        minItems: 1
                        type: array
                        x-kubernetes-list-type: set
                      issuer:
                        description: Issuer is the URL of the OpenID Connect provider
                          that signs the tokens.
                        pattern: ^https?://
                        type: string
                      secretName:
                        description: SecretName is a Secret in which each key names
                          a caller and its value is their API key or password.
                        minLength: 1
                        type: string
                      type:
                        description: Type is apiKey, basic, jwt or none.
                        enum:
                        - apiKey
                        - basic
                        - jwt
                        - none
                        type: string
                    required:
                    - type
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .secretName
                      message: is required for basic
                      rule: self.type != 'basic' || has(self.secretName)
                    - fieldPath: .secretName
                      message: is only for apiKey and basic
                      rule: self.type in ['apiKey', 'basic'] || !has(self.secretName)
                    - message: jwt needs issuer and audiences or clientIds
                      rule: self.type != 'jwt' || (has(self.issuer) && (has(self.audiences)
                        || has(self.clientIds)))
                    - message: clientIds, issuer, audiences and claims are only for
                        jwt
                      rule: self.type == 'jwt' || !(has(self.issuer) || has(self.audiences)
                        || has(self.clientIds) || has(self.claims))
                  cors:
                    description: CORS allows cross-origin requests from browsers.
                    properties:
                      allowCredentials:
                        description: AllowCredentials lets a page send cookies and
                          basic auth. It cannot be combined with the origin "*".
                        type: boolean
                      allowHeaders:
                        description: AllowHeaders lists request headers that a page
                          may send. By default it may send any.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: set
                      allowOrigins:
                        description: AllowOrigins lists origins such as https://shop.example.com,
                          or "*".
                        items:
                          type: string
                        minItems: 1
                        type: array
                        x-kubernetes-list-type: set
                      exposeHeaders:
                        description: ExposeHeaders lists response headers that a page
                          may read.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: set
                      maxAgeSeconds:
                        description: MaxAgeSeconds is how long a browser may cache
                          a preflight response.
                        format: int32
                        minimum: 0
                        type: integer
                    required:
                    - allowOrigins
                    type: object
                  methods:
                    description: Methods limits the HTTP methods. All are allowed
                      by default.
                    items:
                      enum:
                      - GET
                      - HEAD
                      - POST
                      - PUT
                      - PATCH
                      - DELETE
                      - OPTIONS
                      type: string
                    type: array
                    x-kubernetes-list-type: set
                  path:
                    description: Path replaces the Function's name in its URL. It
                      starts with a slash and has no "." or ".." segment.
                    maxLength: 512
                    pattern: ^(/[A-Za-z0-9._~-]+)+/?$|^/$
                    type: string
                    x-kubernetes-validations:
                    - message: must have no . or .. segment
                      rule: '!self.matches(''/[.][.]?(/|$)'')'
                type: object
                x-kubernetes-map-type: atomic
              labels:
                additionalProperties:
                  type: string
                description: Labels are set on the Function's pods.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: keys under serverless.kyma-project.io/ and polyfn.io/ are
                    reserved
                  rule: self.all(k, !k.startsWith('serverless.kyma-project.io/') &&
                    !k.startsWith('polyfn.io/'))
              podSecurityContext:
                description: PodSecurityContext overrides fields of the pods' default
                  security context.
                properties:
                  appArmorProfile:
                    description: |-
                      appArmorProfile is the AppArmor options to use by the containers in this pod.
                      Note that this field cannot be set when spec.os.name is windows.
                    properties:
                      localhostProfile:
                        description: |-
                          localhostProfile indicates a profile loaded on the node that should be used.
                          The profile must be preconfigured on the node to work.
                          Must match the loaded name of the profile.
                          Must be set if and only if type is "Localhost".
                        type: string
                      type:
                        description: |-
                          type indicates which kind of AppArmor profile will be applied.
                          Valid options are:
                            Localhost - a profile pre-loaded on the node.
                            RuntimeDefault - the container runtime's default profile.
                            Unconfined - no AppArmor enforcement.
                        type: string
                    required:
                    - type
                    type: object
                  fsGroup:
                    description: |-
                      A special supplemental group that applies to all containers in a pod.
                      Some volume types allow the Kubelet to change the ownership of that volume
                      to be owned by the pod:

                      1. The owning GID will be the FSGroup
                      2. The setgid bit is set (new files created in the volume will be owned by FSGroup)
                      3. The permission bits are OR'd with rw-rw----

                      If unset, the Kubelet will not modify the ownership and permissions of any volume.
                      Note that this field cannot be set when spec.os.name is windows.
                    format: int64
                    type: integer
                  fsGroupChangePolicy:
                    description: |-
                      fsGroupChangePolicy defines behavior of changing ownership and permission of the volume
                      before being exposed inside Pod. This field will only apply to
                      volume types which support fsGroup based ownership(and permissions).
                      It will have no effect on ephemeral volume types such as: secret, configmaps
                      and emptydir.
                      Valid values are "OnRootMismatch" and "Always". If not specified, "Always" is used.
                      Note that this field cannot be set when spec.os.name is windows.
                    type: string
                  runAsGroup:
                    description: |-
                      The GID to run the entrypoint of the container process.
                      Uses runtime default if unset.
                      May also be set in SecurityContext.  If set in both SecurityContext and
                      PodSecurityContext, the value specified in SecurityContext takes precedence
                      for that container.
                      Note that this field cannot be set when spec.os.name is windows.
                    format: int64
                    type: integer
                  runAsNonRoot:
                    description: |-
                      Indicates that the container must run as a non-root user.
                      If true, the Kubelet will validate the image at runtime to ensure that it
                      does not run as UID 0 (root) and fail to start the container if it does.
                      If unset or false, no such validation will be performed.
                      May also be set in SecurityContext.  If set in both SecurityContext and
                      PodSecurityContext, the value specified in SecurityContext takes precedence.
                    type: boolean
                  runAsUser:
                    description: |-
                      The UID to run the entrypoint of the container process.
                      Defaults to user specified in image metadata if unspecified.
                      May also be set in SecurityContext.  If set in both SecurityContext and
                      PodSecurityContext, the value specified in SecurityContext takes precedence
                      for that container.
                      Note that this field cannot be set when spec.os.name is windows.
                    format: int64
                    type: integer
                  seLinuxChangePolicy:
                    description: |-
                      seLinuxChangePolicy defines how the container's SELinux label is applied to all volumes used by the Pod.
                      It has no effect on nodes that do not support SELinux or to volumes does not support SELinux.
                      Valid values are "MountOption" and "Recursive".

                      "Recursive" means relabeling of all files on all Pod volumes by the container runtime.
                      This may be slow for large volumes, but allows mixing privileged and unprivileged Pods sharing the same volume on the same node.

                      "MountOption" mounts all eligible Pod volumes with `-o context` mount option.
                      This requires all Pods that share the same volume to use the same SELinux label.
                      It is not possible to share the same volume among privileged and unprivileged Pods.
                      Eligible volumes are in-tree FibreChannel and iSCSI volumes, and all CSI volumes
                      whose CSI driver announces SELinux support by setting spec.seLinuxMount: true in their
                      CSIDriver instance. Other volumes are always re-labelled recursively.

                      If not specified, "MountOption" is used.

                      This field affects only Pods that have SELinux label set, either in PodSecurityContext or in SecurityContext of all containers.

                      All Pods that use the same volume should use the same seLinuxChangePolicy, otherwise some pods can get stuck in ContainerCreating state.
                      Note that this field cannot be set when spec.os.name is windows.
                    type: string
                  seLinuxOptions:
                    description: |-
                      The SELinux context to be applied to all containers.
                      If unspecified, the container runtime will allocate a random SELinux context for each
                      container.  May also be set in SecurityContext.  If set in
                      both SecurityContext and PodSecurityContext, the value specified in SecurityContext
                      takes precedence for that container.
                      Note that this field cannot be set when spec.os.name is windows.
                    properties:
                      level:
                        description: Level is SELinux level label that applies to
                          the container.
                        type: string
                      role:
                        description: Role is a SELinux role label that applies to
                          the container.
                        type: string
                      type:
                        description: Type is a SELinux type label that applies to
                          the container.
                        type: string
                      user:
                        description: User is a SELinux user label that applies to
                          the container.
                        type: string
                    type: object
                  seccompProfile:
                    description: |-
                      The seccomp options to use by the containers in this pod.
                      Note that this field cannot be set when spec.os.name is windows.
                    properties:
                      localhostProfile:
                        description: |-
                          localhostProfile indicates a profile defined in a file on the node should be used.
                          The profile must be preconfigured on the node to work.
                          Must be a descending path, relative to the kubelet's configured seccomp profile location.
                          Must be set if type is "Localhost". Must NOT be set for any other type.
                        type: string
                      type:
                        description: |-
                          type indicates which kind of seccomp profile will be applied.
                          Valid options are:

                          Localhost - a profile defined in a file on the node should be used.
                          RuntimeDefault - the container runtime default profile should be used.
                          Unconfined - no profile should be applied.
                        type: string
                    required:
                    - type
                    type: object
                  supplementalGroups:
                    description: |-
                      A list of groups applied to the first process run in each container, in
                      addition to the container's primary GID and fsGroup (if specified).  If
                      the SupplementalGroupsPolicy feature is enabled, the
                      supplementalGroupsPolicy field determines whether these are in addition
                      to or instead of any group memberships defined in the container image.
                      If unspecified, no additional groups are added, though group memberships
                      defined in the container image may still be used, depending on the
                      supplementalGroupsPolicy field.
                      Note that this field cannot be set when spec.os.name is windows.
                    items:
                      format: int64
                      type: integer
                    type: array
                    x-kubernetes-list-type: atomic
                  supplementalGroupsPolicy:
                    description: |-
                      Defines how supplemental groups of the first container processes are calculated.
                      Valid values are "Merge" and "Strict". If not specified, "Merge" is used.
                      (Alpha) Using the field requires the SupplementalGroupsPolicy feature gate to be enabled
                      and the container runtime must implement support for this feature.
                      Note that this field cannot be set when spec.os.name is windows.
                    type: string
                  sysctls:
                    description: |-
                      Sysctls hold a list of namespaced sysctls used for the pod. Pods with unsupported
                      sysctls (by the container runtime) might fail to launch.
                      Note that this field cannot be set when spec.os.name is windows.
                    items:
                      description: Sysctl defines a kernel parameter to be set
                      properties:
                        name:
                          description: Name of a property to set
                          type: string
                        value:
                          description: Value of a property to set
                          type: string
                      required:
                      - name
                      - value
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  windowsOptions:
                    description: |-
                      The Windows specific settings applied to all containers.
                      If unspecified, the options within a container's SecurityContext will be used.
                      If set in both SecurityContext and PodSecurityContext, the value specified in SecurityContext takes precedence.
                      Note that this field cannot be set when spec.os.name is linux.
                    properties:
                      gmsaCredentialSpec:
                        description: |-
                          GMSACredentialSpec is where the GMSA admission webhook
                          (https://github.com/kubernetes-sigs/windows-gmsa) inlines the contents of the
                          GMSA credential spec named by the GMSACredentialSpecName field.
                        type: string
                      gmsaCredentialSpecName:
                        description: GMSACredentialSpecName is the name of the GMSA
                          credential spec to use.
                        type: string
                      hostProcess:
                        description: |-
                          HostProcess determines if a container should be run as a 'Host Process' container.
                          All of a Pod's containers must have the same effective HostProcess value
                          (it is not allowed to have a mix of HostProcess containers and non-HostProcess containers).
                          In addition, if HostProcess is true then HostNetwork must also be set to true.
                        type: boolean
                      runAsUserName:
                        description: |-
                          The UserName in Windows to run the entrypoint of the container process.
                          Defaults to the user specified in image metadata if unspecified.
                          May also be set in PodSecurityContext. If set in both SecurityContext and
                          PodSecurityContext, the value specified in SecurityContext takes precedence.
                        type: string
                    type: object
                type: object
              replicas:
                description: |-
                  Replicas is a fixed number (default 1), or {min, max, targetConcurrency, idleSeconds} to autoscale on
                  in-flight requests. With min 0 an idle Function scales to zero. It applies to each live revision.
                x-kubernetes-preserve-unknown-fields: true
              resourceConfiguration:
                description: ResourceConfiguration is an alias of resourceProfile
                  and resources, and also sets the resources of builds.
                properties:
                  build:
                    description: Build sets the resources of the pods that fetch the
                      source and install its dependencies.
                    properties:
                      profile:
                        description: Profile is a preset. Only builds may use local-dev,
                          slow, normal and fast.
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
                      resources:
                        description: Resources sets CPU and memory exactly.
                        properties:
                          claims:
                            description: |-
                              Claims lists the names of resources, defined in spec.resourceClaims,
                              that are used by this container.

                              This field depends on the
                              DynamicResourceAllocation feature gate.

                              This field is immutable. It can only be set for containers.
                            items:
                              description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                              properties:
                                name:
                                  description: |-
                                    Name must match the name of one entry in pod.spec.resourceClaims of
                                    the Pod where this field is used. It makes that resource available
                                    inside a container.
                                  type: string
                                request:
                                  description: |-
                                    Request is the name chosen for a request in the referenced claim.
                                    If empty, everything from the claim is made available, otherwise
                                    only the result of this request.
                                  type: string
                              required:
                              - name
                              type: object
                            type: array
                            x-kubernetes-list-map-keys:
                            - name
                            x-kubernetes-list-type: map
                          limits:
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: |-
                              Limits describes the maximum amount of compute resources allowed.
                              More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                            type: object
                          requests:
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: |-
                              Requests describes the minimum amount of compute resources required.
                              If Requests is omitted for a container, it defaults to Limits if that is explicitly specified,
                              otherwise to an implementation-defined value. Requests cannot exceed Limits.
                              More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                            type: object
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: set exactly one of profile and resources
                      rule: has(self.profile) != has(self.resources)
                  function:
                    description: Function sets the resources of the pods that serve
                      requests.
                    properties:
                      profile:
                        description: Profile is a preset. Only builds may use local-dev,
                          slow, normal and fast.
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
                      resources:
                        description: Resources sets CPU and memory exactly.
                        properties:
                          claims:
                            description: |-
                              Claims lists the names of resources, defined in spec.resourceClaims,
                              that are used by this container.

                              This field depends on the
                              DynamicResourceAllocation feature gate.

                              This field is immutable. It can only be set for containers.
                            items:
                              description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                              properties:
                                name:
                                  description: |-
                                    Name must match the name of one entry in pod.spec.resourceClaims of
                                    the Pod where this field is used. It makes that resource available
                                    inside a container.
                                  type: string
                                request:
                                  description: |-
                                    Request is the name chosen for a request in the referenced claim.
                                    If empty, everything from the claim is made available, otherwise
                                    only the result of this request.
                                  type: string
                              required:
                              - name
                              type: object
                            type: array
                            x-kubernetes-list-map-keys:
                            - name
                            x-kubernetes-list-type: map
                          limits:
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: |-
                              Limits describes the maximum amount of compute resources allowed.
                              More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                            type: object
                          requests:
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: |-
                              Requests describes the minimum amount of compute resources required.
                              If Requests is omitted for a container, it defaults to Limits if that is explicitly specified,
                              otherwise to an implementation-defined value. Requests cannot exceed Limits.
                              More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                            type: object
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .profile
                      message: must be one of XS, S, M, L, XL
                      rule: '!has(self.profile) || self.profile in [''XS'',''S'',''M'',''L'',''XL'']'
                    - message: set exactly one of profile and resources
                      rule: has(self.profile) != has(self.resources)
                type: object
              resourceProfile:
                description: ResourceProfile is a preset of CPU and memory. The default
                  comes from the Serverless.
                enum:
                - XS
                - S
                - M
                - L
                - XL
                type: string
              resources:
                description: Resources sets CPU and memory exactly, instead of a preset.
                properties:
                  claims:
                    description: |-
                      Claims lists the names of resources, defined in spec.resourceClaims,
                      that are used by this container.

                      This field depends on the
                      DynamicResourceAllocation feature gate.

                      This field is immutable. It can only be set for containers.
                    items:
                      description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                      properties:
                        name:
                          description: |-
                            Name must match the name of one entry in pod.spec.resourceClaims of
                            the Pod where this field is used. It makes that resource available
                            inside a container.
                          type: string
                        request:
                          description: |-
                            Request is the name chosen for a request in the referenced claim.
                            If empty, everything from the claim is made available, otherwise
                            only the result of this request.
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  limits:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: |-
                      Limits describes the maximum amount of compute resources allowed.
                      More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                    type: object
                  requests:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: |-
                      Requests describes the minimum amount of compute resources required.
                      If Requests is omitted for a container, it defaults to Limits if that is explicitly specified,
                      otherwise to an implementation-defined value. Requests cannot exceed Limits.
                      More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                    type: object
                type: object
              runtime:
                description: Runtime is the language and version that runs the source.
                enum:
                - nodejs20
                - nodejs22
                - nodejs24
                - nodejs26
                - python312
                - buildpacks
                type: string
              runtimeImageOverride:
                description: RuntimeImageOverride replaces the runtime's base image.
                  It must have the interpreter on its PATH.
                type: string
              scaleConfig:
                description: 'ScaleConfig is an alias of replicas: {min, max}. It
                  takes precedence over a plain number in replicas.'
                properties:
                  maxReplicas:
                    description: MaxReplicas is the maximum number of replicas.
                    format: int32
                    minimum: 1
                    type: integer
                  minReplicas:
                    description: MinReplicas is the minimum number of replicas.
                    format: int32
                    minimum: 0
                    type: integer
                required:
                - maxReplicas
                - minReplicas
                type: object
                x-kubernetes-validations:
                - fieldPath: .minReplicas
                  message: must not be above maxReplicas
                  rule: self.minReplicas <= self.maxReplicas
              scaleOverride:
                description: ScaleOverride fixes the number of replicas while it is
                  set. kubectl scale, HPA and KEDA write it.
                format: int32
                minimum: 0
                type: integer
              schedules:
                description: Schedules invoke the Function with a CloudEvent on cron
                  schedules.
                items:
                  description: Schedule invokes a Function on a cron schedule.
                  properties:
                    data:
                      description: Data is the event's data.
                      maxLength: 65536
                      type: string
                    name:
                      description: Name identifies the schedule in status and in the
                        event.
                      maxLength: 30
                      pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    schedule:
                      description: Schedule is a five-field cron expression, or a
                        macro such as @daily.
                      minLength: 1
                      type: string
                    timeZone:
                      description: TimeZone is an IANA name such as Europe/Berlin.
                        It defaults to UTC.
                      type: string
                  required:
                  - name
                  - schedule
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              secretMounts:
                description: SecretMounts mounts Secrets as read-only volumes.
                items:
                  description: SecretMount mounts each key of a Secret as a file.
                  properties:
                    mountPath:
                      description: MountPath is the directory that contains the files.
                      minLength: 1
                      type: string
                    secretName:
                      description: SecretName is a Secret in the Function's namespace.
                      maxLength: 253
                      minLength: 1
                      type: string
                  required:
                  - mountPath
                  - secretName
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              serverlessName:
                description: |-
                  ServerlessName selects the Serverless, and so the backend. It defaults to the namespace's
                  polyfn.io/serverless annotation, else to "default". Changing it moves the Function.
                maxLength: 253
                type: string
              serviceAccountName:
                description: ServiceAccountName runs the pods as an account that is
                  labelled polyfn.io/functions=allowed.
                maxLength: 253
                type: string
              source:
                description: Source is the location of the code.
                properties:
                  gitRepository:
                    description: GitRepository fetches the code from git, and tracks
                      its reference.
                    properties:
                      auth:
                        description: Auth references the credentials of a private
                          repository.
                        properties:
                          secretName:
                            description: SecretName is a Secret in the Function's
                              namespace.
                            minLength: 1
                            type: string
                          type:
                            description: Type is basic (keys username and password)
                              or key (ssh-privatekey or key, and known_hosts).
                            enum:
                            - basic
                            - key
                            type: string
                        required:
                        - secretName
                        - type
                        type: object
                      baseDir:
                        description: BaseDir is the directory that contains the handler.
                          It defaults to the root.
                        type: string
                      reference:
                        description: Reference is a branch, a tag or a full commit
                          hash. It defaults to the repository's default branch.
                        type: string
                      url:
                        description: URL is the repository's HTTPS or SSH address.
                        maxLength: 2048
                        minLength: 1
                        type: string
                    required:
                    - url
                    type: object
                  image:
                    description: Image runs a prebuilt program that listens on $PORT.
                    properties:
                      name:
                        description: Name is the image's reference.
                        minLength: 1
                        type: string
                      pullSecretName:
                        description: PullSecretName is a dockerconfigjson Secret in
                          the Function's namespace.
                        type: string
                    required:
                    - name
                    type: object
                  inline:
                    description: Inline holds the code in the manifest.
                    properties:
                      dependencies:
                        description: Dependencies is the text of package.json or requirements.txt.
                        type: string
                      files:
                        additionalProperties:
                          type: string
                        description: Files are additional text files in the handler's
                          directory, by relative path.
                        maxProperties: 1000
                        type: object
                        x-kubernetes-map-type: atomic
                      source:
                        description: Source is the text of handler.js or handler.py.
                          It provides main(event, context).
                        minLength: 1
                        type: string
                    required:
                    - source
                    type: object
                type: object
                x-kubernetes-validations:
                - message: set exactly one of inline, gitRepository and image
                  rule: '[has(self.inline), has(self.gitRepository), has(self.image)].filter(set,
                    set).size() == 1'
              stages:
                description: Stages are named aliases of revisions, each with its
                  own URL.
                items:
                  description: Stage is a named alias of one revision, with its own
                    URL.
                  properties:
                    name:
                      description: Name is part of the stage's URL.
                      maxLength: 30
                      pattern: ^[a-z][a-z0-9]*(-[a-z0-9]+)*$
                      type: string
                    revision:
                      description: Revision is a revision's id, or "latest".
                      pattern: ^[a-z0-9]{1,40}$
                      type: string
                  required:
                  - name
                  - revision
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              template:
                description: Template is accepted only when empty. Use labels and
                  annotations.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: 'Annotations is rejected: use spec.annotations.'
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    description: 'Labels is rejected: use spec.labels.'
                    type: object
                type: object
                x-kubernetes-validations:
                - message: use spec.labels and spec.annotations
                  rule: '!has(self.labels) && !has(self.annotations)'
              timeoutSeconds:
                description: TimeoutSeconds is the request timeout, enforced on every
                  hop. It defaults to the Serverless's functionTimeoutSeconds.
                format: int32
                maximum: 86400
                minimum: 1
                type: integer
              traffic:
                description: Traffic splits requests between revisions. By default,
                  the newest revision whose handler has loaded receives all of them.
                items:
                  description: TrafficTarget is one revision's share of the requests.
                  properties:
                    percent:
                      description: Percent is its share.
                      format: int32
                      maximum: 100
                      minimum: 0
                      type: integer
                    revision:
                      description: Revision is a revision's id, or "latest".
                      pattern: ^[a-z0-9]{1,40}$
                      type: string
                  required:
                  - percent
                  - revision
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: the percents must add up to 100
                  rule: self.size() == 0 || self.map(t, t.percent).sum() == 100
            required:
            - source
            type: object
            x-kubernetes-validations:
            - fieldPath: .runtime
              message: is required with inline and git sources, and must be omitted
                with source.image
              rule: has(self.runtime) != has(self.source.image)
            - fieldPath: .runtime
              message: buildpacks needs source.gitRepository
              rule: '!has(self.runtime) || self.runtime != ''buildpacks'' || has(self.source.gitRepository)'
            - fieldPath: .resources
              message: set either resourceProfile or resources
              rule: '!has(self.resourceProfile) || !has(self.resources)'
          status:
            default:
              observedGeneration: -1
            description: Status is the observed state, including the Function's URLs.
            properties:
              conditions:
                description: Conditions are ConfigurationReady, BuildReady and Running,
                  and Ready, which aggregates them. Stalled is present only while
                  it is true.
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
              driver:
                description: Driver is the backend that the Function runs on.
                type: string
              endpointSecretName:
                description: EndpointSecretName is the Secret that holds invokeEndpoint,
                  functionId and a generated apiKey.
                type: string
              functionResourceProfile:
                description: FunctionResourceProfile is the applied preset, or "custom".
                type: string
              gitRepository:
                description: GitRepository is the git source that was last built.
                properties:
                  baseDir:
                    description: BaseDir is the directory in the repository.
                    type: string
                  commit:
                    description: Commit is the commit that was built.
                    type: string
                  reference:
                    description: Reference is the requested branch, tag or commit.
                    type: string
                  url:
                    description: URL is the repository.
                    type: string
                required:
                - url
                type: object
              imageDigest:
                description: ImageDigest is the image of the current spec's revision,
                  as name@sha256:….
                type: string
              internalUrl:
                description: InternalURL is the address inside the cluster.
                type: string
              leaving:
                description: PreviousPlacements lists the placements that a move has
                  not removed yet. The first serves until the new one does.
                items:
                  description: PlacementStatus is a backend on which a Function has
                    objects.
                  properties:
                    driver:
                      description: Driver is the backend.
                      type: string
                    serverlessName:
                      description: ServerlessName is the Serverless that selected
                        the backend.
                      type: string
                    serving:
                      description: Serving is true while this placement still receives
                        requests.
                      type: boolean
                  required:
                  - driver
                  - serverlessName
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              logFile:
                description: LogFile holds the handler's output, where the driver
                  runs processes and not pods.
                type: string
              notes:
                description: Notes explain where the Function's behavior differs from
                  its spec, and why.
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
              podSelector:
                description: PodSelector selects those replicas.
                type: string
              replicas:
                description: Replicas is the number of ready replicas of the serving
                  revision.
                format: int32
                type: integer
              revision:
                description: Revision is the revision of the current spec, once it
                  is built.
                type: string
              runtime:
                description: Runtime is the runtime of the serving revision.
                enum:
                - nodejs20
                - nodejs22
                - nodejs24
                - nodejs26
                - python312
                - buildpacks
                type: string
              schedules:
                description: Schedules reports each schedule's last result.
                items:
                  description: ScheduleStatus is a schedule's last result.
                  properties:
                    lastResult:
                      description: LastResult is Running, Succeeded or Failed.
                      type: string
                    lastScheduleTime:
                      description: LastScheduleTime is the scheduled time of the last
                        run.
                      format: date-time
                      type: string
                    message:
                      description: Message is the cause of a failure.
                      type: string
                    name:
                      description: Name is the name of the schedule.
                      type: string
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              serverlessName:
                description: ServerlessName is the Serverless that the Function runs
                  under.
                type: string
              servingRevision:
                description: ServingRevision is the newest revision whose handler
                  has loaded. "latest" resolves to it.
                type: string
              settingsDigest:
                description: SettingsDigest is a hash of the platform settings and
                  resolved env that the replicas run with.
                type: string
              stages:
                description: Stages are the applied stages.
                items:
                  description: StageStatus is a stage and its address.
                  properties:
                    name:
                      description: Name is the name of the stage.
                      type: string
                    revision:
                      description: Revision is the revision that serves the stage.
                      type: string
                    url:
                      description: URL is the stage's public URL.
                      type: string
                  required:
                  - name
                  - revision
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              traffic:
                description: Traffic is the applied traffic split.
                items:
                  description: TrafficTarget is one revision's share of the requests.
                  properties:
                    percent:
                      description: Percent is its share.
                      format: int32
                      maximum: 100
                      minimum: 0
                      type: integer
                    revision:
                      description: Revision is a revision's id, or "latest".
                      pattern: ^[a-z0-9]{1,40}$
                      type: string
                  required:
                  - percent
                  - revision
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              url:
                description: URL is the public address if http is set, else the one
                  inside the cluster.
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: 'metadata.name also names a Service: use at most 63 lower-case
            letters, digits and dashes, starting with a letter'
          rule: self.metadata.name.size() <= 63 && self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.podSelector
        specReplicasPath: .spec.scaleOverride
        statusReplicasPath: .status.replicas
      status: {}
