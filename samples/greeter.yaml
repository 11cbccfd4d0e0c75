# An ES module that reads its environment and the query.
#   curl "$URL?name=Ada"
apiVersion: serverless.kyma-project.io/v1alpha2
kind: Function
metadata:
  name: greeter
spec:
  runtime: nodejs26
  env:
    - {name: GREETING, value: Good day}
  source:
    inline:
      source: |
        import { env } from "node:process";

        export function main({ query }) {
          return `${env.GREETING}, ${query.name ?? "stranger"}!`;
        }
