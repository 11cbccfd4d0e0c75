# Every target downloads its missing tools into .tools/. Go must be installed.
export POLYFN_TOOLS ?= $(CURDIR)/.tools
export PATH := $(CURDIR)/.tools/bin:$(PATH):$(CURDIR)/.tools/lint/bin
export CGO_ENABLED = 0
export GOFLAGS := $(filter-out -trimpath,$(shell go env GOFLAGS)) -trimpath

CONTROLLER_GEN ?= go tool -modfile=test/tools/go.mod controller-gen
GOTESTSUM := .tools/bin/gotestsum
GOLANGCI_VERSION := v2.16.0
GOLANGCI := .tools/golangci-lint-$(GOLANGCI_VERSION)/golangci-lint
GO_TEST = $(GOTESTSUM) --format pkgname-and-test-fails -- -count=1 -timeout 30m -parallel 4
# The packages of test-race. make test omits them if SKIP_RACE_PACKAGES is set.
RACE_PACKAGES := ./core/gateway/... ./core/shim/... ./core/protocol/... ./core/controller/... ./drivers/kyma/prewarm/...
NODE_TOOLS := test/tools/node_modules/.bin

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
VERSION_LDFLAGS = -X main.linkedVersion=$(VERSION) -X main.linkedCommit=$(shell git rev-parse HEAD 2>/dev/null)

# The test cluster's add-ons, and the Serverless resources that the conformance suite runs on.
WITH ?= traefik,oci,knative,tekton,buildpacks
SERVERLESS ?= $(if $(KUBECONFIG),default,default knative oci)
# The Serverless resources on which the suite runs with -short, which skips slow and driver-independent cases.
SHORT_ON ?=
INSTALL_TESTS ?= WithHelm WithCLI WithBadInput
INSTALL_DOMAIN := corp.example
BENCH ?= .
CLUSTER_BENCH ?= InlineEdit|ColdStart|WarmVersusKnative|BurstAtZero|KnativeOverhead

# cluster runs a command on a test cluster, which it creates before the command and deletes afterwards.
cluster = trap 'bin/testcluster down' EXIT; trap exit INT TERM; bin/testcluster up --with $(1) && bin/testcluster exec $(2)

.PHONY: help
help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

.PHONY: build
build: tools ## Build bin/polyfn and bin/testcluster, and link bin/kubectl.
	go build -ldflags '$(VERSION_LDFLAGS)' -o bin/polyfn ./cmd/polyfn
	go build -o bin/testcluster ./test/cluster
	ln -sf polyfn bin/kubectl-polyfn
	ln -sf "$$(readlink .tools/bin/kubectl)" bin/kubectl

