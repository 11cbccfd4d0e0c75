version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocritic
    - gosec
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      # The layers are described in docs/architecture.md. A package name matches by prefix, or exactly if it
      # ends in $. In lax mode the longest match wins, so each rule denies the module and allows some of it.
      rules:
        api:
          list-mode: lax
          files: ["**/api/**", "!$test"]
          allow:
            - github.com/polyfn/polyfn/api/
          deny:
            - {pkg: github.com/polyfn/polyfn/, desc: the API imports no other package of the module}
        platform:
          list-mode: lax
          files: ["**/core/platform/**", "!$test"]
          allow:
            - github.com/polyfn/polyfn/api/
            - github.com/polyfn/polyfn/core/platform/
          deny:
            - {pkg: github.com/polyfn/polyfn/, desc: layer 0 imports no higher layer}
        contract:
          list-mode: lax
          files: ["**/core/driver/**", "!$test"]
          allow:
            - github.com/polyfn/polyfn/api/
            - github.com/polyfn/polyfn/config$
            - github.com/polyfn/polyfn/core/platform/
          deny:
            - {pkg: github.com/polyfn/polyfn/, desc: core/driver imports only layer 0}
        protocol:
          list-mode: lax
          files: ["**/core/protocol/**", "!$test"]
          allow:
            - github.com/polyfn/polyfn/api/
            - github.com/polyfn/polyfn/config$
            - github.com/polyfn/polyfn/core/platform/
            - github.com/polyfn/polyfn/core/protocol/
          deny:
            - {pkg: github.com/polyfn/polyfn/, desc: core/protocol imports only layer 0}
        model:
          list-mode: lax
          files: ["**/core/model/**", "!$test"]
          allow:
            - github.com/polyfn/polyfn/api/
            - github.com/polyfn/polyfn/config$
            - github.com/polyfn/polyfn/core/platform/
            - github.com/polyfn/polyfn/core/driver$
            - github.com/polyfn/polyfn/core/protocol/
            - github.com/polyfn/polyfn/core/model/
          deny:
            - {pkg: github.com/polyfn/polyfn/, desc: core/model imports only layers 0 and 1}
        kube:
          list-mode: lax
          files: ["**/core/kube/**", "!$test"]
          allow:
            - github.com/polyfn/polyfn/api/
            - github.com/polyfn/polyfn/config$
            - github.com/polyfn/polyfn/core/platform/
            - github.com/polyfn/polyfn/core/driver$
            - github.com/polyfn/polyfn/core/protocol/
            - github.com/polyfn/polyfn/core/model/
            - github.com/polyfn/polyfn/core/kube/
          deny:
            - {pkg: github.com/polyfn/polyfn/, desc: core/kube imports only layers 0 and 1 and core/model}
        build:
          list-mode: lax
          files: ["**/core/build/**", "!$test"]
          allow:
            - github.com/polyfn/polyfn/api/
            - github.com/polyfn/polyfn/config$
            - github.com/polyfn/polyfn/core/platform/
            - github.com/polyfn/polyfn/core/driver$
            - github.com/polyfn/polyfn/core/protocol/
            - github.com/polyfn/polyfn/core/model/
            - github.com/polyfn/polyfn/core/kube/
            - github.com/polyfn/polyfn/core/build$
            - github.com/polyfn/polyfn/core/build/
          deny:
            - {pkg: github.com/polyfn/polyfn/, desc: a layer 3 tree imports only layers 0 to 2}
        cli:
          list-mode: lax
          files: ["**/core/cli/**", "!$test"]
          allow:
            - github.com/polyfn/polyfn/api/
            - github.com/polyfn/polyfn/config$
            - github.com/polyfn/polyfn/core/platform/
            - github.com/polyfn/polyfn/core/driver$
            - github.com/polyfn/polyfn/core/protocol/
            - github.com/polyfn/polyfn/core/model/
            - github.com/polyfn/polyfn/core/kube/
            - github.com/polyfn/polyfn/core/cli$
            - github.com/polyfn/polyfn/core/cli/
          deny:
            - {pkg: github.com/polyfn/polyfn/, desc: a layer 3 tree imports only layers 0 to 2}
        controller:
          list-mode: lax
          files: ["**/core/controller/**", "!$test"]
          allow:
            - github.com/polyfn/polyfn/api/
            - github.com/polyfn/polyfn/config$
            - github.com/polyfn/polyfn/core/platform/
            - github.com/polyfn/polyfn/core/driver$
            - github.com/polyfn/polyfn/core/protocol/
            - github.com/polyfn/polyfn/core/model/
            - github.com/polyfn/polyfn/core/kube/
            - github.com/polyfn/polyfn/core/controller$
            - github.com/polyfn/polyfn/core/controller/
          deny:
            - {pkg: github.com/polyfn/polyfn/, desc: a layer 3 tree imports only layers 0 to 2}
        dispatcher:
          list-mode: lax
          files: ["**/core/dispatcher/**", "!$test"]
          allow:
            - github.com/polyfn/polyfn/api/
            - github.com/polyfn/polyfn/config$
            - github.com/polyfn/polyfn/core/platform/
            - github.com/polyfn/polyfn/core/driver$
            - github.com/polyfn/polyfn/core/protocol/
            - github.com/polyfn/polyfn/core/model/
            - github.com/polyfn/polyfn/core/kube/
            - github.com/polyfn/polyfn/core/dispatcher$
            - github.com/polyfn/polyfn/core/dispatcher/
          deny:
            - {pkg: github.com/polyfn/polyfn/, desc: a layer 3 tree imports only layers 0 to 2}
        gateway:
          list-mode: lax
          files: ["**/core/gateway/**", "!$test"]
          allow:
            - github.com/polyfn/polyfn/api/
            - github.com/polyfn/polyfn/config$
            - github.com/polyfn/polyfn/core/platform/
            - github.com/polyfn/polyfn/core/driver$
            - github.com/polyfn/polyfn/core/protocol/
            - github.com/polyfn/polyfn/core/model/
            - github.com/polyfn/polyfn/core/kube/
            - github.com/polyfn/polyfn/core/gateway$
            - github.com/polyfn/polyfn/core/gateway/
          deny:
            - {pkg: github.com/polyfn/polyfn/, desc: a layer 3 tree imports only layers 0 to 2}
        shim:
          list-mode: lax
          files:
            - "**/core/shim/**"
            - "**/cmd/polyfn-shim/**"
            - "**/core/platform/mtls/**"
            - "**/core/platform/netguard/**"
            - "**/core/platform/redact/**"
            - "**/core/platform/telemetry/**"
            - "**/core/platform/trust/**"
            - "**/core/protocol/frame/**"
            - "**/core/protocol/mux/**"
            - "**/core/protocol/prewarm/**"
            - "**/core/protocol/shimenv/**"
            - "!$test"
          allow:
            - github.com/polyfn/polyfn/core/shim$
            - github.com/polyfn/polyfn/core/shim/
            - github.com/polyfn/polyfn/core/platform/mtls$
            - github.com/polyfn/polyfn/core/platform/netguard$
            - github.com/polyfn/polyfn/core/platform/redact$
            - github.com/polyfn/polyfn/core/platform/telemetry$
            - github.com/polyfn/polyfn/core/platform/trust$
            - github.com/polyfn/polyfn/core/protocol/frame$
            - github.com/polyfn/polyfn/core/protocol/mux$
            - github.com/polyfn/polyfn/core/protocol/prewarm$
            - github.com/polyfn/polyfn/core/protocol/shimenv$
          deny:
            - {pkg: github.com/polyfn/polyfn/, desc: the shim imports only packages that this rule keeps free of k8s.io}
        drivers:
          list-mode: lax
          files: ["**/drivers/**", "!$test"]
          allow:
            - github.com/polyfn/polyfn/api/
            - github.com/polyfn/polyfn/config$
            - github.com/polyfn/polyfn/core/platform/
            - github.com/polyfn/polyfn/core/driver$
            - github.com/polyfn/polyfn/core/protocol/
            - github.com/polyfn/polyfn/core/model/
            - github.com/polyfn/polyfn/core/kube/
            - github.com/polyfn/polyfn/core/build/runner$
            - github.com/polyfn/polyfn/drivers/
          deny:
            - {pkg: github.com/polyfn/polyfn/, desc: a driver imports only layers 0 to 2 and core/build/runner}
        driver-knative:
          list-mode: lax
          files: ["**/drivers/knative/**", "!$test"]
          allow:
            - github.com/polyfn/polyfn/drivers/knative$
            - github.com/polyfn/polyfn/drivers/knative/
            - github.com/polyfn/polyfn/drivers/setup$
          deny:
            - {pkg: github.com/polyfn/polyfn/drivers/, desc: no driver imports another}
        driver-kyma:
          list-mode: lax
          files: ["**/drivers/kyma/**", "!$test"]
          allow:
            - github.com/polyfn/polyfn/drivers/kyma$
            - github.com/polyfn/polyfn/drivers/kyma/
            - github.com/polyfn/polyfn/drivers/setup$
          deny:
            - {pkg: github.com/polyfn/polyfn/drivers/, desc: no driver imports another}
        driver-local:
          list-mode: lax
          files: ["**/drivers/local/**", "!$test"]
          allow:
            - github.com/polyfn/polyfn/drivers/local$
            - github.com/polyfn/polyfn/drivers/local/
            - github.com/polyfn/polyfn/drivers/setup$
          deny:
            - {pkg: github.com/polyfn/polyfn/drivers/, desc: no driver imports another}
        driver-oci:
          list-mode: lax
          files: ["**/drivers/oci/**", "!$test"]
          allow:
            - github.com/polyfn/polyfn/drivers/oci$
            - github.com/polyfn/polyfn/drivers/oci/
            - github.com/polyfn/polyfn/drivers/setup$
          deny:
            - {pkg: github.com/polyfn/polyfn/drivers/, desc: no driver imports another}
        driver-unlisted:
          list-mode: lax
          files: ["**/drivers/**", "!**/drivers/knative/**", "!**/drivers/kyma/**", "!**/drivers/local/**", "!**/drivers/oci/**", "!$test"]
          allow:
            - github.com/polyfn/polyfn/drivers/setup$
          deny:
            - {pkg: github.com/polyfn/polyfn/drivers/, desc: no driver imports another; a driver with subpackages needs its own rule}
        cmd:
          files: ["**/cmd/polyfn*/**", "!$test"]
          deny:
            - {pkg: github.com/polyfn/polyfn/test/, desc: the product imports no test code}
        core:
          files: ["**/core/**", "!$test"]
          deny:
            - {pkg: github.com/polyfn/polyfn/drivers/, desc: core imports no driver}
            - {pkg: github.com/polyfn/polyfn/test/, desc: the product imports no test code}
            - {pkg: github.com/oracle/oci-go-sdk, desc: core imports no backend SDK}
            - {pkg: github.com/tektoncd, desc: core imports no backend SDK}
            - {pkg: knative.dev, desc: core imports no backend SDK}
        shim-size:
          files:
            - "**/core/shim/**"
            - "**/cmd/polyfn-shim/**"
            - "**/core/platform/mtls/**"
            - "**/core/platform/netguard/**"
            - "**/core/platform/redact/**"
            - "**/core/platform/telemetry/**"
            - "**/core/platform/trust/**"
            - "**/core/protocol/frame/**"
            - "**/core/protocol/mux/**"
            - "**/core/protocol/prewarm/**"
            - "**/core/protocol/shimenv/**"
          deny:
            - {pkg: k8s.io, desc: the shim is in every function image and must stay small}
            - {pkg: sigs.k8s.io, desc: the shim is in every function image and must stay small}
    gosec:
      # Reading files and running programs that a caller names is this program's job. G101 takes names for secrets.
      # G705 looks for HTML injection; Polyfn writes no HTML, and its refusals are text/plain with nosniff.
      excludes: [G101, G204, G304, G702, G703, G705]
    testifylint:
      # Whether a test can go on after a failure is its author's call.
      disable: [require-error]
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: '(_test\.go$|^test/)', linters: [gosec]}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/polyfn/polyfn]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
