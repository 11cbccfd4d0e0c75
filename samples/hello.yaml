# The smallest Function.
#   curl $URL
apiVersion: serverless.kyma-project.io/v1alpha2
kind: Function
metadata:
  name: hello
spec:
  runtime: nodejs26
  source:
    inline:
      source: |
        module.exports = {
          main: async () => "Hello World!",
        };