.PHONY: run
run: build ## Serve the samples on this machine.
	@exec bin/polyfn dev $(if $(LISTEN),--listen $(LISTEN)) samples/*.yaml

.PHONY: test
test: build $(GOTESTSUM) ## Run every test that needs no cluster.
	$(GO_TEST) $(if $(SKIP_RACE_PACKAGES),$(filter-out $(shell go list $(RACE_PACKAGES)),$(shell go list ./...)),./...)

.PHONY: test-race
test-race: build $(GOTESTSUM) ## Run the tests of the concurrent packages with the race detector. Requires a C compiler.
	CGO_ENABLED=1 $(GO_TEST) -race $(RACE_PACKAGES)

.PHONY: daprd
daprd: ## Build Dapr's sidecar, without which make test skips the Dapr tests.
	cd test/daprd && mkdir -p app && \
		sed '\|cmd/daprd/components"|d' "$$(go list -f '{{.Dir}}' github.com/dapr/dapr/cmd/daprd/app)/app.go" >app/app.go && \
		go build -o ../../.tools/bin/daprd .

.PHONY: test-cluster
test-cluster: build $(GOTESTSUM) ## Run the conformance suite on the cluster in KUBECONFIG, or on a test cluster.
ifdef KUBECONFIG
	@status=0; for name in $(SERVERLESS); do \
		case " $(SHORT_ON) " in *" $$name "*) short=-short ;; *) short= ;; esac; \
		echo "conformance on Serverless $$name $$short"; POLYFN_SERVERLESS=$$name $(GO_TEST) ./test/conformance $$short || status=1; \
	done; exit $$status
else
	go test -count=1 -run MCP ./test/conformance ./test/faults # Downloads their dependencies, since the cluster has no Internet access.
	$(call cluster,$(WITH),$(MAKE) --keep-going -o build test-cluster test-faults SERVERLESS='$(SERVERLESS)' FAULTS=-short)
endif

.PHONY: test-faults
test-faults: build $(GOTESTSUM) ## Run the fault injection tests on a test cluster (one hour). FAULTS passes flags, such as -short.
ifdef TESTCLUSTER_NODE
	POLYFN_SERVERLESS=default $(GO_TEST) -timeout 2h ./test/faults $(FAULTS)
else
	$(call cluster,$(WITH),$(MAKE) -o build test-faults FAULTS='$(FAULTS)')
endif

.PHONY: test-install
test-install: build ## Install by Helm, by polyfn install and with bad input, each on a fresh test cluster of two nodes.
	go build -o bin/polyfn-release ./cmd/polyfn-release
	go test -c -o bin/install.test ./test/install
	@for name in $(INSTALL_TESTS); do ( \
		bin/testcluster down; \
		$(call cluster,second-node --with helm --without-polyfn --cluster-domain $(INSTALL_DOMAIN),\
			env POLYFN_INSTALL_DOMAIN=$(INSTALL_DOMAIN) bin/install.test -test.v -test.run "^TestInstall_$$name$$") \
	) || exit 1; done

.PHONY: bench
bench: build ## Run the benchmarks that need no cluster, and compare with other projects. BENCH selects benchmarks.
	go test -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 2h -v ./test/bench

.PHONY: bench-cluster
bench-cluster: build ## Measure rollouts and cold starts on a test cluster, and compare with Knative.
	$(MAKE) bench BENCH='$(CLUSTER_BENCH)' # Downloads their packages; without a cluster the benchmarks are skipped.
	$(call cluster,knative,env POLYFN_SERVERLESS=default $(MAKE) -o build bench BENCH='$(CLUSTER_BENCH)')

.PHONY: image
image: ## Build the image for amd64 and arm64, and push it if IMAGE names a tag.
	go run ./cmd/polyfn-release image --ldflags '$(VERSION_LDFLAGS)' $(if $(IMAGE),--push $(IMAGE))

.PHONY: release
release: ## Build the CLI archives, image, manifests and Helm chart into dist/. Variables: VERSION, IMAGE and PLATFORMS.
	rm -rf dist
	go run ./cmd/polyfn-release dist dist --version '$(VERSION)' --ldflags '$(VERSION_LDFLAGS)' \
		$(if $(IMAGE),--image $(IMAGE)) $(if $(PLATFORMS),--platforms '$(PLATFORMS)')

.PHONY: lint
lint: tools $(GOLANGCI) .tools/lint/bin $(NODE_TOOLS) ## Run the linters and type checkers.
	$(GOLANGCI) run
	$(NODE_TOOLS)/eslint --config test/tools/eslint.config.mjs $$(git ls-files '*.js')
	$(NODE_TOOLS)/tsc --project test/tools
	ruff check $$(git ls-files '*.py')
	ruff format --check $$(git ls-files '*.py')
	mypy

.PHONY: verify
verify: generate ## Fail if a generated file or go.mod is out of date.
	go mod tidy -diff
	@changed=$$(git status --porcelain -- api config/crd config/rbac docs/features.md); \
	[ -z "$$changed" ] || { echo "run make generate and commit:"; echo "$$changed"; exit 1; }

.PHONY: tools
tools:
	@go run ./test/fetch .tools/bin

.PHONY: generate
generate: ## Write deepcopy code, CRDs, the controller's roles and docs/features.md from the source.
	$(CONTROLLER_GEN) object crd paths=./api/... output:crd:dir=config/crd
	$(CONTROLLER_GEN) rbac:roleName=polyfn-controller,fileName=controller.yaml output:rbac:dir=config/rbac \
		$(addprefix paths=./,$(sort $(dir $(shell grep -rl --include='*.go' '+kubebuilder:rbac' cmd core drivers))))
	table=$$(go run ./cmd/polyfn/registrations/docgen) && printf '%s\n' "$$table" > docs/features.md

$(GOTESTSUM): test/tools/go.mod
	go build -C test/tools -o $(abspath $@) gotest.tools/gotestsum

# Built from source, since it cannot analyze a Go version newer than the one it was built with.
$(GOLANGCI):
	GOBIN=$(abspath $(@D)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)

$(NODE_TOOLS): test/tools/package.json
	npm install --prefix test/tools --no-audit --no-fund --no-package-lock
	@touch $@

# Without micromamba, lint uses the ruff and mypy on the PATH.
.tools/lint/bin:
	if command -v micromamba >/dev/null; then \
		micromamba create --yes --quiet --prefix $(abspath .tools/lint) --channel conda-forge ruff mypy; \
	fi
