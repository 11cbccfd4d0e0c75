apiVersion: operator.kyma-project.io/v1alpha1
kind: Serverless
metadata:
  name: serverless-sample
spec:
  dockerRegistry:
    enableInternal: true
    externalDockerRegistrySecretName: xxxx
    gateway: kyma-system/kyma-gateway
  eventingPublisherProxy: http://eventing-publisher-proxy.kyma-system.svc.cluster.local/publish
  otlpTracesEndpoint: http://tracing-jaeger-collector.kyma-system.svc.cluster.local:2342/v1/metrics
  otlpMetricsEndpoint: http://tracing-jaeger-collector.kyma-system.svc.cluster.local:4318/v1/trace
  defaultFunctionRuntimePreset: M
  defaultFunctionBuildPreset: S
  maxParallelFunctionBuilds: 5
  controllerLogLevel: debug
  webhookLogLevel: debug
  maxRequestPayloadSize: 2MB
  functionTimeoutSeconds: 180
status:
