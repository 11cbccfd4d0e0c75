---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: functionroutes.routing.polyfn.io
spec:
  group: routing.polyfn.io
  names:
    kind: FunctionRoute
    listKind: FunctionRouteList
    plural: functionroutes
    singular: functionroute
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.public.port
      name: Port
      type: integer
    - jsonPath: .spec.public.claims[0].host
      name: Host
      type: string
    - jsonPath: .spec.public.claims[0].path
      name: Path
      type: string
    - jsonPath: .spec.public.auth.type
      name: Auth
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          FunctionRoute is the gateway's configuration for the Function of the same
          namespace and name: its match rules, authentication and upstreams.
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
            description: FunctionRouteSpec configures the routing of requests to one
              Function.
            properties:
              internal:
                description: Internal configures requests on the internal listener.
                properties:
                  allowFrom:
                    description: AllowFrom lists the other namespaces that may send
                      requests.
                    items:
                      type: string
                    type: array
                  clusterIPs:
                    description: |-
                      ClusterIPs are those of the Function's Service, for callers that use one
                      in place of its name.
                    items:
                      type: string
                    type: array
                  direct:
                    description: |-
                      Direct indicates that the Service selects the pods directly. The gateway then closes
                      each connection after its response, so that clients reconnect to the pods.
                    type: boolean
                  tokenHash:
                    description: |-
                      TokenHash is the HashCredential of the token that authorizes a request from
                      any address; see HeaderInvokeToken.
                    type: string
                type: object
              maxBodyBytes:
                description: MaxBodyBytes is the maximum size of a request body.
                format: int64
                minimum: 1
                type: integer
              public:
                description: Public is absent when the Function is reachable inside
                  the cluster only.
                properties:
                  auth:
                    description: Auth configures authentication.
                    properties:
                      credentials:
                        description: Credentials are the accepted API keys or users.
                        items:
                          description: Credential is one accepted API key or user.
                          properties:
                            hash:
                              description: Hash is the HashCredential of the API key,
                                or of "user:password".
                              type: string
                            name:
                              description: Name is the key name or user name, which
                                the handler receives in HeaderCaller.
                              type: string
                          required:
                          - hash
                          - name
                          type: object
                        type: array
                      jwt:
                        description: JWT describes the bearer tokens that are accepted.
                        properties:
                          allowLocalAddresses:
                            description: AllowLocalAddresses lets the issuer be on
                              a loopback or link-local address.
                            type: boolean
                          audiences:
                            description: Audiences must include one value of the token's
                              aud claim.
                            items:
                              type: string
                            type: array
                          claims:
                            additionalProperties:
                              items:
                                type: string
                              type: array
                            description: Claims must all be in the token, each with
                              one of the listed values.
                            type: object
                          clientIds:
                            description: ClientIDs must include the client_id of a
                              token that has no aud claim.
                            items:
                              type: string
                            type: array
                          issuer:
                            description: Issuer is an OpenID Connect issuer, whose
                              keys are found by discovery.
                            type: string
                        required:
                        - issuer
                        type: object
                      type:
                        description: AuthType is an authentication method.
                        enum:
                        - none
                        - apiKey
                        - basic
                        - jwt
                        type: string
                    required:
                    - type
                    type: object
                  claims:
                    description: Matches are the route match rules that the Function
                      owns.
                    items:
                      description: |-
                        RouteMatch matches a host and a path prefix. Rules for the request's host take precedence over
                        rules for any host, and among them the longest prefix of whole segments wins.
                      properties:
                        host:
                          description: Host is a lower-case name without a port; empty
                            matches any host.
                          type: string
                        path:
                          description: |-
                            Path is a clean, unescaped prefix such as "/" or "/shop/orders". The
                            handler sees the path below it.
                          pattern: ^/
                          type: string
                        stage:
                          description: Stage routes the requests to that stage instead
                            of the weighted targets.
                          type: string
                      required:
                      - path
                      type: object
                    type: array
                  cors:
                    description: CORS is the CORS policy. If it is absent, the gateway
                      sets no CORS headers.
                    properties:
                      allowCredentials:
                        type: boolean
                      allowHeaders:
                        description: AllowHeaders defaults to the headers that the
                          preflight request lists.
                        items:
                          type: string
                        type: array
                      allowOrigins:
                        items:
                          type: string
                        minItems: 1
                        type: array
                      exposeHeaders:
                        items:
                          type: string
                        type: array
                      maxAgeSeconds:
                        format: int32
                        type: integer
                    required:
                    - allowOrigins
                    type: object
                  methods:
                    description: |-
                      Methods are the allowed methods, in upper case; empty allows all. GET
                      implies HEAD. Routes whose methods do not overlap may have equal match rules.
                    items:
                      type: string
                    type: array
                  port:
                    description: |-
                      Port is the listener's port. A gateway listens on it while a route names
                      it. The gateway of `polyfn dev` has one listener, and ignores the port.
                    format: int32
                    maximum: 65535
                    minimum: 0
                    type: integer
                  tls:
                    description: TLS indicates that clients use HTTPS, which is terminated
                      in front of the gateway.
                    type: boolean
                required:
                - auth
                type: object
              serverless:
                description: Serverless names the Serverless whose telemetry endpoints
                  apply.
                type: string
              stages:
                description: Stages are revisions with an address of their own.
                items:
                  description: Stage is a revision with an address of its own.
                  properties:
                    name:
                      type: string
                    target:
                      description: Target's weight is ignored.
                      properties:
                        revision:
                          type: string
                        upstream:
                          description: |-
                            Upstream locates a revision's instances. At most one field is set;
                            with none, the gateway uses only the controller's endpoint overrides.
                          maxProperties: 1
                          properties:
                            addresses:
                              description: Addresses are host:port pairs that serve
                                plain HTTP.
                              items:
                                type: string
                              type: array
                            pods:
                              description: |-
                                Pods are those in the route's namespace that carry the labels of the
                                Function and of the target's revision.
                              properties:
                                port:
                                  format: int32
                                  maximum: 65535
                                  minimum: 1
                                  type: integer
                              required:
                              - port
                              type: object
                            remote:
                              description: Remote is a service that does its own load
                                balancing and scaling.
                              properties:
                                serverless:
                                  description: Serverless names the Serverless whose
                                    credentials the transport uses.
                                  type: string
                                transport:
                                  description: |-
                                    Transport names the gateway's transport that sends the request, such as one
                                    that signs it. Empty means plain HTTP, with the request's path appended.
                                  type: string
                                url:
                                  description: URL is passed to the transport with
                                    each request.
                                  type: string
                              required:
                              - url
                              type: object
                          type: object
                        wakeable:
                          description: |-
                            Autoscaled indicates that the revision is autoscaled: a request that finds no
                            running instance makes the controller scale it from zero.
                          type: boolean
                        weight:
                          description: Weight is this target's share, relative to
                            the sum of the weights.
                          format: int32
                          minimum: 0
                          type: integer
                      required:
                      - revision
                      - upstream
                      type: object
                  required:
                  - name
                  - target
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              targets:
                description: Targets share the requests that select no stage. If it
                  is empty, those requests get 503.
                items:
                  description: Target is a revision and its upstream.
                  properties:
                    revision:
                      type: string
                    upstream:
                      description: |-
                        Upstream locates a revision's instances. At most one field is set;
                        with none, the gateway uses only the controller's endpoint overrides.
                      maxProperties: 1
                      properties:
                        addresses:
                          description: Addresses are host:port pairs that serve plain
                            HTTP.
                          items:
                            type: string
                          type: array
                        pods:
                          description: |-
                            Pods are those in the route's namespace that carry the labels of the
                            Function and of the target's revision.
                          properties:
                            port:
                              format: int32
                              maximum: 65535
                              minimum: 1
                              type: integer
                          required:
                          - port
                          type: object
                        remote:
                          description: Remote is a service that does its own load
                            balancing and scaling.
                          properties:
                            serverless:
                              description: Serverless names the Serverless whose credentials
                                the transport uses.
                              type: string
                            transport:
                              description: |-
                                Transport names the gateway's transport that sends the request, such as one
                                that signs it. Empty means plain HTTP, with the request's path appended.
                              type: string
                            url:
                              description: URL is passed to the transport with each
                                request.
                              type: string
                          required:
                          - url
                          type: object
                      type: object
                    wakeable:
                      description: |-
                        Autoscaled indicates that the revision is autoscaled: a request that finds no
                        running instance makes the controller scale it from zero.
                      type: boolean
                    weight:
                      description: Weight is this target's share, relative to the
                        sum of the weights.
                      format: int32
                      minimum: 0
                      type: integer
                  required:
                  - revision
                  - upstream
                  type: object
                type: array
              timeoutSeconds:
                description: |-
                  TimeoutSeconds is the Function's request timeout. It also limits how long
                  a request is queued while the Function scales from zero.
                format: int32
                minimum: 1
                type: integer
            required:
            - maxBodyBytes
            - timeoutSeconds
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
