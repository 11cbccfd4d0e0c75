# Installs a package from npm.
#   curl "$URL?of=2h"
apiVersion: serverless.kyma-project.io/v1alpha2
kind: Function
metadata:
  name: duration
spec:
  runtime: nodejs26
  source:
    inline:
      dependencies: |
        {"dependencies": {"ms": "^2.1.3"}}
      source: |
        const ms = require("ms");

        module.exports = {
          main: ({ query }) => ({ milliseconds: ms(query.of ?? "1s") }),
        };
