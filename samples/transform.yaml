# Returns a dictionary, which the caller gets as JSON. It scales to zero when idle.
#   curl $URL --json '{"item": "tea"}'
apiVersion: serverless.kyma-project.io/v1alpha2
kind: Function
metadata:
  name: transform
spec:
  runtime: python312
  resourceProfile: S
  replicas: {min: 0, max: 5}
  source:
    inline:
      source: |
        def main(event, context):
            return {"status": "success", "transformed": event.get("data", {})}
