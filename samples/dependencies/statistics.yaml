# Installs a package from PyPI.
#   curl $URL --json '[{"price": 2}, {"price": 4}]'
apiVersion: serverless.kyma-project.io/v1alpha2
kind: Function
metadata:
  name: statistics
spec:
  runtime: python312
  resourceProfile: M
  source:
    inline:
      dependencies: |
        pandas>=2.2,<3
      source: |
        import pandas

        def main(event, context):
            return pandas.DataFrame(event.get("data", [])).mean(numeric_only=True).to_dict()
