# Routes by method and path, and chooses the status and headers of its response.
#   curl $URL/health
#   curl $URL/orders --json '{"item": "tea"}'
apiVersion: serverless.kyma-project.io/v1alpha2
kind: Function
metadata:
  name: api
spec:
  runtime: nodejs26
  source:
    inline:
      source: |
        module.exports = {
          async main({ method, path, body }) {
            if (`${method} ${path}` === "GET /health") {
              return { statusCode: 200, body: "OK" };
            }
            return {
              statusCode: 200,
              headers: { "Content-Type": "application/json" },
              body: JSON.stringify({ message: "Processed", received: body }),
            };
          },
        };
