VERSION ?= $(shell sed -n 's/^appVersion: "\(.*\)"/\1/p' manifests/chart/Chart.yaml)
IMAGE   ?= podtailor:$(VERSION)
# The image's build context.
IMAGE_DIR ?= bin/image
ARCH    ?= $(shell go env GOARCH)
# The first of these that works. Docker's client may be there without its engine.
BUILDER ?= $(shell docker info >/dev/null 2>&1 && echo docker || command -v podman || command -v buildah)
# The race detector needs a C compiler.
RACE    ?= $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
DIST    ?= dist
FUZZTIME ?= 3m
# Left at its default, minimising each new input would use up most of the time.
FUZZ    := -fuzztime $(FUZZTIME) -fuzzminimizetime 1s

LDFLAGS := -s -w -X github.com/podtailor/podtailor/internal/version.release=$(VERSION)
BUILD   := CGO_ENABLED=0 go build -trimpath -ldflags '$(LDFLAGS)'
# go test hides a passing package's output, so tests list what they leave out in a file, which this prints at the end.
LIST_LEFT_OUT := export LEFT_OUT_FILE=$$(mktemp); trap 'uniq $$LEFT_OUT_FILE; rm $$LEFT_OUT_FILE' EXIT; trap 'exit 130' INT;
# Some tests run make themselves, which must not inherit --jobs. testkit.InTurn limits how many tests run at once.
GOTEST  := MAKEFLAGS= GORACE=atexit_sleep_ms=0 go test -count=1 -parallel 1000 -timeout 45m
UNIT    := $$(go list ./... | grep -v /e2e)
# The race detector is slow, so only the packages of the server that run goroutines get it.
CONCURRENT := '/certs|/internal/(cluster|controller|server|webhook)'

.PHONY: help build demo test unit e2e e2e-node on-shared-node on-own-nodes lint generate picture verify image dist bench fuzz clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-9s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/webhook and bin/podtailor
	$(BUILD) -o bin/ ./cmd/...
	@ln -sf podtailor bin/kubectl-podtailor
	@ln -sf podtailor bin/kubectl_complete-podtailor

demo: build ## Shape and refuse pods and, where the machine allows, show a warm cache and a killed job; KEEP=1 leaves the cluster running
	@$(BUILD) -o bin/demo ./e2e/demo
	@bin/demo $(if $(KEEP),--keep) $(if $(NO_NODE),--no-node)

# One step at a time: starved of CPU, any webhook would time out.
test: ## Run every test: unit, e2e and, where the machine allows, e2e-node
	@$(LIST_LEFT_OUT) $(GOTEST) $$(printf '%s\n' $(UNIT) | grep -Ev $(CONCURRENT)) ./e2e/browser
	@$(LIST_LEFT_OUT) $(GOTEST) $(RACE) ./e2e $$(go list ./... | grep -E $(CONCURRENT))
	@$(MAKE) --no-print-directory e2e-node

unit: ## Run the tests that need no control plane
	go test $(UNIT)

e2e: ## Run the tests on a real control plane; KUBERNETES_VERSION picks 1.30 to 1.34, or 1.37
	@$(LIST_LEFT_OUT) $(GOTEST) $(RACE) ./e2e

# The tests that share a node mostly wait, so those with a node of their own run beside them.
e2e-node: build ## Run the demo, and real jobs and Tekton on a real kubelet, which takes Linux, root and cgroup v1
	@$(LIST_LEFT_OUT) $(MAKE) --no-print-directory --jobs 2 on-shared-node on-own-nodes

on-shared-node:
	@$(GOTEST) ./e2e/node -skip ^TestOnItsOwnNode

on-own-nodes:
	@$(GOTEST) ./e2e/demo
	@$(GOTEST) ./e2e/node -run ^TestOnItsOwnNode -parallel 3

lint: ## Run golangci-lint and go vet
	"$$(go run ./e2e/tool golangci-lint)" run ./...
	go vet ./...

generate: ## Rewrite install.yaml, the chart's schema, the field reference and the golden pods
	UPDATE=1 go test -count=1 ./manifests ./docs ./internal/cli -run Generated

picture: ## Draw the README's picture of the usage page, from made-up data
	go run ./e2e/picture docs/usage.png

verify: ## Fail if a generated file or go.mod has drifted
	CI=true go test -count=1 ./manifests ./docs ./internal/cli -run Generated
	go mod tidy -diff
	go -C e2e/tekton mod tidy -diff
	go -C e2e/localpath mod tidy -diff
	go -C release/apidiff mod tidy -diff

image: ## Build IMAGE for ARCH (amd64 or arm64) with docker, podman or buildah
	@test -n '$(BUILDER)' || { echo 'make image needs docker, podman or buildah' >&2; exit 1; }
	GOOS=linux GOARCH=$(ARCH) $(BUILD) -o '$(IMAGE_DIR)/linux-$(ARCH)/' ./cmd/webhook
	$(BUILDER) build $(BUILDER_FLAGS) --platform linux/$(ARCH) --build-arg TARGETARCH=$(ARCH) -f Dockerfile -t $(IMAGE) '$(IMAGE_DIR)'

dist: ## Build all that a release needs into dist/; PLATFORMS=linux/amd64 builds for fewer
	go run ./release -out '$(DIST)' -platforms '$(PLATFORMS)' -url '$(DIST_URL)'

bench: build ## Measure against the floor, a textbook webhook and native policy
	@$(BUILD) -o bin/bench ./e2e/bench
	@bin/bench $(BENCH_FLAGS)

fuzz: ## Run each fuzz target for FUZZTIME
	go test ./pkg/profiles -run '^$$' -fuzz FuzzReadFile $(FUZZ)
	go test ./pkg/profiles -run '^$$' -fuzz FuzzSecretTemplate $(FUZZ)
	go test ./internal/webhook/review -run '^$$' -fuzz FuzzDecode $(FUZZ)

clean: ## Remove what was built
	rm -rf bin dist
